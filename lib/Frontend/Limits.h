// What a program may not exceed, so that no input exhausts the stack, the
// memory or the user's patience. docs/language.md states the same figures.
#ifndef KILN_LIB_FRONTEND_LIMITS_H
#define KILN_LIB_FRONTEND_LIMITS_H

#include <cstdint>

namespace kiln::limits {

/// Brackets and blocks inside one another, and lists inside lists.
constexpr int nesting = 100;
/// Run-time loops and branches inside one another.
constexpr int regions = 32;
/// Calls, blocks and expressions under evaluation at one time.
constexpr int recursion = 1'000;
constexpr int64_t iterations = 1'000'000;
/// Expressions evaluated, plus the entries of the lists that are worked on.
constexpr int64_t steps = 20'000'000;
constexpr int64_t listEntries = 10'000'000;
constexpr int64_t interpolatedBytes = 4'096;
constexpr int64_t ops = 2'000'000;
constexpr int rank = 64;
/// Dimensions and operators in one extent, once it is multiplied out.
constexpr int extentFactors = 256;
constexpr int einsumOperands = 1'000;

} // namespace kiln::limits

#endif // KILN_LIB_FRONTEND_LIMITS_H
