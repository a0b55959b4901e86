// NumPy's basic indexing, as a reverse, a slice and a reshape.
#include "Operators.h"

namespace kiln {
namespace {

/// The entries that a subscript picks along one axis. If `reversed`, the
/// positions count along the reversed axis.
struct Span {
  Expr start, limit;
  int64_t stride = 1;
  bool reversed = false;
};

} // namespace

/// A position that counts from the start, whichever end `given` counts from.
static Expr resolve(const Datum &given, const Expr &extent) {
  if (given.is<Value, List>())
    fail("a subscript cannot be {0}; use take(x, indices, axis)",
         given.describe());
  Expr position = given.toExtent("a subscript");
  if (isNonNegative(position))
    return position;
  if (!isNonNegative(-1 - position))
    fail("the subscript {0} is negative for some sizes and not for others",
         position);
  return position + extent;
}

static Span findSpan(const Subscript &subscript, const Expr &extent) {
  if (subscript.kind == Subscript::Entry) {
    Expr position = resolve(subscript.start, extent);
    if (!isNonNegative(position) || !isNonNegative(extent - 1 - position))
      fail("the subscript {0} {1} out of range for extent {2}",
           subscript.start.str(),
           position.isConstant() && extent.isConstant() ? "is" : "may be",
           extent);
    return {position, position + 1};
  }
  int64_t step = subscript.step.is<None>() ? 1 : subscript.step.toInt("a step");
  if (step == 0)
    fail("a step cannot be 0");
  auto bound = [&](const Datum &given, const Expr &otherwise) {
    if (given.is<None>())
      return otherwise;
    Expr position = resolve(given, extent);
    return min(max(step > 0 ? position : extent - 1 - position, 0), extent);
  };
  Expr start = bound(subscript.start, 0);
  return {start, max(bound(subscript.stop, extent), start), std::abs(step),
          step < 0};
}

static Datum subscriptList(Builder &builder, ArrayRef<Datum> items,
                           const Subscript &subscript) {
  if (subscript.kind != Subscript::Entry && subscript.kind != Subscript::Range)
    fail("a list takes an integer or a range as its subscript");
  for (const Datum *bound : {&subscript.start, &subscript.stop})
    if (bound->is<Expr>())
      bound->reject("an integer", "a list's subscript");
  Span span = findSpan(subscript, std::ssize(items));
  if (subscript.kind == Subscript::Entry)
    return items[span.start.constant()];
  std::vector<Datum> picked;
  for (int64_t i = span.start.constant(); i < span.limit.constant();
       i += span.stride)
    picked.push_back(items[span.reversed ? items.size() - 1 - i : i]);
  builder.spend(std::ssize(picked));
  return List(std::move(picked));
}

/// Spells `...`, or the axes left over at the end, as full ranges.
static std::vector<Subscript> coverAllAxes(ArrayRef<Subscript> subscripts,
                                           TensorType type) {
  auto count = [&](Subscript::Kind kind) {
    return std::ranges::count(subscripts, kind, &Subscript::kind);
  };
  int64_t covered = count(Subscript::Entry) + count(Subscript::Range);
  if (covered > type.getRank())
    fail("too many subscripts for {0}", type.str());
  if (count(Subscript::Ellipsis) > 1)
    fail("only one subscript can be '...'");
  std::vector<Subscript> all(subscripts);
  auto gap = std::ranges::find(all, Subscript::Ellipsis, &Subscript::kind);
  all.insert(gap == all.end() ? gap : all.erase(gap), type.getRank() - covered,
             {Subscript::Range});
  return all;
}

static Value subscriptTensor(Builder &builder, Value x,
                             ArrayRef<Subscript> subscripts) {
  Shape starts, limits, shape;
  Axes strides, reversed;
  bool whole = true;
  for (const Subscript &subscript : coverAllAxes(subscripts, typeOf(x))) {
    if (subscript.kind == Subscript::NewAxis) {
      shape.push_back(1);
      continue;
    }
    int64_t axis = std::ssize(starts);
    const Expr &extent = shapeOf(x)[axis];
    Span span = findSpan(subscript, extent);
    starts.push_back(span.start);
    limits.push_back(span.limit);
    strides.push_back(span.stride);
    if (span.reversed)
      reversed.push_back(axis);
    if (subscript.kind == Subscript::Range)
      shape.push_back(ceilDiv(span.limit - span.start, span.stride));
    whole &= span.start == 0 && span.limit == extent && span.stride == 1;
  }
  if (!reversed.empty())
    x = builder.op("reverse", {x, List::of(reversed)});
  if (!whole)
    x = builder.op("slice",
                   {x, List::of(starts), List::of(limits), List::of(strides)});
  if (shapeOf(x) != shape)
    x = builder.op("reshape", {x, List::of(shape)});
  return x;
}

Datum applySubscripts(Builder &builder, const Datum &base,
                      ArrayRef<Subscript> subscripts) {
  if (const auto *tensor = base.getIf<Value>())
    return subscriptTensor(builder, *tensor, subscripts);
  if (!base.is<List>())
    fail("{0} takes no subscript", base.describe());
  if (subscripts.size() != 1)
    fail("a list takes one subscript");
  return subscriptList(builder, base.entries(), subscripts.front());
}

} // namespace kiln
