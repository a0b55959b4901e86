// A product's result is wide, and so is all that follows from it short of an
// anchor. A Stream must hold every op that reads a wide value. Products are
// tried from the last to the first, so that one can become the head of a chain
// that has been found already.
#include "Streams.h"

#include "kiln/Analysis/Static.h"
#include "kiln/Plan/Streams.h"

namespace kiln {

using Ops = SmallVector<Operation *>;

constexpr size_t mostOpsInStream = 96;

static bool isBefore(Operation *a, Operation *b) {
  return a->isBeforeInBlock(b);
}

/// What follows from `head`, up to the last reader of a wide value.
static Ops closeOver(Operation *head) {
  std::set<Operation *, decltype(&isBefore)> next({head}, isBefore);
  llvm::DenseSet<Operation *> readsWide{head};
  Ops ops;
  while (!readsWide.empty()) {
    Operation *op = next.extract(next.begin()).value();
    bool isWide = readsWide.erase(op) && (op == head || !isAnchor(op));
    if (!isa<ElementwiseOp, ViewOp, ReductionOp>(op)) {
      if (isWide)
        return {};
      continue;
    }
    ops.push_back(op);
    for (Operation *user : op->getUsers()) {
      if (user->getBlock() != op->getBlock() || ops.size() > mostOpsInStream)
        return {};
      next.insert(user);
      if (isWide)
        readsWide.insert(user);
    }
  }
  return ops;
}

/// `ops` and those that make their masks, so that a frame shows what is
/// skipped.
static Ops withMasks(ArrayRef<Operation *> ops) {
  llvm::SetVector<Operation *> all(ops.begin(), ops.end());
  for (size_t next = 0; next < all.size(); ++next)
    for (Value operand : all[next]->getOperands())
      if (all.size() < ops.size() + 48 &&
          (findSplat(operand) ||
           (isa_and_present<ElementwiseOp, ViewOp, GeneratorOp>(
                operand.getDefiningOp()) &&
            !belongsTo(dtypeOf(operand), Inexact))))
        all.insert(operand.getDefiningOp());
  Ops sorted(all.getArrayRef());
  llvm::sort(sorted, isBefore);
  return sorted;
}

static std::unique_ptr<Frame> frameOf(ArrayRef<Operation *> ops,
                                      const Target &target) {
  SmallVector<Value> results;
  for (Operation *op : llvm::drop_begin(ops)) {
    if (findMatrixRoles(op))
      llvm::erase_if(results, [](Value earlier) {
        return findMatrixRoles(earlier.getDefiningOp()).has_value();
      });
    if (isAnchor(op))
      results.push_back(op->getResult(0));
  }
  std::unique_ptr<Frame> frame =
      results.empty() ? nullptr : findFrame(withMasks(ops), results);
  return frame && suitsStream(*frame, target) ? std::move(frame) : nullptr;
}

Streams findStreams(ProgramOp program, const Target &target) {
  Streams streams;
  for (Operation &head : llvm::reverse(*program.getBody())) {
    if (!isa<DotGeneralOp>(head) || !findMatrixRoles(&head))
      continue;
    Ops ops = closeOver(&head), chained = ops;
    std::set<size_t> met;
    for (Operation *op : ops)
      if (streams.contains(op))
        met.insert(streams.numbers[op]);
    for (size_t number : met)
      chained.append(streams.lists[number]);
    llvm::sort(chained, isBefore);
    chained.erase(llvm::unique(chained), chained.end());
    if (ops.empty())
      continue;
    std::unique_ptr<Frame> frame =
        met.empty() ? nullptr : frameOf(chained, target);
    if (frame) {
      ops = chained;
    } else {
      // Only a softmax is worth breaking up another Stream for.
      frame = frameOf(ops, target);
      if (!frame || (!met.empty() && !frame->stream.peak))
        continue;
    }
    if (streamsByOuterProducts(*frame, target))
      streams.plain.insert(streams.lists.size());
    for (size_t number : met)
      for (Operation *op : std::exchange(streams.lists[number], {}))
        streams.numbers.erase(op);
    for (Operation *op : ops)
      streams.numbers[op] = streams.lists.size();
    streams.lists.push_back(ops);
  }
  return streams;
}

} // namespace kiln
