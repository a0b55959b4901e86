// 1. Walking forwards, estimate what it takes to compute each value afresh from
//    memory: the arithmetic, and the tensors read.
// 2. Walking backwards, collect the ways in which each value is used. Then
//    either copy its op into the groups that use it, or make it the root of a
//    new group, whichever costs less.
#include "Groups.h"

#include "kiln/Analysis/Barriers.h"
#include "kiln/Analysis/Frame.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Analysis/Windows.h"

namespace kiln {
namespace {

/// About what it costs, in instructions, to write an element and read it back.
constexpr double roundTripCost = 80;
/// And to gather along the last axis, where lanes share nothing.
constexpr int gatherCost = 12;
/// No value is computed at more different indices than this.
constexpr size_t mostUses = 16;

struct Effort {
  int cost = 0;
  SmallVector<Value, 4> reads;
};

/// What follows cheaply from indices alone is never stored, so that the index
/// algebra can see through it.
bool isMask(const Effort &effort) {
  return effort.reads.empty() && effort.cost <= 12;
}

struct Use {
  size_t group;
  /// Identifies the views on the way to the root, and so the index.
  size_t path;
  /// How many times each element is needed.
  double repeats;
  /// Whether it is a factor of a matrix product.
  bool isFactor;
};

double sizeOf(Value value) {
  return static_cast<double>(
      std::max<int64_t>(typeOf(value).getElementCount().max(), 1));
}

bool isFreeToCopy(Operation *op) {
  auto constant = dyn_cast<ConstantOp>(op);
  return constant ? constant.isSplat() : isa<GeneratorOp>(op);
}

bool isInMemory(Operation *op) {
  return isBarrier(op) ||
         (isa<InputOp, WeightOp, ConstantOp>(op) && !isFreeToCopy(op));
}

bool mustBeStored(Operation *op) {
  return isa<MaterializeOp>(op) || isAnchor(op) || isStencil(op);
}

/// How many elements of its operands `op` reads for each of its own.
double termsOf(Operation *op) {
  auto reduction = dyn_cast<ReductionOp>(op);
  return reduction
             ? static_cast<double>(product(reduction.getReducedShape()).max())
             : 1;
}

class GroupFormer {
public:
  std::vector<Group> run(ProgramOp program) {
    for (Operation &op : *program.getBody())
      if (isInMemory(&op))
        for (Value result : op.getResults())
          efforts[result] = {0, {result}};
      else if (op.getNumResults())
        estimate(&op);
    for (Operation &op : llvm::reverse(*program.getBody()))
      if (op.getNumResults() && !isInMemory(&op))
        place(&op);
    for (Group &group : groups)
      std::ranges::reverse(group.ops);
    std::ranges::reverse(groups);
    return std::move(groups);
  }

private:
  void estimate(Operation *op) {
    Value result = op->getResult(0);
    Effort effort;
    if (auto elementwise = dyn_cast<ElementwiseOp>(op))
      effort.cost = elementwise.getCost();
    if (auto gather = dyn_cast<GatherOp>(op);
        gather &&
        llvm::is_contained(gather.getStartIndexMap(),
                           rankOf(gather->getOperand(0)) - 1) &&
        rankOf(gather->getOperand(0)) > 1)
      effort.cost = gatherCost;
    for (Value operand :
         llvm::SetVector<Value>(op->operand_begin(), op->operand_end())) {
      const Effort &part = efforts[operand];
      // What is computed on a much smaller tensor is stored, or costs little.
      if (sizeOf(operand) * 8 <= sizeOf(result) && part.cost > 0 &&
          !isMask(part)) {
        effort.reads.push_back(operand);
        continue;
      }
      effort.cost += part.cost;
      for (Value read : part.reads)
        if (!llvm::is_contained(effort.reads, read))
          effort.reads.push_back(read);
    }
    if (isa<ReductionOp>(op) && !isAnchor(op))
      effort.cost = (effort.cost + 1) * static_cast<int>(termsOf(op));
    if (mustBeStored(op))
      effort = {0, {result}};
    // Past these limits the exact figures no longer decide anything.
    effort.cost = std::min(effort.cost, 1000);
    if (effort.reads.size() > mostUses)
      effort = {1000, {result}};
    efforts[result] = std::move(effort);
  }

