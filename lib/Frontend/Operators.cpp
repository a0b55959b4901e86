#include "Operators.h"

#include "Constants.h"
#include "Numbers.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringSwitch.h"

namespace kiln {

std::optional<Shape> broadcastShapes(ArrayRef<Expr> a, ArrayRef<Expr> b) {
  if (a.size() < b.size())
    std::swap(a, b);
  Shape shape(a);
  for (auto [extent, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(b)))
    if (extent == 1)
      extent = other;
    else if (other != 1 && other != extent)
      return std::nullopt;
  return shape;
}

static List axesBetween(int64_t first, int64_t end) {
  return List::of(llvm::seq(first, end));
}

Value broadcastTo(Builder &builder, Value tensor, const Shape &shape) {
  if (shapeOf(tensor) == shape)
    return tensor;
  int64_t rank = std::ssize(shape);
  return builder.op(
      "broadcast_in_dim",
      {tensor, List::of(shape), axesBetween(rank - rankOf(tensor), rank)});
}

void broadcastTogether(Builder &builder, llvm::MutableArrayRef<Value> tensors) {
  Shape shape;
  for (auto [position, tensor] : llvm::enumerate(tensors)) {
    for (Value earlier : tensors.take_front(position))
      if (!broadcastShapes(shapeOf(earlier), shapeOf(tensor)))
        fail("{0} and {1} do not broadcast together", typeOf(earlier).str(),
             typeOf(tensor).str());
    shape = *broadcastShapes(shape, shapeOf(tensor));
  }
  for (Value &tensor : tensors)
    tensor = broadcastTo(builder, tensor, shape);
}

Value matmul(Builder &builder, const Datum &left, const Datum &right,
             const Datum &out) {
  DType dtype = commonType({left, right});
  Value a = toTensor(builder, left, "a", dtype);
  Value b = toTensor(builder, right, "b", dtype);
  auto refuse = [&](StringRef reason) {
    fail("cannot multiply {0} by {1}: {2}", typeOf(a).str(), typeOf(b).str(),
         reason);
  };
  if (rankOf(a) == 0 || rankOf(b) == 0)
    refuse("a scalar takes *");
  auto innerAxisOfB = [&] { return std::max(rankOf(b) - 2, 0); };
  if (shapeOf(a).back() != shapeOf(b)[innerAxisOfB()])
    refuse(kiln::format("the inner extents {0} and {1} differ",
                        shapeOf(a).back(), shapeOf(b)[innerAxisOfB()]));
  // Against a vector, or a plain matrix on the right, the other side's leading
  // axes are free axes, and already come out in NumPy's order.
  int64_t batchRank = 0;
  if (rankOf(a) > 1 && rankOf(b) > 2) {
    std::optional<Shape> batch = broadcastShapes(
        ArrayRef(shapeOf(a)).drop_back(2), ArrayRef(shapeOf(b)).drop_back(2));
    if (!batch)
      refuse("the leading axes do not broadcast together");
    batchRank = std::ssize(*batch);
    for (Value *side : {&a, &b}) {
      Shape shape = *batch;
      llvm::append_range(shape, ArrayRef(shapeOf(*side)).take_back(2));
      *side = broadcastTo(builder, *side, shape);
    }
  }
  List batchAxes = axesBetween(0, batchRank);
  return builder.op("dot_general",
                    {a, b, -1, innerAxisOfB(), batchAxes, batchAxes, out});
}

Datum applyUnary(Builder &builder, StringRef symbol, const Datum &operand) {
  if (symbol == "+")
    return operand;
  return builder.call(symbol == "-" ? "neg" : "not", {operand});
}

static Datum compare(Builder &builder, StringRef direction, const Datum &a,
                     const Datum &b);

/// Equality of lists, strings, types and none; nothing can be a tensor.
static bool areEqual(Builder &builder, const Datum &a, const Datum &b) {
  if (a.isNumber() && b.isNumber())
    return compare(builder, "eq", a, b).toFlag("a comparison of lists");
  if (a.is<List>() && b.is<List>())
    return llvm::equal(a.entries(), b.entries(),
                       [&](const Datum &x, const Datum &y) {
                         return areEqual(builder, x, y);
                       });
  if (a.is<Value>() && b.is<Value>())
    fail("lists of tensors cannot be compared");
  return a.is<std::string>() == b.is<std::string>() && a.str() == b.str();
}

static Datum compare(Builder &builder, StringRef direction, const Datum &a,
                     const Datum &b) {
  bool numbers = a.isNumber() && b.isNumber();
  if (numbers)
    if (std::optional<bool> known = foldComparison(direction, a, b))
      return *known;
  bool tensors =
      (a.is<Value>() || b.is<Value>()) && !a.is<None>() && !b.is<None>();
  if (numbers || tensors || (direction != "eq" && direction != "ne"))
    return builder.call("compare", {a, b, direction.str()});
  return areEqual(builder, a, b) == (direction == "eq");
}

/// `+` joins lists and `*` repeats them, as in Python.
static std::optional<Datum> applyToLists(Builder &builder, StringRef symbol,
                                         const Datum &a, const Datum &b) {
  std::vector<Datum> items;
  if (symbol == "+" && a.is<List>() && b.is<List>()) {
    builder.spend(a.weight() + b.weight());
    llvm::append_range(items, a.entries());
    llvm::append_range(items, b.entries());
    return List(std::move(items));
  }
  if (symbol == "*" && a.is<Whole>() && b.is<List>())
    return applyToLists(builder, symbol, b, a);
  if (symbol != "*" || !a.is<List>() || !b.is<Whole>())
    return std::nullopt;
  int64_t count = std::max<int64_t>(b.toInt("the count"), 0);
  builder.spend(count);
  builder.spend(count * a.weight());
  for (int64_t copy = 0; copy < count; ++copy)
    llvm::append_range(items, a.entries());
  return List(std::move(items));
}

Datum applyBinary(Builder &builder, StringRef symbol, const Datum &a,
                  const Datum &b) {
  static const llvm::StringMap<StringRef> directions = {
      {"==", "eq"}, {"!=", "ne"}, {"<", "lt"},
      {"<=", "le"}, {">", "gt"},  {">=", "ge"}};
  static const llvm::StringMap<StringRef> functions = {
      {"+", "add"},
      {"-", "sub"},
      {"*", "mul"},
      {"/", "div"},
      {"%", "rem"},
      {"**", "pow"},
      {"&", "and"},
      {"|", "or"},
      {"^", "xor"},
      {"//", "floordiv"},
      {"@", "matmul"},
      {"<<", "shift_left"},
      {">>", "shift_right_arithmetic"}};

  if (std::optional<Datum> list = applyToLists(builder, symbol, a, b))
    return *list;
  if (!functions.contains(symbol))
    builder.spend(a.weight() + b.weight());
  if (directions.contains(symbol))
    return compare(builder, directions.at(symbol), a, b);
  if (symbol == "in")
    return llvm::any_of(
        b.toList("the right side of 'in'"),
        [&](const Datum &entry) { return areEqual(builder, a, entry); });
  if (symbol == "**" && a.is<Value>() && b.asWhole() == 2)
    return builder.call("mul", {a, a});
  if (symbol == ">>" && belongsTo(commonType({a, b}), Unsigned))
    return builder.call("shift_right_logical", {a, b});
  return builder.call(functions.at(symbol), {a, b});
}

} // namespace kiln
