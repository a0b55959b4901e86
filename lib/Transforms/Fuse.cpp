// 1. Groups.cpp makes one group for each value that is worth storing. The
//    groups of each Stream merge at once, as no two of them could.
// 2. In program order, each group tries to join the last of its producers, then
//    to draw in its other producers, then to join a group that reads the same
//    tensor. Groups only ever move in ways that keep producers first, so no
//    cycle can form. A merge stands if the ops have a frame in which no stored
//    value is computed twice.
// 3. Each group that is left becomes a blueprint.
#include "Control.h"
#include "Groups.h"
#include "Streams.h"
#include "kiln/Analysis/Barriers.h"
#include "kiln/Plan/Registers.h"
#include "kiln/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"

namespace kiln {
namespace {

/// The tensors that `ops` use and do not compute.
llvm::SetVector<Value> inputsOf(ArrayRef<Operation *> ops) {
  llvm::DenseSet<Operation *> members(ops.begin(), ops.end());
  llvm::SetVector<Value> inputs;
  for (Operation *op : ops)
    for (Value operand : op->getOperands())
      if (!members.contains(operand.getDefiningOp()))
        inputs.insert(operand);
  return inputs;
}

/// Puts what follows from no input just before its first use. A constant that
/// layers share would otherwise tell the first layer's kernel from the rest.
SmallVector<Operation *> deferConstants(ArrayRef<Operation *> ops) {
  llvm::DenseSet<Operation *> waiting;
  SmallVector<Operation *> ordered;
  auto place = [&](this auto &self, Operation *op) -> void {
    for (Value operand : op->getOperands())
      if (waiting.erase(operand.getDefiningOp()))
        self(operand.getDefiningOp());
    ordered.push_back(op);
  };
  for (Operation *op : ops) {
    if (!isa<ReductionOp>(op) && llvm::all_of(op->getOperands(), [&](Value x) {
          return waiting.contains(x.getDefiningOp());
        }))
      waiting.insert(op);
    else
      place(op);
  }
  for (Operation *op : ops)
    if (waiting.erase(op))
      place(op);
  return ordered;
}

/// A group is known by its position; one that has been merged away is empty.
class Fuser {
public:
  Fuser(ProgramOp program, const Target &target)
      : program(program), target(target), groups(formGroups(program)),
        streams(findStreams(program, target)) {
    for (auto [position, group] : llvm::enumerate(groups))
      enter(position);
    Operation *next = nullptr;
    for (Operation &op : llvm::reverse(*program.getBody()))
      barriers[&op] = next = isBarrier(&op) ? &op : next;
  }

  void run() {
    for (ArrayRef<Operation *> ops : streams.lists) {
      SmallVector<size_t> positions;
      for (Operation *op : ops)
        if (producers.contains(op->getResult(0)))
          positions.push_back(producers[op->getResult(0)]);
      if (!positions.empty())
        tryMerge(positions);
    }
    for (size_t position = 0; position < groups.size(); ++position)
      grow(position);
    llvm::DenseMap<Value, Value> stored;
    auto memoryReaders = llvm::filter_to_vector(
        llvm::make_pointer_range(*program.getBody()), readsMemory);
    for (auto [position, group] : llvm::enumerate(groups)) {
      if (group.ops.empty())
        continue;
      OpBuilder builder = OpBuilder::atBlockEnd(program.getBody());
      if (Operation *barrier = barrierAfter(position))
        builder.setInsertionPoint(barrier);
      makeBlueprint(builder, position, stored);
    }
    for (Operation *op : memoryReaders) {
      for (mlir::OpOperand &operand : op->getOpOperands())
        operand.set(stored.lookup_or(operand.get(), operand.get()));
      if (!isBarrier(op))
        op->moveBefore(program.getBody(), program.getBody()->end());
    }
    removeDeadOps(program);
  }

private:
  Operation *barrierAfter(size_t position) const {
    return barriers.lookup(groups[position].roots.front().getDefiningOp());
  }

  void enter(size_t position) {
    for (Value root : groups[position].roots)
      producers[root] = position;
    for (Value input : inputsOf(groups[position].ops))
      readers[input].insert(position);
  }

  void leave(size_t position) {
    for (Value input : inputsOf(groups[position].ops))
      readers[input].erase(position);
    groups[position] = {};
  }

  /// The roots that an output, or a group other than these, needs.
  SmallVector<Value> resultsOf(ArrayRef<Value> roots,
                               ArrayRef<size_t> positions) {
    return llvm::filter_to_vector(roots, [&](Value root) {
      return llvm::any_of(root.getUsers(), readsMemory) ||
             llvm::any_of(readers[root], [&](size_t reader) {
               return !llvm::is_contained(positions, reader);
             });
    });
  }

  /// Latest first.
  std::set<size_t, std::greater<>> producersOf(size_t position) {
    std::set<size_t, std::greater<>> found;
    for (Value input : inputsOf(groups[position].ops))
      if (auto producer = producers.find(input); producer != producers.end())
        found.insert(producer->second);
    return found;
  }

