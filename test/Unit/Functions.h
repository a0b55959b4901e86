// The true values of the elementary functions, and errors against them.
#ifndef KILN_TEST_UNIT_FUNCTIONS_H
#define KILN_TEST_UNIT_FUNCTIONS_H

#include "OpBatch.h"

#include <cmath>
#include <mpfr.h>

namespace kiln {

struct TrueFunction {
  StringRef name;
  /// It has one of these.
  int (*unary)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  int (*binary)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);
  /// Its range.
  double low = -INFINITY, high = INFINITY;

  int arity() const { return unary ? 1 : 2; }
  Numbers operator()(ArrayRef<Tensor> operands, int64_t count) const;
};

ArrayRef<TrueFunction> trueFunctions();

/// In units of the spacing of `dtype` at `truth`, with infinity one step past
/// the greatest number. A wrong NaN, or a zero of the wrong sign, is infinitely
/// far off.
double ulpError(DType dtype, long double result, long double truth);

struct WorstError {
  double ulp = 0;
  int64_t position = 0;
};
/// A result outside the function's range is infinitely far off too. One that
/// is n steps from the correctly rounded one counts as at least n - 1/2 ULP
/// off.
WorstError worstError(const TrueFunction &function, const OpBatch::Use &use,
                      const Tensor &results, const Numbers &truths,
                      const Target &target);

} // namespace kiln

#endif // KILN_TEST_UNIT_FUNCTIONS_H
