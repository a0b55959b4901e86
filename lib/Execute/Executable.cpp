#include "kiln/Execute/Executable.h"

namespace kiln {

void orRefuse(kiln_status status) {
  if (status == KILN_UNSUPPORTED_DEVICE)
    throw UnsupportedDevice{{kiln_last_error()}};
  if (status != KILN_OK)
    refuse("{0}", kiln_last_error());
}

DeviceBuffer::DeviceBuffer(kiln_context *context, size_t bytes) {
  void *buffer = nullptr;
  orRefuse(kiln_alloc(context, bytes, &buffer));
  memory = {buffer, [context](void *done) { kiln_free(context, done); }};
}

Executable::Executable(std::unique_ptr<llvm::MemoryBuffer> code, StringRef name,
                       const kiln_options &options)
    : object(orRefuse(LoadedObject::load(std::move(code)))),
      descriptor(static_cast<const kiln_module *>(
          orRefuse(object.find(name.str() + "_module")))),
      context(nullptr, kiln_destroy) {
  kiln_context *created = nullptr;
  orRefuse(kiln_create(descriptor, &options, &created));
  context.reset(created);
  descriptor = kiln_module_of(created);
}

void Executable::upload(uint64_t address, ArrayRef<char> bytes) const {
  if (!bytes.empty())
    orRefuse(kiln_upload(context.get(), reinterpret_cast<void *>(address),
                         bytes.data(), bytes.size()));
}

void Executable::download(uint64_t address,
                          llvm::MutableArrayRef<char> bytes) const {
  if (!bytes.empty())
    orRefuse(kiln_download(context.get(), bytes.data(),
                           reinterpret_cast<void *>(address), bytes.size()));
}

void Executable::run(ArrayRef<uint64_t> arguments) const {
  orRefuse(kiln_run(context.get(), arguments.data()));
  orRefuse(kiln_synchronize(context.get()));
}

std::vector<TracedStep> Executable::trace(ArrayRef<uint64_t> arguments) const {
  struct Trace {
    const kiln_kernel *kernels;
    std::vector<TracedStep> steps;
  } trace{descriptor->kernels};
  auto record = [](void *user, uint64_t kernel, uint64_t groups,
                   const uint64_t *slots) {
    auto &[kernels, steps] = *static_cast<Trace *>(user);
    steps.push_back({kernel, groups, {slots, slots + kernels[kernel].slots}});
    return KILN_OK;
  };
  orRefuse(kiln_trace(context.get(), arguments.data(), record, &trace));
  return std::move(trace.steps);
}

std::vector<double> Executable::time(ArrayRef<TracedStep> steps,
                                     size_t repeats) const {
  std::vector<kiln_step> launches;
  for (const TracedStep &step : steps)
    launches.push_back({step.kernel, step.groups, step.slots.data()});
  std::vector<double> microseconds(repeats);
  orRefuse(kiln_time_steps(context.get(), launches.data(), launches.size(),
                           repeats, microseconds.data()));
  return microseconds;
}

} // namespace kiln