  /// Layouts were chosen for the Streams that were foreseen, so those stand.
  bool isGoodStream(const Frame &frame) const {
    return canRunStream(frame, target) &&
           (streams.isPlain(frame.anchors[0]->op()) ||
            suitsStream(frame, target));
  }

  /// The merged group takes the last of `positions`.
  bool tryMerge(ArrayRef<size_t> positions) {
    if (!llvm::all_equal(llvm::map_range(
            positions, [&](size_t each) { return barrierAfter(each); })))
      return false;
    auto before = [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    };
    Group all;
    for (size_t position : positions) {
      all.ops.append(groups[position].ops);
      all.roots.append(groups[position].roots);
    }
    llvm::sort(all.ops, before);
    all.ops.erase(llvm::unique(all.ops), all.ops.end());
    llvm::sort(all.roots, [&](Value a, Value b) {
      return before(a.getDefiningOp(), b.getDefiningOp());
    });
    if (all.ops.size() > mostOpsInKernel)
      return false;
    std::unique_ptr<Frame> frame =
        findFrame(all.ops, resultsOf(all.roots, positions));
    if (!frame || (frame->kind == Frame::Streaming && !isGoodStream(*frame)) ||
        (frame->kind == Frame::Contract && !target.isThreaded() &&
         storesTransposed(*frame)) ||
        llvm::any_of(all.roots,
                     [&](Value root) { return frame->repeats(root); }))
      return false;
    for (size_t position : positions)
      leave(position);
    groups[positions.back()] = std::move(all);
    enter(positions.back());
    return true;
  }

  void grow(size_t position) {
    auto candidates = producersOf(position);
    if (!candidates.empty() && tryMerge({position, *candidates.begin()}))
      position = *candidates.begin();
    for (size_t producer : llvm::drop_begin(candidates, !candidates.empty())) {
      bool canWait = llvm::all_of(groups[producer].roots, [&](Value root) {
        return readers[root].empty() || *readers[root].begin() >= position;
      });
      if (canWait)
        tryMerge({producer, position});
    }
    joinSibling(position);
  }

  /// Joins the last earlier group that reads this one's largest input. On a GPU
  /// a small kernel is mostly its launch, so the next largest will do as well.
  void joinSibling(size_t position) {
    auto bytesOf = [](Value x) { return typeOf(x).getByteCount().max(); };
    SmallVector<Value> inputs(inputsOf(groups[position].ops).getArrayRef());
    llvm::stable_sort(
        inputs, [&](Value a, Value b) { return bytesOf(a) > bytesOf(b); });
    bool isSmall =
        target.isThreaded() && !inputs.empty() && bytesOf(inputs[0]) <= 4 << 20;
    auto needed = producersOf(position);
    for (Value input : ArrayRef(inputs).take_front(isSmall ? 2 : 1)) {
      const std::set<size_t> &others = readers[input];
      auto self = others.find(position);
      if (self == others.begin())
        continue;
      size_t sibling = *std::prev(self);
      if ((needed.empty() || *needed.begin() <= sibling) &&
          tryMerge({position, sibling}))
        return;
    }
  }

  void makeBlueprint(OpBuilder &builder, size_t position,
                     llvm::DenseMap<Value, Value> &stored) {
    Group &group = groups[position];
    group.ops = deferConstants(group.ops);
    SmallVector<Value> results = resultsOf(group.roots, position);
    llvm::SetVector<Value> inputs = inputsOf(group.ops);
    auto operands = llvm::map_to_vector(
        inputs, [&](Value v) { return stored.lookup_or(v, v); });
    // The kernel is best known by its reduction, if it has one.
    const auto *anchor = llvm::find_if(group.ops, isAnchor);
    Location location =
        (anchor == group.ops.end() ? group.ops.back() : *anchor)->getLoc();
    auto blueprint = BlueprintOp::create(builder, location,
                                         mlir::ValueRange(results).getTypes(),
                                         operands, mlir::StringAttr());
    mlir::Block &body = blueprint.getRegion().emplaceBlock();
    mlir::IRMapping inside;
    for (Value input : inputs)
      inside.map(input, body.addArgument(input.getType(), input.getLoc()));
    OpBuilder inner = OpBuilder::atBlockEnd(&body);
    for (Operation *op : group.ops)
      inner.clone(*op, inside);
    YieldOp::create(inner, location, llvm::map_to_vector(results, [&](Value v) {
                      return inside.lookup(v);
                    }));
    for (auto [result, output] :
         llvm::zip_equal(results, blueprint.getOutputs()))
      stored[result] = output;
  }

  ProgramOp program;
  const Target &target;
  std::vector<Group> groups;
  Streams streams;
  /// For each op, the next barrier.
  llvm::DenseMap<Operation *, Operation *> barriers;
  llvm::DenseMap<Value, size_t> producers;
  llvm::DenseMap<Value, std::set<size_t>> readers;
};

} // namespace

void fuse(ProgramOp program, const Target &target) {
  prepareBarriers(program);
  Fuser(program, target).run();
}

} // namespace kiln
