#include "Samples.h"

#include "TensorFiles.h"
#include "kiln/Execute/Inputs.h"
#include "mlir/IR/IRMapping.h"

namespace kiln {

SampledDomains sampleDomains(Session &session, ProgramOp program,
                             const Plan &plan, WeightStore &store) {
  if (session.options.samples.empty())
    return SampledDomains();
  ProgramInputs given{{},
                      readDeclared(session, "--sample", session.options.samples,
                                   ArrayRef(plan.inputs))};
  requireAllInputs(plan, given.tensors, "--sample");
  inferSizes(plan, given.tensors, given.sizes);
  given = completeInputs(plan, given.tensors, given.sizes, /*seed=*/0);

  // In a copy of the program, every tensor is an output.
  mlir::IRMapping copies;
  mlir::OwningOpRef<ProgramOp> copy = cast<ProgramOp>(program->clone(copies));
  for (OutputOp output : llvm::to_vector(copy->getOps<OutputOp>()))
    output.erase();
  SmallVector<Value> watched;
  OpBuilder builder = OpBuilder::atBlockEnd(copy->getBody());
  for (Operation &op : *program.getBody())
    if (isa<InputOp, BlueprintOp>(op))
      for (Value result : op.getResults()) {
        OutputOp::create(builder, op.getLoc(), std::to_string(watched.size()),
                         copies.lookup(result), false);
        watched.push_back(result);
      }
  NamedTensors values = store.interpret(*copy, given);
  SampledDomains domains;
  for (auto [number, tensor] : llvm::enumerate(watched))
    domains[tensor] = Domain::of(values.at(std::to_string(number)).parts());
  return domains;
}

} // namespace kiln
