#include "kiln/Analysis/Masks.h"

namespace kiln {
namespace {

using Masks = SmallVector<Mask>;

/// A mask is found within a few ops of a reduction, or not at all.
constexpr int deepest = 12;

bool holdsExactly(DType dtype, const Expr &value) {
  int digits = belongsTo(dtype, Float) ? (isHalf(dtype) ? 8 : 24)
                                       : std::min(8 * bytesOf(dtype) - 1, 60);
  int64_t limit = int64_t{1} << digits;
  return dtype != DType::Bool && value.max() < limit &&
         value.min() >= (belongsTo(dtype, Unsigned) ? 0 : -limit);
}

/// The value of `node`, if it is a sum of indices and integers.
std::optional<Expr> asIndex(const Node *node, int depth) {
  std::optional<Expr> value;
  if (node->kind == Node::Number) {
    value = node->expr;
  } else if (node->kind == Node::Constant && belongsTo(node->dtype, Integer)) {
    int64_t number = llvm::SignExtend64(node->bits, 8 * bytesOf(node->dtype));
    if (number > INT32_MIN && number < INT32_MAX)
      value = number;
  } else if (node->kind == Node::Apply && depth < deepest &&
             isa<AddOp, SubOp, ConvertOp>(node->op())) {
    value = asIndex(node->operands[0], depth + 1);
    if (value && node->operands.size() == 2) {
      std::optional<Expr> other = asIndex(node->operands[1], depth + 1);
      int sign = isa<SubOp>(node->op()) ? -1 : 1;
      value = other ? std::optional(*value + *other * sign) : std::nullopt;
    }
  }
  return value && holdsExactly(node->dtype, *value) ? value : std::nullopt;
}

Mask maskOf(const Node *test, const Expr &whereTrue, bool outcome) {
  return {test, outcome, outcome ? whereTrue : whereTrue * -1 - 1};
}

/// Conditions without which `node` has the value that is stored as `bits`.
Masks findUnless(const Node *node, uint64_t bits, int depth) {
  auto operand = [&](size_t number, uint64_t wanted) {
    return findUnless(node->operands[number], wanted, depth + 1);
  };
  // Which of two choices, from operand `first` on, is not simply that value.
  auto findLive = [&](size_t first) -> std::optional<bool> {
    for (bool isFirst : {true, false})
      if (const Node *other = node->operands[first + isFirst];
          other->kind == Node::Constant && other->bits == bits)
        return isFirst;
    return std::nullopt;
  };
  auto both = [](Masks a, const Masks &b) { return a.append(b), a; };
  if (depth == deepest)
    return {};
  if (node->kind == Node::Choose && node->conditions.size() == 1) {
    std::optional<bool> live = findLive(0);
    return live ? both(operand(!*live, bits),
                       {maskOf(node, node->conditions[0], *live)})
                : Masks();
  }
  if (node->kind != Node::Apply)
    return {};
  Operation *op = node->op();
  if (isa<SelectOp>(op)) {
    std::optional<bool> live = findLive(1);
    return live ? both(operand(0, !*live), operand(*live ? 1 : 2, bits))
                : Masks();
  }
  if (node->dtype == DType::Bool) {
    if (std::optional<Expr> condition = conditionOf(node))
      return {maskOf(node, *condition, !bits)};
    if (isa<NotOp>(op))
      return operand(0, !bits);
    return (bits ? isa<OrOp>(op) : isa<AndOp>(op))
               ? both(operand(0, bits), operand(1, bits))
               : Masks();
  }
  // What is masked out stays -inf, whatever is added to it.
  const Node *last = node->operands.back();
  if (!belongsTo(last->dtype, Float) || !belongsTo(node->dtype, Float) ||
      bits != identityOf(Combiner::Max, node->dtype))
    return {};
  if (isa<ConvertOp, FmaOp>(op))
    return operand(node->operands.size() - 1,
                   identityOf(Combiner::Max, last->dtype));
  return isa<AddOp>(op) ? both(operand(0, bits), operand(1, bits)) : Masks();
}

} // namespace

std::optional<Expr> conditionOf(const Node *test) {
  auto compare = dyn_cast<CompareOp>(test->op());
  if (!compare)
    return std::nullopt;
  StringRef direction = compare.getDir();
  std::optional<Expr> a = asIndex(test->operands[0], 0),
                      b = asIndex(test->operands[1], 0);
  if (!a || !b || direction == "eq" || direction == "ne")
    return std::nullopt;
  return (direction.starts_with("g") ? *a - *b : *b - *a) -
         direction.ends_with("t");
}

SmallVector<Mask> findMasks(const Frame &frame) {
  const Stream &stream = frame.stream;
  std::optional<Masks> common;
  auto require = [&](const Node *term, Combiner combiner) {
    Masks own = findUnless(term, identityOf(combiner, term->dtype), 0);
    if (common)
      llvm::erase_if(own, [&](const Mask &mask) {
        return llvm::none_of(*common, [&](const Mask &other) {
          return other.condition == mask.condition;
        });
      });
    common = own;
  };
  for (const Node *total : stream.totals)
    if (!stream.isLate(total))
      require(total->operands[0], total->combiner);
  if (!stream.chain.empty() && !stream.isLate(stream.chain[0].sum))
    require(stream.chain[0].computed, Combiner::Sum);
  Masks masks = common.value_or(Masks());
  llvm::erase_if(masks, [&](const Mask &mask) {
    return llvm::any_of(std::array{&frame.row, &frame.column}, [&](auto *axis) {
      std::optional<Expr> step = mask.condition.strideOf(axis->variable);
      return !step || !step->isConstant();
    });
  });
  return masks;
}

} // namespace kiln
