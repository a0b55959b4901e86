// Seeded numbers that are the same for any number of threads.
#ifndef KILN_EXECUTE_RANDOM_H
#define KILN_EXECUTE_RANDOM_H

#include "kiln/Tensor/Tensor.h"

#include <random>

namespace kiln {

using Random = std::mt19937_64;

/// A generator of its own for each `stream` of a seed.
Random makeRandom(uint64_t seed, uint64_t stream);

/// In [0, 1).
inline double drawUnit(Random &random) {
  return static_cast<double>(random() >> 11) * 0x1p-53;
}

inline double drawBetween(Random &random, double low, double high) {
  return std::lerp(low, high, drawUnit(random));
}

/// After so many numbers, a prime, those of a random tensor repeat.
constexpr int64_t randomPeriod = 1'048'573;

/// Sets each real number in `tensor` to what `draw` gives.
void fillRandomly(const Tensor &tensor, uint64_t seed,
                  function_ref<double(Random &)> draw);

} // namespace kiln

#endif // KILN_EXECUTE_RANDOM_H
