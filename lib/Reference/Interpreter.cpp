// Walks a block, keeping each value until its last use.
#include "Evaluate.h"
#include "kiln/Support/Failure.h"

namespace kiln {

int64_t evaluate(Atom::Kind kind, int64_t a, int64_t b) {
  if (kind == Atom::Min || kind == Atom::Max)
    return kind == Atom::Min ? std::min(a, b) : std::max(a, b);
  // Only the extent of an empty tensor is ever divided by zero.
  if (b <= 0)
    return 0;
  return kind == Atom::Mod ? llvm::mod(a, b) : llvm::divideFloorSigned(a, b);
}

static int64_t evaluate(const Atom &atom, const Sizes &sizes) {
  return atom.isVariable() ? sizes.at(atom.name)
                           : evaluate(atom.kind, evaluate(atom.lhs, sizes),
                                      evaluate(atom.rhs, sizes));
}

int64_t evaluate(const Expr &extent, const Sizes &sizes) {
  int64_t total = extent.constant();
  for (const Term &term : extent.terms()) {
    int64_t value = term.coefficient;
    for (const auto &atom : term.factors)
      value *= evaluate(*atom, sizes);
    total += value;
  }
  return total;
}

Tensor::Extents evaluate(ArrayRef<Expr> shape, const Sizes &sizes) {
  Tensor::Extents extents;
  for (const Expr &extent : shape)
    extents.push_back(evaluate(extent, sizes));
  return extents;
}

namespace {

class LiveValues {
public:
  void define(mlir::ValueRange values, ArrayRef<Tensor> tensors) {
    for (auto [value, tensor] : llvm::zip_equal(values, tensors))
      if (!value.use_empty())
        live[value] = {tensor, value.getNumUses()};
  }

  SmallVector<Tensor> useOperands(Operation &op) {
    SmallVector<Tensor> tensors;
    for (Value operand : op.getOperands()) {
      auto &[tensor, usesLeft] = live.find(operand)->second;
      tensors.push_back(tensor);
      if (--usesLeft == 0)
        live.erase(operand);
    }
    return tensors;
  }

private:
  llvm::DenseMap<Value, std::pair<Tensor, unsigned>> live;
};

bool isAllTrue(const Tensor &flags) {
  return !llvm::is_contained(flags.bytes(), 0);
}

/// Gives `dim` the value of the scalar `size`, rounded and clamped to `extent`.
void measure(const Expr &dim, const Tensor &size, int64_t extent,
             Sizes &sizes) {
  double rounded = std::nearbyint(size.get(0));
  sizes[dim.str()] =
      rounded > 0 ? static_cast<int64_t>(std::min<double>(rounded, extent)) : 0;
}

SmallVector<Tensor> evaluateRegion(mlir::Region &region, const Sizes &sizes,
                                   ArrayRef<Tensor> inputs);

SmallVector<Tensor> evaluateOp(Operation *op, SmallVector<Tensor> operands,
                               const Sizes &sizes) {
  if (isa<BlueprintOp>(op))
    return evaluateRegion(op->getRegion(0), sizes, operands);
  if (isa<IfOp>(op))
    return evaluateRegion(op->getRegion(isAllTrue(operands[0]) ? 0 : 1), sizes,
                          operands);
  if (isa<WhileOp>(op)) {
    while (isAllTrue(operands[0]))
      operands = evaluateRegion(op->getRegion(0), sizes, operands);
    return operands;
  }
  if (isa<CheckOp, RequireOp>(op) && !isAllTrue(operands.back()))
    refuseAt(op->getLoc(), "{0}",
             op->getAttrOfType<mlir::StringAttr>("message").getValue());
  if (op->getNumResults() == 0)
    return {};
  Value result = op->getResult(0);
  return {interpret(op, operands, sizes, dtypeOf(result),
                    evaluate(shapeOf(result), sizes))};
}

SmallVector<Tensor> evaluateRegion(mlir::Region &region, const Sizes &sizes,
                                   ArrayRef<Tensor> inputs) {
  mlir::Block &body = region.front();
  LiveValues values;
  values.define(body.getArguments(), inputs);
  for (Operation &op : body.without_terminator())
    values.define(op.getResults(),
                  evaluateOp(&op, values.useOperands(op), sizes));
  return values.useOperands(body.back());
}

} // namespace

Tensor interpret(Operation *op, ArrayRef<Tensor> operands, const Sizes &sizes,
                 DType dtype, ArrayRef<int64_t> shape) {
  reference::Call call{op, operands, sizes, dtype, Tensor::Extents(shape)};
  if (llvm::is_contained(shape, 0))
    return {dtype, shape};
  if (isa<ElementwiseOp>(op))
    return evaluateElementwise(call);
  if (isa<CumSumOp, CumProdOp, CumMaxOp, CumMinOp>(op))
    return evaluateScan(call);
  if (isa<SortOp, ArgSortOp, ExchangeOp, ScatterOp, ScatterRowsOp,
          ScatterRunsOp>(op))
    return evaluateSequence(call);
  return isa<ReductionOp>(op) ? evaluateReduction(call)
                              : evaluateMovement(call);
}

NamedTensors interpret(ProgramOp program, const Sizes &sizes,
                       function_ref<Tensor(Operation *)> declared) {
  NamedTensors outputs;
  LiveValues values;
  Sizes known = sizes;
  for (Operation &op : *program.getBody()) {
    SmallVector<Tensor> operands = values.useOperands(op);
    if (auto truncate = dyn_cast<DynamicTruncateOp>(op))
      measure(truncate.getMeasuredDim(), operands[1],
              operands[0].shape()[truncate.getAxis()], known);
    else if (auto measured = dyn_cast<MeasureOp>(op))
      measure(measured.getDim()[0], operands[0], maxElements, known);
    if (auto output = dyn_cast<OutputOp>(op))
      outputs[output.getName().str()] = operands.front();
    else if (isa<InputOp, WeightOp>(op))
      values.define(op.getResults(), declared(&op));
    else
      values.define(op.getResults(), evaluateOp(&op, operands, known));
  }
  return outputs;
}

SmallVector<Tensor> interpret(BlueprintOp blueprint, const Sizes &sizes,
                              ArrayRef<Tensor> inputs) {
  return evaluateRegion(blueprint.getRegion(), sizes, inputs);
}

} // namespace kiln
