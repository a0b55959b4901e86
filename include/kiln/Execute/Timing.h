#ifndef KILN_EXECUTE_TIMING_H
#define KILN_EXECUTE_TIMING_H

#include "kiln/Execute/Invocation.h"

namespace kiln {

/// Medians, in microseconds.
struct Timing {
  double call;
  /// For each of the plan's kernels, all its launches in one call. Steps are
  /// timed one by one, so these need not add up to `call`.
  std::vector<double> kernels;
};

/// Takes a little more than `seconds` on a CPU and a fifth of that on a GPU, or
/// a few calls if that is longer.
Timing timeProgram(const Executable &executable, const Plan &plan,
                   const ProgramInputs &inputs, double seconds);

/// `Timing::kernels` alone, in about a fifth of a second.
std::vector<double> timeKernels(const Executable &executable, const Plan &plan,
                                const ProgramInputs &inputs);

} // namespace kiln

#endif // KILN_EXECUTE_TIMING_H
