#include "Guarded.h"

#include "Stepper.h"
#include "kiln/Analysis/InPlace.h"
#include "kiln/Support/Failure.h"
#include "kiln/Tensor/Strided.h"

#include <mutex>

namespace kiln {

constexpr uint16_t poison = 0xfff5;
constexpr size_t guardBytes = 4096;
constexpr size_t slotsInMap = sizeof(kiln_tensor_map) / sizeof(uint64_t);

static void fillWithPoison(llvm::MutableArrayRef<char> bytes) {
  std::fill_n(reinterpret_cast<uint16_t *>(bytes.data()), bytes.size() / 2,
              poison);
  if (bytes.size() % 2 == 1)
    bytes.back() = static_cast<char>(poison & 0xff);
}

bool isPoisoned(const Tensor &tensor, int64_t position) {
  int width = bytesOf(realTypeOf(tensor.dtype()));
  const char *element = &tensor.bytes()[position * bytesOf(tensor.dtype())];
  if (width == 1)
    return *element == static_cast<char>(position % 2 ? poison >> 8 : poison);
  return llvm::all_of(
      ArrayRef(reinterpret_cast<const uint16_t *>(element), width / 2),
      [](uint16_t half) { return half == poison; });
}

std::optional<int64_t> findPoison(const Tensor &tensor) {
  const char *bytes = tensor.bytes().data();
  int64_t width = bytesOf(tensor.dtype()), least = INT64_MAX;
  std::mutex lock;
  forEachRun(tensor.size(), 1 << 18, [&](int64_t first, int64_t count) {
    for (int64_t at = first; at < first + count; ++at)
      if (static_cast<uint8_t>(bytes[at * width]) >= (poison & 0xff) &&
          isPoisoned(tensor, at)) {
        std::scoped_lock guard(lock);
        least = std::min(least, at);
        return;
      }
  });
  return least < INT64_MAX ? std::optional(least) : std::nullopt;
}

GuardedStep::GuardedStep(const Executable &executable, const Plan &plan,
                         BlueprintOp blueprint, const KernelClaim &claim,
                         const TracedStep &traced, const Sizes &sizes)
    : executable(executable), blueprint(blueprint), claim(claim),
      traced(traced), sizes(sizes),
      firstBuffer(firstBufferOf(plan, blueprint, traced)) {
  size_t buffers = blueprint.getNumOperands() + blueprint.getNumResults();
  if (firstBuffer != claim.mappedBuffers.size() * slotsInMap ||
      claim.promise.domain.size() != blueprint.getNumOperands() ||
      claim.promise.outputs.size() != blueprint.getNumResults() ||
      llvm::any_of(claim.mappedBuffers, [&](size_t b) { return b >= buffers; }))
    refuse(
        "the manifest does not describe the object's kernels; compile again");
}

GuardedStep::Result GuardedStep::run(ArrayRef<Tensor> inputs,
                                     SpareBuffers &spare) const {
  Result result;
  for (Value output : blueprint->getResults())
    fillWithPoison(
        result.outputs.emplace_back(makeTensor(output, sizes)).bytes());
  if (isInPlace(&blueprint->getRegion(0).front().front()))
    llvm::copy(inputs[0].bytes(), result.outputs[0].bytes().begin());
  SmallVector<Tensor> tensors(inputs);
  tensors.append(result.outputs);

  Tensor guard(DType::U8, {guardBytes}), seen(DType::U8, {guardBytes});
  fillWithPoison(guard.bytes());
  TracedStep step = traced;
  uint64_t *addresses = &step.slots[firstBuffer];
  for (auto [number, tensor] : llvm::enumerate(tensors)) {
    size_t size = tensor.bytes().size();
    bool isNew = !spare.contains(number) || spare.at(number).first != size;
    if (isNew)
      spare.insert_or_assign(
          number, std::pair(size, executable.allocate(size + 2 * guardBytes)));
    addresses[number] = spare.at(number).second.address() + guardBytes;
    executable.upload(addresses[number], tensor.bytes());
    if (isNew)
      for (uint64_t zone :
           {addresses[number] - guardBytes, addresses[number] + size})
        executable.upload(zone, guard.bytes());
  }
  for (auto [map, buffer] : llvm::enumerate(claim.mappedBuffers))
    step.slots[map * slotsInMap] +=
        addresses[buffer] - traced.slots[firstBuffer + buffer];

  executable.time(step, 1);

  for (auto [number, output] : llvm::enumerate(result.outputs)) {
    uint64_t address = addresses[inputs.size() + number];
    executable.download(address, output.bytes());
    for (bool after : {false, true}) {
      executable.download(after ? address + output.bytes().size()
                                : address - guardBytes,
                          seen.bytes());
      if (!llvm::equal(seen.bytes(), guard.bytes()))
        result.trespass =
            format("it wrote {0} of its output {1}",
                   after ? "past the end" : "before the start", number);
    }
  }
  if (!result.trespass.empty())
    spare.clear();
  return result;
}

} // namespace kiln