  /// Whether `op` belongs in the epilogue of a product, so that less is stored.
  bool narrowsProduct(Operation *op) {
    Value result = op->getResult(0);
    return isa<ConvertOp>(op) && isHalf(dtypeOf(result)) &&
           llvm::any_of(efforts[result].reads, [&](Value read) {
             return dtypeOf(read) == DType::F32 &&
                    sizeOf(read) == sizeOf(result) &&
                    isa_and_present<DotGeneralOp, ConvOp, MaterializeOp>(
                        read.getDefiningOp());
           });
  }

  bool isWorthRecomputing(Operation *op, ArrayRef<Use> uses) {
    // However many layers share a mask, it is never stored at its full size.
    if (isFreeToCopy(op) ||
        (isa<BroadcastInDimOp>(op) &&
         sizeOf(op->getOperand(0)) < sizeOf(op->getResult(0))))
      return true;
    bool isShared = isMask(efforts[op->getResult(0)]) && uses.size() <= 1024;
    if ((uses.size() > mostUses && !isShared) ||
        llvm::any_of(uses, [&](const Use &use) {
          return groups[use.group].ops.size() >= mostOpsInKernel;
        }))
      return false;
    if (isa<ViewOp, InPiecesOp>(op) || op->hasAttr(decodesAttribute))
      return true;
    if (narrowsProduct(op))
      return false;
    double repeats = 0;
    for (const Use &use : uses) {
      if (use.isFactor)
        return false;
      repeats += use.repeats;
    }
    if (repeats <= 1 && uses.size() == 1)
      return true;

    Value result = op->getResult(0);
    const Effort &effort = efforts[result];
    if (isMask(effort))
      return true;
    double read = 0, written = sizeOf(result) * bytesOf(dtypeOf(result));
    for (Value tensor : effort.reads)
      read += sizeOf(tensor) * bytesOf(dtypeOf(tensor));
    bool oneKernel = llvm::all_of(
        uses, [&](const Use &use) { return use.group == uses[0].group; });
    if (!oneKernel)
      return effort.cost <= 8 && read <= 1.25 * written;
    // A stored value is read at each use, too.
    return (effort.cost - 2) * repeats <= effort.cost + roundTripCost;
  }

  void place(Operation *op) {
    Value result = op->getResult(0);
    SmallVector<Use, 2> own = std::move(uses[result]);
    bool isOutput = llvm::any_of(result.getUsers(), readsMemory);
    bool copied = !mustBeStored(op) && isWorthRecomputing(op, own) &&
                  (!isOutput || isa<ViewOp>(op) || isFreeToCopy(op));
    if (!copied)
      own.clear();
    if (!copied || isOutput) {
      own.push_back({groups.size(), 0, 1, false});
      groups.push_back({{}, {result}});
    }
    bool isProduct = findMatrixRoles(op).has_value();
    for (const Use &use : own) {
      if (!llvm::is_contained(ArrayRef(groups[use.group].ops).take_back(), op))
        groups[use.group].ops.push_back(op);
      for (Value operand : op->getOperands()) {
        size_t path = isa<ElementwiseOp>(op)
                          ? use.path
                          : size_t{llvm::hash_combine(use.path, op)};
        double repeats =
            use.repeats * termsOf(op) * sizeOf(result) / sizeOf(operand);
        // Views that pick among their operands read each element at most once.
        if (isa<ConcatenateOp, PadOp, DynamicUpdateSliceOp, EmbedDiagOp>(op))
          repeats = use.repeats;
        addUse(operand, {use.group, path, repeats, use.isFactor || isProduct});
      }
    }
  }

  void addUse(Value value, const Use &use) {
    SmallVector<Use, 2> &all = uses[value];
    // Uses come grouped by kernel, so a repeat is near the end.
    auto recent = ArrayRef(all).take_back(2 * mostUses);
    if (llvm::none_of(recent, [&](const Use &other) {
          return other.group == use.group && other.path == use.path;
        }))
      all.push_back(use);
  }

  llvm::DenseMap<Value, Effort> efforts;
  llvm::DenseMap<Value, SmallVector<Use, 2>> uses;
  std::vector<Group> groups;
};

} // namespace

std::vector<Group> formGroups(ProgramOp program) {
  return GroupFormer().run(program);
}

} // namespace kiln
