// Inputs that are made to be hard for one kernel.
#ifndef KILN_LIB_VERIFY_TRIALS_H
#define KILN_LIB_VERIFY_TRIALS_H

#include "kiln/Execute/Random.h"
#include "kiln/Reference/Interpreter.h"
#include "kiln/Tolerance/Promise.h"

namespace kiln {

enum class Trial : uint8_t {
  Random,
  SameSign,   ///< Errors in a sum add up.
  Constant,   ///< Every rounding goes the same way, and a variance is zero.
  Cancelling, ///< Nearly one magnitude, and either sign.
  Sparse,     ///< A sum has few terms, so an error in one of them shows.
  Scattered,  ///< Many magnitudes.
  Ends,       ///< The ends of the domain.
  Special     ///< Zeros, subnormals, infinities, NaN and invalid indices.
};
constexpr int trialCount = static_cast<int>(Trial::Special) + 1;
StringRef nameOf(Trial trial);

/// The most terms that a reduction in `blueprint` has.
int64_t countTerms(BlueprintOp blueprint, const Sizes &sizes);

/// Draws the inputs of one trial, one after another.
struct TrialInputs {
  /// Without a domain, ordinary values are those of the default one.
  Tensor draw(Value input, const std::optional<Domain> &promised);

  Trial trial;
  int64_t terms;
  const Sizes &sizes;
  Random &random;
};

} // namespace kiln

#endif // KILN_LIB_VERIFY_TRIALS_H
