// The builder's loops and branches. A region is built apart, and whatever it
// takes from outside then becomes an operand of its op.
#include "Builder.h"
#include "Limits.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln {

static Value checkCondition(Value condition) {
  if (dtypeOf(condition) != DType::Bool || rankOf(condition) != 0)
    fail("expected a condition of type bool[], got {0}",
         typeOf(condition).str());
  return condition;
}

static void checkSameTypes(ArrayRef<Value> a, ArrayRef<Value> b,
                           const char *pattern) {
  if (a.size() != b.size())
    fail("expected {0} values, got {1}", a.size(), b.size());
  for (auto [one, other] : llvm::zip_equal(a, b))
    if (one.getType() != other.getType())
      fail(pattern, typeOf(one).str(), typeOf(other).str());
}

static void findCaptured(mlir::Block &block, llvm::SetVector<Value> &captured) {
  for (Operation &op : block)
    for (Value operand : op.getOperands())
      if (operand.getParentBlock() != &block)
        captured.insert(operand);
}

static void addArguments(mlir::Block &block, ArrayRef<Value> captured) {
  llvm::DenseMap<Value, Value> inside;
  for (Value value : captured)
    inside[value] = block.addArgument(value.getType(), value.getLoc());
  for (Operation &op : block)
    for (mlir::OpOperand &operand : op.getOpOperands())
      operand.set(inside.lookup_or(operand.get(), operand.get()));
}

Builder::Values
Builder::fillRegion(mlir::Region &region, mlir::ValueRange like,
                    function_ref<Values(ArrayRef<Value>)> body) {
  llvm::SaveAndRestore deeper(regionDepth, regionDepth + 1);
  if (regionDepth > limits::regions)
    fail("run-time loops and branches are nested more than {0} deep",
         limits::regions);
  countOp();
  Location site = location;
  OpBuilder::InsertionGuard guard(ops);
  ops.setInsertionPointToEnd(&region.emplaceBlock());
  Values arguments;
  for (Value value : like)
    arguments.push_back(region.addArgument(value.getType(), site));
  Values yielded = body(arguments);
  location = site;
  YieldOp::create(ops, location, yielded);
  return yielded;
}

Builder::Values Builder::loop(ArrayRef<Value> initial,
                              function_ref<Value(ArrayRef<Value>)> condition,
                              function_ref<Values(ArrayRef<Value>)> body) {
  Location site = location;
  Value first = condition(initial);
  location = site;
  checkCondition(first);
  // A condition that is the state's first part needs no place of its own.
  size_t added = initial.empty() || first != initial.front();
  Values operands(added, first);
  llvm::append_range(operands, initial);

  mlir::Region region;
  fillRegion(region, operands, [&](ArrayRef<Value> state) {
    Values next = body(state.drop_front(added));
    location = site;
    checkSameTypes(initial, next,
                   "a value is {0} before the loop, but {1} after its body");
    Value again = condition(next);
    location = site;
    checkCondition(again);
    if (added || again != next.front()) {
      // The two began as one value, and have now parted.
      if (!std::exchange(added, 1)) {
        operands.insert(operands.begin(), first);
        region.insertArgument(0U, first.getType(), site);
      }
      next.insert(next.begin(), again);
    }
    return next;
  });
  mlir::Block &block = region.front();
  llvm::SetVector<Value> captured;
  findCaptured(block, captured);
  addArguments(block, captured.getArrayRef());
  block.back().insertOperands(operands.size(),
                              block.getArguments().take_back(captured.size()));
  llvm::append_range(operands, captured);
  auto op = WhileOp::create(ops, location,
                            mlir::ValueRange(operands).getTypes(), operands);
  op.getRegion().takeBody(region);
  return Values(op.getResults().slice(added, initial.size()));
}

Builder::Values Builder::branch(Value condition, function_ref<Values()> then,
                                function_ref<Values()> otherwise) {
  llvm::SetVector<Value> captured;
  captured.insert(checkCondition(condition));
  mlir::Region regions[2];
  Values first =
      fillRegion(regions[0], {}, [&](ArrayRef<Value>) { return then(); });
  Values second =
      fillRegion(regions[1], {}, [&](ArrayRef<Value>) { return otherwise(); });
  checkSameTypes(first, second,
                 "a value is {0} in one branch, but {1} in the other");
  if (first.empty())
    fail("the branches give no value to what follows them");
  for (mlir::Region &region : regions)
    findCaptured(region.front(), captured);
  auto op = IfOp::create(ops, location, mlir::ValueRange(first).getTypes(),
                         captured.getArrayRef());
  for (auto [own, region] : llvm::zip_equal(op->getRegions(), regions)) {
    addArguments(region.front(), captured.getArrayRef());
    own.takeBody(region);
  }
  return Values(op.getResults());
}

} // namespace kiln
