// Converts an f32 program to f16 or bf16, by choosing where to round.
//
// Half precision pays in what is stored and in what is multiplied, so these are
// rounded: inputs, outputs, tables, the operands of contractions and of max
// pooling, and the sums of contractions that meet in a residual connection or
// go into a norm. All else stays in f32, so a norm that an exporter spelled out
// does not overflow in its squares, and a mask of -3e38 stays finite.
#include "Readers.h"

namespace kiln {
namespace {

bool isF32(Value value) { return dtypeOf(value) == DType::F32; }

/// An outer product, such as that of positions and frequencies, is no sum.
bool isContraction(Operation *op) {
  return hasTag<Tag::MatMul>(op) && isF32(op->getOperand(0)) &&
         product(cast<ReductionOp>(op).getReducedShape()) != 1;
}

class Narrower {
public:
  explicit Narrower(DType half) : half(half) {}

  void visit(Operation *op) {
    if (auto output = dyn_cast<OutputOp>(op)) {
      if (isF32(output.getValue()))
        narrowOperands(op);
      return;
    }
    if (op->getNumResults() != 1 || !isF32(op->getResult(0)))
      return;
    Value result = op->getResult(0);
    auto window = dyn_cast<ReduceWindowOp>(op);
    if (isa<InputOp>(op) || (window && window.getCombiner() == "max") ||
        (isa<GatherOp>(op) && op->getOperand(0).getDefiningOp<WeightOp>())) {
      narrowOperands(op);
      result.setType(typeOf(result).with(half));
      widenForUsers(result, result);
    } else if (isContraction(op)) {
      narrowOperands(op);
      op->setAttr("out", DTypeAttr::get(op->getContext(), DType::F32));
      sums.insert(result);
    } else if (isa<AddOp, ReshapeOp, TransposeOp, ReduceSumOp>(op)) {
      followSums(op);
    }
  }

private:
  void followSums(Operation *op) {
    auto found = llvm::filter_to_vector(
        op->getOperands(), [&](Value value) { return sums.contains(value); });
    if (found.empty())
      return;
    if (isa<ReduceSumOp>(op)) {
      narrow(found.front());
      return;
    }
    // One of two sums is stored until the other is ready.
    if (found.size() == 2)
      narrow(*llvm::min_element(found, [](Value a, Value b) {
        return a.getParentBlock() == b.getParentBlock() &&
               a.getDefiningOp()->isBeforeInBlock(b.getDefiningOp());
      }));
    sums.insert(op->getResult(0));
  }

  void narrowOperands(Operation *op) {
    for (mlir::OpOperand &operand : op->getOpOperands())
      if (isF32(operand.get()))
        operand.set(narrow(operand.get()));
  }

  static Value convertAfter(Value value, DType to) {
    OpBuilder builder(value.getContext());
    builder.setInsertionPointAfterValue(value);
    return ConvertOp::create(builder, value.getLoc(), value, to);
  }

  /// Makes the users of `value` read `rounded` in its place.
  static void widenForUsers(Value value, Value rounded) {
    Value wide = convertAfter(rounded, DType::F32);
    value.replaceUsesWithIf(wide, [&](mlir::OpOperand &use) {
      return use.getOwner() != wide.getDefiningOp() &&
             use.getOwner() != rounded.getDefiningOp();
    });
  }

  /// Rounds ahead of any views, so that these move the narrow elements.
  Value narrow(Value value) {
    if (Value done = narrowed.lookup(value))
      return done;
    Operation *op = value.getDefiningOp();
    if (isa_and_present<ConvertOp>(op) && dtypeOf(op->getOperand(0)) == half)
      return op->getOperand(0);
    Value rounded;
    if (isa_and_present<ViewOp, ScatterOp>(op)) {
      OpBuilder builder(op);
      Operation *copy = builder.clone(*op);
      narrowOperands(copy);
      rounded = copy->getResult(0);
      rounded.setType(typeOf(value).with(half));
    } else {
      rounded = convertAfter(value, half);
    }
    if (!isa_and_present<ConstantOp>(op))
      widenForUsers(value, rounded);
    return narrowed[value] = rounded;
  }

  DType half;
  llvm::DenseMap<Value, Value> narrowed;
  /// Results of contractions, with whatever has been added to them.
  llvm::DenseSet<Value> sums;
};

} // namespace

void narrowFloats(ProgramOp program, DType half) {
  SmallVector<Operation *> ops;
  program.walk([&](Operation *op) { ops.push_back(op); });
  Narrower narrower(half);
  for (Operation *op : ops)
    narrower.visit(op);
  removeUnused(program);
}

} // namespace kiln
