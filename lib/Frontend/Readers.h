// One reader for each format.
#ifndef KILN_LIB_FRONTEND_READERS_H
#define KILN_LIB_FRONTEND_READERS_H

#include "Builder.h"

namespace kiln {

using OwnedProgram = mlir::OwningOpRef<ProgramOp>;

OwnedProgram readText(const SourceFile &file, Builder &builder);
OwnedProgram readJSON(const SourceFile &file, Builder &builder);
OwnedProgram readMLIR(const SourceFile &file, Builder &builder);
OwnedProgram readStableHLO(mlir::Block &functions, Builder &builder);
OwnedProgram readONNX(const SourceFile &file, Builder &builder);

/// Makes the inputs, outputs, weights and contractions of an f32 program
/// `half`.
void narrowFloats(ProgramOp program, DType half);
/// Erases the ops that no output needs, such as the arithmetic on shapes.
void removeUnused(ProgramOp program);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_READERS_H
