// Runs one shader, named "kernel", through the runtime.
#ifndef KILN_TEST_UNIT_LAUNCH_H
#define KILN_TEST_UNIT_LAUNCH_H

#include "kiln/Runtime/kiln_abi.h"
#include "kiln/Target/SPIRV.h"

#include <span>

namespace kiln {

/// A kernel's first slots; each is copied to the device and back.
using Buffers = ArrayRef<std::span<std::byte>>;

/// On the first Vulkan device. `integers` fill the remaining slots.
void launch(const SPIRVKernel &code, uint64_t threads, uint64_t groups,
            Buffers buffers, ArrayRef<uint64_t> integers = {});

} // namespace kiln

#endif // KILN_TEST_UNIT_LAUNCH_H
