#include "ExactSum.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace kiln::reference {

using Unsigned128 = unsigned __int128;

/// The magnitude of a finite x is `first` times 2^(`second` - 1074).
static std::pair<uint64_t, int> decompose(double x) {
  auto bits = std::bit_cast<uint64_t>(std::abs(x));
  uint64_t scale = std::max<uint64_t>(bits >> 52, 1) - 1;
  return {bits - (scale << 52), scale};
}

void ExactSum::addProduct(double a, double b) {
  if (!std::isfinite(a) || !std::isfinite(b)) {
    nonFinite += a * b;
    return;
  }
  auto [integerA, scaleA] = decompose(a);
  auto [integerB, scaleB] = decompose(b);
  int digit = (scaleA + scaleB) / digitBits;
  int shift = (scaleA + scaleB) % digitBits;
  int64_t sign = std::signbit(a) == std::signbit(b) ? 1 : -1;
  __int128 product =
      __int128{sign * static_cast<int64_t>(integerA)} * __int128{integerB};
  // In two's complement, the low digit is never negative.
  digits[digit] += static_cast<uint64_t>(product) << shift;
  digits[digit + 1] += product >> (digitBits - shift) & UINT64_MAX;
  digits[digit + 2] += product >> (digitBits - shift) >> digitBits;
}

long double ExactSum::value() const {
  if (nonFinite != 0)
    return nonFinite;
  std::array<uint64_t, std::tuple_size_v<decltype(digits)>> words{};
  auto carryThrough = [&](int sign) {
    __int128 carry = 0;
    for (size_t i = 0; i < words.size(); ++i) {
      carry += sign * digits[i];
      words[i] = static_cast<uint64_t>(carry);
      carry >>= digitBits;
    }
    return carry;
  };
  bool negative = carryThrough(1) < 0;
  if (negative)
    carryThrough(-1);

  int top = static_cast<int>(words.size()) - 1;
  while (top > 1 && words[top] == 0)
    --top;
  int spare = std::countl_zero(words[top]);
  Unsigned128 head = (Unsigned128{words[top]} << digitBits | words[top - 1])
                     << spare;
  bool cut = static_cast<uint64_t>(head) != 0 ||
             std::any_of(words.begin(), words.begin() + top - 1,
                         [](uint64_t word) { return word != 0; });
  long double magnitude = std::ldexp(
      static_cast<long double>(static_cast<uint64_t>(head >> digitBits) | cut),
      top * digitBits - spare + leastExponent);
  return negative ? -magnitude : magnitude;
}

} // namespace kiln::reference
