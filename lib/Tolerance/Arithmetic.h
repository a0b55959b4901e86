// What one kernel's roundings add to the rules of exact arithmetic.
#ifndef KILN_LIB_TOLERANCE_ARITHMETIC_H
#define KILN_LIB_TOLERANCE_ARITHMETIC_H

#include "Rules.h"
#include "kiln/Tolerance/Promise.h"

namespace kiln::tolerance {

struct FloatFormat {
  explicit FloatFormat(DType dtype);
  /// Half the spacing of the numbers above 1.
  double roundoff;
  double leastSubnormal, leastNormal;
};

/// How a kernel rounds a result that the reference rounds correctly.
struct Rounding {
  Rounding(DType dtype, double ulps, const Target &target);

  /// The deviation after both have rounded values that differed by `before`.
  /// `reference` holds the reference's result.
  Deviation operator()(const Deviation &before,
                       const Interval &reference) const;
  /// Where both results lie, if the exact ones lie in `exact`.
  Interval operator()(const Interval &exact) const;

  DType dtype;
  FloatFormat format;
  /// How far the kernel's result may be from the exact one.
  double ulps;
  /// Results below this may become zero.
  double flushed;
  /// Whether a subnormal result may be rounded, which that of a sum never is.
  bool roundsSubnormals = true;
};

/// An elementwise op, as one kernel computes it.
class OpModel {
public:
  OpModel(ElementwiseOp op, bool exact, bool regrouped, const Target &target);

  Operands operandsOf(ArrayRef<Quantity> values, bool same) const;
  /// The range of both results, which may reach beyond the type's.
  Interval range(const Operands &x) const;
  /// The deviation before and after the result is rounded.
  Deviation propagate(const Operands &x) const;
  Deviation round(const Deviation &before, const Interval &reference) const;

  /// Whether exact operands give the reference's very result.
  bool isExact() const;

  Rule rule;
  /// Absent if the op's result needs none.
  std::optional<Rounding> rounding;
  /// That of a product which an fma may not keep exact.
  std::optional<Rounding> productRounding;

private:
  DType from, to;
};

/// The additions of a sum, or the multiplications of a product.
struct Accumulation {
  /// The most that they change a term by, as a fraction of it.
  double growth;
  /// What underflow may add in all.
  double underflow;
  /// No partial result overflows below this.
  double limit;
  /// From the accumulator to the result.
  Rounding rounding;
};

class Arithmetic {
public:
  Arithmetic(BlueprintOp blueprint, const Target &target,
             const DeclaredError &declared);

  OpModel modelOf(ElementwiseOp op) const {
    return {op, !cheap.contains(op), declared.regroups, target};
  }
  /// For a float sum or product of `terms` terms.
  Accumulation accumulationOf(ReductionOp op, double terms,
                              bool oneSign = false) const;
  /// For exact operands of an op that is not `isModelled`.
  Deviation deviationWithoutRule(Operation *op) const;
  /// Inputs of this type and below this magnitude may be read as zero.
  double flushedBelow(DType dtype) const;

private:
  Target target;
  DeclaredError declared;
  llvm::DenseSet<Operation *> cheap;
};

/// A view's operands whose elements it copies, and those that it uses as
/// indices.
struct ViewOperands {
  explicit ViewOperands(ViewOp view);
  llvm::SmallSetVector<Value, 2> copied, indices;
  /// Whether some elements may be zeros instead.
  bool fillsZeros = true;
};

/// In a fast convolution each input meets other taps than its own, in terms
/// that cancel but are rounded first. Along an axis, the input under tap `i`
/// meets tap `j` at most `tapMixing[i][j]` times over.
constexpr int tapMixing[3][3] = {{1, 1, 2}, {1, 1, 1}, {2, 1, 1}};
/// All those terms of a pixel, against the nine of a plain sum.
constexpr double fastConvolutionMass = 64.0 / 9;

/// Whether the analysis has a rule that carries errors through `op`.
bool isModelled(Operation *op);

/// The one or two elements whose product is a term of `op`.
Sources factorsOf(ReductionOp op);

} // namespace kiln::tolerance

#endif // KILN_LIB_TOLERANCE_ARITHMETIC_H
