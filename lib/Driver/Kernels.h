#ifndef KILN_LIB_DRIVER_KERNELS_H
#define KILN_LIB_DRIVER_KERNELS_H

#include "kiln/Plan/Tuning.h"
#include "kiln/Target/Host.h"

namespace kiln {

/// How far a kernel is taken. Before `Code`, its `code` is a listing.
enum class KernelStage : uint8_t { Machine, Lowered, Code };

/// Schedules and compiles the plan's kernels, in parallel.
std::vector<CompiledKernel>
compileKernels(const Plan &plan, const Target &target,
               const Tuning &tuning = {},
               KernelStage stage = KernelStage::Code);

/// The PTX module that holds all of `kernels`; empty for other targets.
std::string collectPTX(ArrayRef<CompiledKernel> kernels, const Target &target);

} // namespace kiln

#endif // KILN_LIB_DRIVER_KERNELS_H
