#include "Datum.h"

#include "Function.h"
#include "Limits.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace kiln {

static const List *innerList(const Datum &datum) {
  const auto *formula = datum.getIf<Formula>();
  return formula ? &formula->operands : datum.getIf<List>();
}

List::List(std::vector<Datum> items) {
  for (const Datum &item : items) {
    entries += item.weight();
    if (const List *inner = innerList(item))
      depth = std::max(depth, inner->depth + 1);
  }
  if (depth > limits::nesting)
    fail("a value is nested more than {0} deep", limits::nesting);
  if (entries > limits::listEntries)
    fail("a list has more than {0} entries", limits::listEntries);
  storage = std::make_shared<const std::vector<Datum>>(std::move(items));
}

static void countFactors(const Expr &extent, int &count) {
  for (const Term &term : extent.terms())
    for (const auto &atom : term.factors) {
      if (++count > limits::extentFactors)
        fail("a dimension expression has more than {0} factors",
             limits::extentFactors);
      countFactors(atom->lhs, count);
      countFactors(atom->rhs, count);
    }
}

void checkExtent(const Expr &extent) {
  int count = 0;
  countFactors(extent, count);
  if (extent.max() >= Expr::limit || extent.min() <= -Expr::limit)
    fail("a dimension expression may reach 2^62");
}

Datum::Datum(const Expr &extent) {
  checkExtent(extent);
  if (extent.isConstant())
    value = Whole(extent.constant());
  else
    value = extent;
}

int64_t Datum::weight() const {
  if (const auto *text = getIf<std::string>())
    return 1 + static_cast<int64_t>(text->size() / sizeof(Datum));
  const List *list = innerList(*this);
  return 1 + (list ? list->weight() : 0);
}

std::optional<Whole> Datum::asWhole() const {
  if (const auto *whole = getIf<Whole>())
    return *whole;
  std::optional<double> real = asReal();
  if (real && std::abs(*real) < 0x1p126 && std::trunc(*real) == *real)
    return static_cast<Whole>(*real);
  return std::nullopt;
}

std::optional<double> Datum::asReal() const {
  if (const auto *flag = getIf<bool>())
    return *flag;
  if (const auto *whole = getIf<Whole>())
    return static_cast<double>(*whole);
  if (const auto *real = getIf<double>())
    return *real;
  return std::nullopt;
}

void Datum::reject(StringRef expected, StringRef what) const {
  fail("expected {0} for {1}, got {2}", expected, what, describe());
}

int64_t Datum::toInt(StringRef what) const {
  std::optional<Whole> whole = asWhole();
  if (!whole || is<bool>())
    reject("an integer", what);
  if (*whole > maxElements || *whole < -maxElements)
    reject("an integer within 2^48", what);
  return static_cast<int64_t>(*whole);
}

double Datum::toReal(StringRef what) const {
  if (std::optional<double> real = asReal())
    return *real;
  reject("a real number", what);
}

Expr Datum::toExtent(StringRef what) const {
  const auto *extent = getIf<Expr>();
  return extent ? *extent : toInt(what);
}

template <typename T>
static const T &expect(const Datum &datum, StringRef expected, StringRef what) {
  if (const T *value = datum.getIf<T>())
    return *value;
  datum.reject(expected, what);
}

bool Datum::toFlag(StringRef what) const {
  return expect<bool>(*this, "true or false", what);
}

DType Datum::toDType(StringRef what) const {
  return expect<DType>(*this, "an element type", what);
}

StringRef Datum::toText(StringRef what) const {
  return expect<std::string>(*this, "a string", what);
}

ArrayRef<Datum> Datum::toList(StringRef what) const {
  return expect<List>(*this, "a list", what).items();
}

ArrayRef<Datum> Datum::entries() const {
  const auto *list = getIf<List>();
  return list ? list->items() : ArrayRef(*this);
}

/// No attribute has more than two entries for each axis.
static ArrayRef<Datum> perAxis(const Datum &list, StringRef what) {
  if (list.entries().size() > 2 * limits::rank)
    fail("{0} has {1} entries, but a tensor has at most {2} axes", what,
         list.entries().size(), limits::rank);
  return list.entries();
}

Axes Datum::toInts(StringRef what) const {
  Axes ints;
  for (const Datum &entry : perAxis(*this, what))
    ints.push_back(entry.toInt(what));
  return ints;
}

Shape Datum::toShape(StringRef what) const {
  Shape shape;
  for (const Datum &entry : perAxis(*this, what))
    shape.push_back(entry.toExtent(what));
  return shape;
}

llvm::APInt toAPInt(Whole whole) {
  return {128,
          {static_cast<uint64_t>(whole), static_cast<uint64_t>(whole >> 64)}};
}

/// The shortest text that reads back as `real`, and not as an integer.
static std::string spellReal(double real) {
  if (std::isnan(real))
    return "nan";
  char buffer[32];
  std::string text(buffer, std::to_chars(buffer, std::end(buffer), real).ptr);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

static std::string spellItems(const List &list) {
  return llvm::join(llvm::map_range(list.items(), std::mem_fn(&Datum::str)),
                    ", ");
}

std::string Datum::str() const {
  return std::visit(
      llvm::makeVisitor(
          [](None) -> std::string { return "none"; },
          [](bool flag) -> std::string { return flag ? "true" : "false"; },
          [](Whole whole) { return llvm::toString(toAPInt(whole), 10, true); },
          [](double real) { return spellReal(real); },
          [](ComplexNumber number) {
            return kiln::format("complex({0}, {1})", spellReal(number.real()),
                                spellReal(number.imag()));
          },
          [](const Expr &extent) { return extent.str(); },
          [](const Formula &formula) {
            return formula.op + "(" + spellItems(formula.operands) + ")";
          },
          [](DType dtype) { return nameOf(dtype).str(); },
          [](const std::string &text) { return text; },
          [](const List &list) { return "[" + spellItems(list) + "]"; },
          [](Value tensor) { return typeOf(tensor).str(); },
          [](const Function *function) { return function->name; }),
      value);
}

std::string Datum::describe() const {
  constexpr int64_t longest = 16;
  if (weight() > longest)
    return is<List>()      ? "a long list"
           : is<Formula>() ? "a real number that depends on dimensions"
                           : "a long string";
  if (is<std::string>())
    return "the string \"" + str() + "\"";
  const char *noun = is<Value>()              ? "a tensor "
                     : is<DType>()            ? "the type "
                     : is<Expr>()             ? "the run-time size "
                     : is<Formula>()          ? "the real number "
                     : is<const Function *>() ? "the function "
                                              : "";
  return noun + str();
}

} // namespace kiln
