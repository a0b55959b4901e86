#include "Combine.h"

namespace kiln {

Val constantOf(Emitter &e, DType dtype, uint64_t bits) {
  Prim stored = storageTypeOf(dtype);
  return fromStorage(
      bitcast(e.integer(integerOf(bitsOf(stored)), static_cast<int64_t>(bits)),
              stored),
      dtype);
}

Vals selectEach(Val mask, ArrayRef<Val> a, ArrayRef<Val> b) {
  Vals chosen;
  for (auto [one, other] : llvm::zip_equal(a, b))
    chosen.push_back(select(mask, one, other));
  return chosen;
}

Vals flatten(ArrayRef<Vals> lists) {
  Vals all;
  for (const Vals &one : lists)
    all.append(one);
  return all;
}

SmallVector<Vals> unflatten(ArrayRef<Val> all, SmallVector<Vals> like) {
  for (Vals &one : like)
    for (Val &value : one)
      value = all.consume_front();
  return like;
}

Reducer::Reducer(const Node &node)
    : node(node),
      type(widen(findsPosition() ? node.operands[0]->dtype : node.dtype)) {}

Vals Reducer::identity(Emitter &e, int lanes) const {
  Vals running{
      splat(constantOf(e, type, identityOf(node.combiner, type)), lanes)};
  // If nothing beats the identity, the first term equals it.
  if (findsPosition())
    running.push_back(splat(e.zero(positionType()), lanes));
  return running;
}

Val Reducer::widenOperand(Val value) const {
  return convertElement(value, node.operands[0]->dtype, type);
}

Val Reducer::multiplyAdd(Val a, Val b, Val sum) {
  return isFloat(sum.type()) ? fma(a, b, sum) : a * b + sum;
}

Val Reducer::beats(Val a, Val b) const {
  bool isMax = node.combiner == Combiner::ArgMax;
  if (isFloat(a.type()))
    return ~(isMax ? a <= b : a >= b) & ~isNaN(b);
  return isMax ? lessThan(b, a, type) : lessThan(a, b, type);
}

Vals Reducer::add(ArrayRef<Val> running, ArrayRef<Val> operands,
                  function_ref<Val(Prim)> position) const {
  Val term = widenOperand(operands[0]);
  if (operands.size() == 2) {
    Val other = widenOperand(operands[1]);
    return {running.empty() ? term * other
                            : multiplyAdd(term, other, running[0])};
  }
  if (!findsPosition())
    return merge(running, term);
  Vals candidate{term, position(positionType())};
  return running.empty()
             ? candidate
             : selectEach(beats(term, running[0]), candidate, running);
}

Vals Reducer::merge(ArrayRef<Val> a, ArrayRef<Val> b) const {
  if (a.empty() || b.empty())
    return Vals(a.empty() ? b : a);
  switch (node.combiner) {
  case Combiner::Sum:
    return {a[0] + b[0]};
  case Combiner::Prod:
    return {a[0] * b[0]};
  case Combiner::Max:
    return {maximumOf(a[0], b[0], type)};
  case Combiner::Min:
    return {minimumOf(a[0], b[0], type)};
  default:
    return selectEach(beats(a[0], b[0]) | (~beats(b[0], a[0]) & (a[1] < b[1])),
                      a, b);
  }
}

Vals Reducer::mergeLanes(Vals running) const {
  for (int64_t half = running[0].lanes() / 2; half > 0; half /= 2) {
    auto part = [&](int64_t first) {
      auto picks = llvm::to_vector(llvm::seq(first, first + half));
      return llvm::map_to_vector<4>(
          running, [&](Val x) { return kiln::shuffle(x, x, picks); });
    };
    Vals low = part(0), high = part(half);
    running = merge(low, high);
  }
  return running;
}

Val Reducer::finish(ArrayRef<Val> running) const {
  return findsPosition() ? convert(running[1], Prim::I64)
                         : convertElement(running[0], type, node.dtype);
}

} // namespace kiln
