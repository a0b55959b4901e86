// Reading and writing elements of any type as wide numbers, many at a time, so
// that code on values is written once for each wide type, not for each DType.
#ifndef KILN_TENSOR_ELEMENTS_H
#define KILN_TENSOR_ELEMENTS_H

#include "kiln/Tensor/Tensor.h"

#include <complex>

namespace kiln {

/// The wide types are these two, `double` and `long double`.
using WideInt = __int128;
using WideComplex = std::complex<long double>;

static_assert(std::numeric_limits<long double>::digits >= 64,
              "long double must hold every 64-bit integer");

/// Reads the elements at the row-major positions `origin + offsets[i]`.
template <typename Wide>
void load(const Tensor &tensor, int64_t origin, ArrayRef<int64_t> offsets,
          Wide *values);

/// Reads consecutive elements of a real type.
void loadRun(const Tensor &tensor, int64_t first,
             llvm::MutableArrayRef<double> values);

/// Writes consecutive elements, as the `convert` op would: floats round once to
/// nearest, integers wrap, and a float truncates and saturates to an integer.
template <typename Wide>
void store(const Tensor &tensor, int64_t first, ArrayRef<Wide> values);

/// The nearest value of a float type.
double roundTo(DType dtype, double value);

/// `nearest + error` rounded to whichever neighbour has an odd last bit, unless
/// `error` is zero. Rounding this to a narrower type equals rounding just once.
double roundToOdd(double nearest, long double error);

} // namespace kiln

#endif // KILN_TENSOR_ELEMENTS_H
