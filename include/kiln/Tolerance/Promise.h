// The error analysis, which docs/tolerances.md explains. One model has two
// uses: over ranges it gives the manifest's promises, and over actual values it
// gives the bounds that `kiln verify` holds each element to.
#ifndef KILN_TOLERANCE_PROMISE_H
#define KILN_TOLERANCE_PROMISE_H

#include "kiln/Analysis/Kind.h"
#include "kiln/Plan/Plan.h"
#include "kiln/Support/Target.h"
#include "kiln/Tensor/Tensor.h"
#include "kiln/Tolerance/Declared.h"
#include "kiln/Tolerance/Interval.h"

namespace kiln {

/// The values that a tensor's elements may take.
struct Domain {
  /// From the most certain to the least.
  enum Origin : uint8_t { Weights, Declared, Derived, Sampled, Default };

  /// Of the finite values.
  Interval range;
  bool negativeInfinity = false, positiveInfinity = false;
  /// Whether the finite values are whole numbers.
  bool whole = false;
  Origin origin = Weights;

  /// The least domain that holds all of `tensor` but its NaNs.
  static Domain of(const Tensor &tensor);
  static Domain everything(DType dtype);
  /// What is assumed of a program's input that declares no range.
  static Domain byDefault(DType dtype);
  bool contains(const Domain &other) const;
  Domain operator|(const Domain &other) const;
};
StringRef nameOf(Domain::Origin origin);
std::optional<Domain> declaredDomainOf(InputOp input);

struct Promise {
  struct Output {
    /// Absent if no bound holds.
    std::optional<Tolerance> tolerance;
    /// The op that adds the most error; null if the output is exact.
    Operation *cause = nullptr;
    /// Whether `cause` amplifies error so far that only the range bounds it.
    bool amplified = false;
    /// Whether it is an index or a flag that inexact values decide.
    bool chosen = false;
    /// The greatest magnitude that it has for inputs in the domain.
    double largest = INFINITY;

    /// Whether every result that passes `tolerance` also passes `limit`.
    bool isWithin(const Tolerance &limit, DType dtype) const;
  };

  DeclaredError declared;
  /// For each input; absent where any value will do.
  SmallVector<std::optional<Domain>> domain;
  SmallVector<Output, 1> outputs;

  /// The widest of the outputs', leaving out chosen ones if there are others.
  std::optional<Tolerance> tolerance() const;
};

/// What some of a program's tensors held for real inputs.
using SampledDomains = llvm::DenseMap<Value, Domain>;

/// A promise for each of the plan's kernels. `valueOf` gives the weights.
std::vector<Promise> makePromises(const Plan &plan, const Target &target,
                                  ArrayRef<DeclaredError> declarations,
                                  const SampledDomains &samples,
                                  function_ref<Tensor(Value)> valueOf);

/// The manifest's names for what may make `blueprint` round differently from
/// the reference.
SmallVector<StringRef> listRewrites(BlueprintOp blueprint, const Target &target,
                                    const DeclaredError &declared);

/// A variable for each axis of `shape`.
Index variablesFor(StringRef prefix, ArrayRef<Expr> shape);

/// How many values of a float type lie above the lesser of two, up to the
/// greater. The zeros count as one.
double countSteps(DType dtype, double a, double b);

} // namespace kiln

#endif // KILN_TOLERANCE_PROMISE_H
