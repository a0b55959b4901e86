// Holds a compiled program to its promises.
//
// 1. The program runs one step at a time, each in guarded buffers of its own.
//    A step's outputs are compared with the reference on that step's inputs.
// 2. It runs whole, and must give the same bits as its steps did.
// 3. The first two are repeated at the edges of the dimensions.
// 4. Each kernel runs alone on inputs that are made to be hard for it.
#ifndef KILN_VERIFY_VERIFY_H
#define KILN_VERIFY_VERIFY_H

#include "kiln/Execute/Invocation.h"
#include "kiln/Tolerance/Pointwise.h"

namespace kiln {

/// The worst that was seen, among the elements that have a bound.
struct Measurement {
  int64_t elements = 0;
  /// Those for which any value is right, as after an overflow.
  int64_t unbounded = 0;
  /// The greatest errors where the promise applies.
  double ulp = 0, abs = 0;
  /// The greatest error as a fraction of the promise, and of an element's own
  /// bound.
  double shareOfPromise = 0, shareOfBound = 0;
  /// The error with that share of the promise, as the one part of a triple that
  /// it passes by.
  Tolerance closest;

  void merge(const Measurement &other);
};

/// An element that is wrong.
struct Mismatch {
  /// Its row-major position, and its index.
  int64_t position;
  Tensor::Extents index;
  /// "is 1.5 where 1 was expected: ..."
  std::string description;
};

Tensor::Extents indexOf(int64_t position, ArrayRef<int64_t> shape);

struct Comparison {
  Measurement measured;
  std::optional<Mismatch> first;
};

/// Each element must be within its slack, and pass `promise` if there is one.
Comparison compare(const Tensor &actual, const BoundedTensor &expected,
                   const std::optional<Tolerance> &promise);
/// Each element must pass `tolerance`.
Comparison compare(const Tensor &actual, const Tensor &expected,
                   const Tolerance &tolerance);

struct Violation {
  Location location;
  /// The plan's number for the kernel; absent if only the whole is wrong.
  std::optional<size_t> kernel;
  /// "constant inputs", "the program's inputs".
  std::string trial;
  Sizes sizes;
  std::string description;
};

/// What the manifest says of a kernel.
struct KernelClaim {
  Promise promise;
  /// For each of its tensor maps, the buffer that it covers.
  SmallVector<size_t> mappedBuffers;
  bool deterministic = true;
};

struct Verification {
  struct Kernel {
    Measurement measured;
    int trials = 0;
    /// For each input to which the program gave values outside the domain, by
    /// its number, the range of those values.
    std::map<size_t, Interval> strayed;
  };
  std::vector<Kernel> kernels;
  /// At most one for each kernel and one for the whole, in the order found.
  std::vector<Violation> violations;
  /// The sizes that the program ran at. The outputs are from the first.
  std::vector<Sizes> sizes;
  NamedTensors outputs;
  /// Those of the interpreter; none if they would take too long.
  NamedTensors reference;
};

/// If `given` has tensors, only those inputs are tried. `progress` is told what
/// is being checked, and how much of the work is done.
Verification verify(const Executable &executable, const Plan &plan,
                    const Target &target, ArrayRef<KernelClaim> claims,
                    const ProgramInputs &given, uint64_t seed,
                    function_ref<void(StringRef, double)> progress);

} // namespace kiln

#endif // KILN_VERIFY_VERIFY_H
