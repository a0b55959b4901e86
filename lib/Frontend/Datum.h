// The values that a program works with while it is being read. Only a tensor
// is part of the IR; the rest become attributes and constants, or are used up.
#ifndef KILN_LIB_FRONTEND_DATUM_H
#define KILN_LIB_FRONTEND_DATUM_H

#include "Fault.h"
#include "kiln/Dialect/Axes.h"

#include <complex>
#include <variant>

namespace kiln {

class Datum;
struct Function;

/// Wide enough for every i64 and every u64.
using Whole = __int128;
using ComplexNumber = std::complex<double>;
using None = std::monostate;

/// Immutable, and cheap to copy.
class List {
public:
  explicit List(std::vector<Datum> items);
  template <typename Range> static List of(const Range &range) {
    return List(std::vector<Datum>(range.begin(), range.end()));
  }

  ArrayRef<Datum> items() const;
  /// The entries at all levels.
  int64_t weight() const { return entries; }

private:
  std::shared_ptr<const std::vector<Datum>> storage;
  int64_t entries = 0;
  int depth = 1;
};

/// A real number that depends on dimensions, such as `D ** -0.5`. Its ops are
/// made only once it meets a tensor, whose type says how precise they must be.
struct Formula {
  std::string op;
  List operands;
};

class Datum {
public:
  Datum() = default;
  /// An `Expr` is kept only if it is not constant.
  Datum(const Expr &extent);
  Datum(int64_t whole) : value(Whole(whole)) {}
  Datum(int whole) : value(Whole(whole)) {}
  Datum(Whole whole) : value(whole) {}
  Datum(bool flag) : value(flag) {}
  Datum(double real) : value(real) {}
  Datum(ComplexNumber number) : value(number) {}
  Datum(Formula formula) : value(std::move(formula)) {}
  Datum(DType dtype) : value(dtype) {}
  Datum(std::string text) : value(std::move(text)) {}
  Datum(const char *text) : value(std::string(text)) {}
  Datum(List list) : value(std::move(list)) {}
  Datum(Value tensor) : value(tensor) {}
  Datum(const Function *function) : value(function) {}

  template <typename T> const T *getIf() const {
    return std::get_if<T>(&value);
  }
  template <typename... Ts> bool is() const { return (getIf<Ts>() || ...); }
  /// A number that is known while compiling.
  bool isLiteral() const { return is<bool, Whole, double, ComplexNumber>(); }
  bool isNumber() const { return isLiteral() || is<Expr, Formula>(); }
  /// Roughly, the work of going through it once.
  int64_t weight() const;

  /// The number, if it is whole; 4.0 is.
  std::optional<Whole> asWhole() const;
  /// The number, if it is a literal with no imaginary part.
  std::optional<double> asReal() const;

  /// These fail with "expected ... for `what`" if it is something else.
  int64_t toInt(StringRef what) const;
  double toReal(StringRef what) const;
  Expr toExtent(StringRef what) const;
  bool toFlag(StringRef what) const;
  DType toDType(StringRef what) const;
  StringRef toText(StringRef what) const;
  ArrayRef<Datum> toList(StringRef what) const;
  /// A single entry stands for a list of one.
  ArrayRef<Datum> entries() const;
  Axes toInts(StringRef what) const;
  Shape toShape(StringRef what) const;

  /// As interpolation shows it: 3, 0.5, f32, [1, 2].
  std::string str() const;
  /// As a message names it: "the string "a"", "a tensor f32[3]".
  std::string describe() const;
  [[noreturn]] void reject(StringRef expected, StringRef what) const;

private:
  std::variant<None, bool, Whole, double, ComplexNumber, Expr, Formula, DType,
               std::string, List, Value, const Function *>
      value;
};

inline ArrayRef<Datum> List::items() const { return *storage; }

llvm::APInt toAPInt(Whole whole);

/// Fails if `extent` is beyond the limits on size arithmetic.
void checkExtent(const Expr &extent);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_DATUM_H
