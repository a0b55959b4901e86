// Integer helpers that the parts of the index algebra share.
#ifndef KILN_LIB_INDEX_ARITHMETIC_H
#define KILN_LIB_INDEX_ARITHMETIC_H

#include "kiln/Index/Expr.h"

namespace kiln {

inline int64_t saturate(__int128 value) {
  return static_cast<int64_t>(
      std::clamp<__int128>(value, -Expr::limit, Expr::limit));
}

inline int64_t saturatingAdd(int64_t a, int64_t b) {
  return saturate(static_cast<__int128>(a) + b);
}

inline int64_t saturatingMul(int64_t a, int64_t b) {
  return saturate(static_cast<__int128>(a) * b);
}

/// Rejoins the quotient and remainder of one number wherever `sum` has both.
Expr rejoinRemainders(const Expr &sum);

} // namespace kiln

#endif // KILN_LIB_INDEX_ARITHMETIC_H
