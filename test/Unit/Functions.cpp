#include "Functions.h"

#include "Samples.h"
#include "kiln/Tensor/Elements.h"
#include "kiln/Tolerance/Promise.h"

#include <numbers>

using std::numbers::pi;

namespace kiln {

/// MPFR's own gives +inf for -0.
static int inverseRoot(mpfr_ptr y, mpfr_srcptr x, mpfr_rnd_t mode) {
  mpfr_sqrt(y, x, mode);
  return mpfr_ui_div(y, 1, y, mode);
}

static int xLogY(mpfr_ptr z, mpfr_srcptr x, mpfr_srcptr y, mpfr_rnd_t mode) {
  if (mpfr_zero_p(x) && !mpfr_nan_p(y))
    return mpfr_set_ui(z, 0, mode);
  mpfr_log(z, y, mode);
  return mpfr_mul(z, z, x, mode);
}

ArrayRef<TrueFunction> trueFunctions() {
  static const TrueFunction functions[] = {
      {"sqrt", mpfr_sqrt, nullptr, 0},
      {"rsqrt", inverseRoot},
      {"exp", mpfr_exp, nullptr, 0},
      {"expm1", mpfr_expm1, nullptr, -1},
      {"log", mpfr_log},
      {"log1p", mpfr_log1p},
      {"erf", mpfr_erf, nullptr, -1, 1},
      {"sin", mpfr_sin, nullptr, -1, 1},
      {"cos", mpfr_cos, nullptr, -1, 1},
      {"tan", mpfr_tan},
      {"asin", mpfr_asin, nullptr, -pi / 2, pi / 2},
      {"acos", mpfr_acos, nullptr, 0, pi},
      {"atan", mpfr_atan, nullptr, -pi / 2, pi / 2},
      {"sinh", mpfr_sinh},
      {"cosh", mpfr_cosh, nullptr, 1},
      {"tanh", mpfr_tanh, nullptr, -1, 1},
      {"asinh", mpfr_asinh},
      {"acosh", mpfr_acosh, nullptr, 0},
      {"atanh", mpfr_atanh},
      {"div", nullptr, mpfr_div},
      {"hypot", nullptr, mpfr_hypot, 0},
      {"pow", nullptr, mpfr_pow},
      {"xlogy", nullptr, xLogY},
      {"atan2", nullptr, mpfr_atan2, -pi, pi}};
  return functions;
}

Numbers TrueFunction::operator()(ArrayRef<Tensor> operands,
                                 int64_t count) const {
  Numbers first = numbersOf(operands.front(), count);
  Numbers last = numbersOf(operands.back(), count);
  mpfr_t a, b, y;
  // A narrower type needs fewer bits, which saves time.
  mpfr_inits2(operands[0].dtype() == DType::F64 ? 72 : 40, a, b, y, nullptr);
  for (auto [x, other] : llvm::zip_equal(first, last)) {
    mpfr_set_d(a, static_cast<double>(x), MPFR_RNDN);
    mpfr_set_d(b, static_cast<double>(other), MPFR_RNDN);
    unary ? unary(y, a, MPFR_RNDN) : binary(y, a, b, MPFR_RNDN);
    x = mpfr_get_ld(y, MPFR_RNDN);
  }
  mpfr_clears(a, b, y, nullptr);
  return first;
}

double ulpError(DType dtype, long double result, long double truth) {
  if (std::isnan(result) || std::isnan(truth))
    return std::isnan(result) == std::isnan(truth) ? 0 : INFINITY;
  if (std::signbit(result) != std::signbit(truth))
    return INFINITY;
  if (truth == 0 || std::isinf(truth))
    return result == truth ? 0 : INFINITY;
  FloatFormat format(dtype);
  long double end = std::ldexp(2.0L, format.maxExponent);
  int exponent =
      std::clamp(std::ilogb(truth), format.minExponent, format.maxExponent);
  long double distance =
      std::clamp(result, -end, end) - std::clamp(truth, -end, end);
  return static_cast<double>(
      std::ldexp(std::abs(distance), format.fraction - exponent));
}

WorstError worstError(const TrueFunction &function, const OpBatch::Use &use,
                      const Tensor &results, const Numbers &truths,
                      const Target &target) {
  DType dtype = results.dtype();
  int64_t count = results.size();
  Numbers first = numbersOf(use.operands.front(), count);
  Numbers last = numbersOf(use.operands.back(), count);
  double low = roundTo(dtype, function.low),
         high = roundTo(dtype, function.high);
  WorstError worst;
  for (const auto &[position, result, truth, a, b] :
       llvm::enumerate(numbersOf(results, count), truths, first, last)) {
    if (!target.ieeeArithmetic && (mayFlush(dtype, a) || mayFlush(dtype, b) ||
                                   (mayFlush(dtype, truth) && result == 0)))
      continue;
    double ulp = result < low || result > high ? INFINITY
                                               : ulpError(dtype, result, truth);
    double steps = countSteps(dtype, static_cast<double>(result),
                              roundTo(dtype, static_cast<double>(truth)));
    if (use.exact && std::isfinite(steps))
      ulp = std::max(ulp, steps - 0.5);
    if (ulp > worst.ulp)
      worst = {ulp, static_cast<int64_t>(position)};
  }
  return worst;
}

} // namespace kiln
