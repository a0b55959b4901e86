// The kernels that hold one op of a sequence, and so need no frame.
#ifndef KILN_LIB_CODEGEN_SEQUENCES_H
#define KILN_LIB_CODEGEN_SEQUENCES_H

#include "Buffers.h"
#include "kiln/Codegen/Kernel.h"

namespace kiln {

struct SequenceKernel {
  /// Adds the kernel's arguments.
  SequenceKernel(Emitter &e, Operation *op);

  Emitter &e;
  Operation *op;
  Indices indices;
  Buffers buffers;
  /// The operands, then the result.
  SmallVector<Array> arrays;
};

Launch emitExchange(SequenceKernel &kernel, const Schedule &schedule);
Launch emitScatter(SequenceKernel &kernel, const Schedule &schedule);

EmittedKernel emitSequence(StringRef name, Operation *op,
                           const Schedule &schedule, const Target &target);

} // namespace kiln

#endif // KILN_LIB_CODEGEN_SEQUENCES_H
