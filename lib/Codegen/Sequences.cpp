#include "Sequences.h"

#include "kiln/Codegen/Elements.h"

namespace kiln {

SequenceKernel::SequenceKernel(Emitter &e, Operation *op)
    : e(e), op(op), indices(e), buffers(e, indices) {
  for (Value operand : op->getOperands())
    arrays.push_back({e.addBuffer(false), storageTypeOf(dtypeOf(operand))});
  arrays.push_back({e.addBuffer(true), arrays.front().type});
  for (const Expr &dim : op->getParentOfType<ProgramOp>().getDims())
    indices.bind(dim, e.addInteger());
}

EmittedKernel emitSequence(StringRef name, Operation *op,
                           const Schedule &schedule, const Target &target) {
  Emitter e(*op->getContext(), target, name);
  SequenceKernel kernel(e, op);
  e.awaitEarlierKernels();
  Launch launch =
      (isa<ExchangeOp>(op) ? emitExchange : emitScatter)(kernel, schedule);
  launch.threads = schedule.column.threads;
  launch.sharedBytes = e.sharedBytes();
  launch.early = target.earlyLaunch;
  return {e.finish(), std::move(launch)};
}

} // namespace kiln
