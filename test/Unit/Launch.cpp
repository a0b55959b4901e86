#include "Launch.h"

#include <catch2/catch.hpp>

namespace kiln {

static void check(kiln_status status) {
  INFO(kiln_last_error());
  REQUIRE(status == KILN_OK);
}

void launch(const SPIRVKernel &code, uint64_t threads, uint64_t groups,
            Buffers buffers, ArrayRef<uint64_t> integers) {
  kiln_kernel kernel{.name = "kernel",
                     .code = code.words.data(),
                     .code_bytes = code.words.size_in_bytes(),
                     .slots = buffers.size() + integers.size(),
                     .threads = threads,
                     .cluster = 1};
  kiln_module module{.abi_version = KILN_ABI_VERSION,
                     .name = "test",
                     .backend = &kiln_backend_vulkan,
                     .features = code.features,
                     .kernels = &kernel,
                     .kernel_count = 1};
  kiln_context *device = nullptr;
  check(kiln_create(&module, nullptr, &device));
  std::unique_ptr<kiln_context, decltype(&kiln_destroy)> owner(device,
                                                               kiln_destroy);
  SmallVector<void *> copies(buffers.size());
  SmallVector<uint64_t> slots;
  for (auto [buffer, copy] : llvm::zip_equal(buffers, copies)) {
    check(kiln_alloc(device, buffer.size(), &copy));
    check(kiln_upload(device, copy, buffer.data(), buffer.size()));
    slots.push_back(reinterpret_cast<uintptr_t>(copy));
  }
  llvm::append_range(slots, integers);
  kiln_step step{0, groups, slots.data()};
  double microseconds = 0;
  check(kiln_time_steps(device, &step, 1, 1, &microseconds));
  for (auto [buffer, copy] : llvm::zip_equal(buffers, copies)) {
    check(kiln_download(device, buffer.data(), copy, buffer.size()));
    kiln_free(device, copy);
  }
}

} // namespace kiln
