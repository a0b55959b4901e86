// Arithmetic on numbers and dimensions, done while the program is read.
// Integers are exact, reals are f64, and `div` of two integers is a real.
#ifndef KILN_LIB_FRONTEND_NUMBERS_H
#define KILN_LIB_FRONTEND_NUMBERS_H

#include "Datum.h"

namespace kiln {

/// What the elementwise op of this name gives on `operands`; nothing unless
/// they are numbers, and the op is one that can be applied to them.
std::optional<Datum> foldNumbers(StringRef op, ArrayRef<Datum> operands);

/// Python's `//` (`Atom::FloorDiv`) and `%` (`Atom::Mod`) on integers.
Datum divideFloor(Atom::Kind part, const Datum &a, const Datum &b);

/// Whether `a` and `b` compare as `direction` ("eq", "lt" and so on) says;
/// nothing if that is known only at run time.
std::optional<bool> foldComparison(StringRef direction, const Datum &a,
                                   const Datum &b);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_NUMBERS_H
