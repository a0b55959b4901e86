// The steps of log, which pow and the inverse hyperbolic functions share.
#ifndef KILN_CODEGEN_MATH_LOG_H
#define KILN_CODEGEN_MATH_LOG_H

#include "Coefficients.h"
#include "Pair.h"

namespace kiln::elementary {

/// x = (1 + rest) 2^exponent, with 1 + rest between sqrt(1/2) and sqrt(2).
struct LogArgument {
  Val rest, exponent;

  /// For a positive normal number.
  static LogArgument ofNormal(Val x);
  /// Where log(x) is not finite, it is the exponent, and the rest is finite.
  static LogArgument of(Val x);

  Val logarithm(Accuracy accuracy) const;
  /// With two bits to spare, if it is finite. The low part can be a fifth of
  /// the high one.
  Pair logarithmPair(Accuracy accuracy) const;
};

/// log((x.high + x.low) 2^doublings), for a positive normal x.
Val logOfPair(const Pair &x, Val doublings, Accuracy accuracy);

} // namespace kiln::elementary

#endif // KILN_CODEGEN_MATH_LOG_H
