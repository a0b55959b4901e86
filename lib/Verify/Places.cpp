#include "Places.h"

#include "kiln/Tensor/Elements.h"
#include "kiln/Tensor/Strided.h"
#include "kiln/Tolerance/Promise.h"

#include <valarray>

namespace kiln {

Tensor select(const Tensor &tensor, const Selection &selection) {
  Tensor result = tensor;
  for (auto [axis, kept] : llvm::enumerate(selection)) {
    if (kept.empty())
      continue;
    Tensor::Extents shape(result.shape());
    int64_t extent = std::exchange(shape[axis], std::ssize(kept));
    Tensor fewer(result.dtype(), shape);
    int64_t width = llvm::product_of(ArrayRef(shape).drop_front(axis + 1)) *
                    bytesOf(result.dtype());
    const char *from = result.bytes().data();
    for (char *to = fewer.bytes().begin(), *end = fewer.bytes().end();
         to != end; from += extent * width)
      for (int64_t entry : kept)
        to = std::copy_n(from + entry * width, width, to);
    result = fewer;
  }
  return result;
}

Index Places::entriesOf(ArrayRef<Expr> shape) {
  return variablesFor("e", shape);
}

Index Places::positionsOf(ArrayRef<int64_t> shape) {
  return variablesFor("p", Shape(shape.begin(), shape.end()));
}

namespace {

using Numbers = std::valarray<int64_t>;
constexpr int64_t runLength = 2048;

/// Consecutive elements of a sample.
struct Run {
  const Places &places;
  ArrayRef<int64_t> shape;
  int64_t first;
  size_t count;

  Numbers valueOfIndex(StringRef name) const {
    size_t axis = 0;
    llvm::to_integer(name.drop_front(), axis);
    Numbers values(count);
    listOffsets({{llvm::product_of(shape.take_front(axis)), 0},
                 {shape[axis], 1},
                 {llvm::product_of(shape.drop_front(axis + 1)), 0}},
                first, {std::begin(values), count});
    if (ArrayRef<int64_t> kept = places.selection[axis];
        name.starts_with("e") && !kept.empty())
      for (int64_t &value : values)
        value = kept[value];
    return values;
  }

  Numbers valueOf(const Atom &atom) const {
    if (atom.isVariable())
      return atom.kind == Atom::Dim ? Numbers(places.sizes.at(atom.name), count)
                                    : valueOfIndex(atom.name);
    Numbers values = valueOf(atom.lhs), others = valueOf(atom.rhs);
    for (size_t i = 0; i < count; ++i)
      values[i] = evaluate(atom.kind, values[i], others[i]);
    return values;
  }

  Numbers valueOf(const Expr &expr) const {
    Numbers total(expr.constant(), count);
    for (const Term &term : expr.terms()) {
      Numbers product(term.coefficient, count);
      for (const auto &atom : term.factors)
        product *= valueOf(*atom);
      total += product;
    }
    return total;
  }
};

} // namespace

void Places::fill(const Tensor &sample, const Expr &number) const {
  forEachRun(sample.size(), runLength, [&](int64_t first, size_t count) {
    Numbers values = Run{*this, sample.shape(), first, count}.valueOf(number);
    store<WideInt>(sample, first,
                   std::vector<WideInt>(std::begin(values), std::end(values)));
  });
}

void Places::copy(const Tensor &sample, const Tensor &from, const Expr &offset,
                  ArrayRef<Expr> conditions) const {
  int64_t width = bytesOf(from.dtype()), last = from.size() - 1;
  if (last < 0)
    return;
  const char *source = from.bytes().data();
  char *target = sample.bytes().data();
  forEachRun(sample.size(), runLength, [&](int64_t first, size_t count) {
    Run run{*this, sample.shape(), first, count};
    // A negative number has its sign bit set.
    Numbers offsets = run.valueOf(offset), signs(count);
    for (const Expr &condition : conditions)
      signs |= run.valueOf(condition);
    for (size_t i = 0; i < count; ++i)
      if (signs[i] >= 0)
        std::copy_n(source + std::clamp<int64_t>(offsets[i], 0, last) * width,
                    width, target + (first + i) * width);
  });
}

} // namespace kiln
