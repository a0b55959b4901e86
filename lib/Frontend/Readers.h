// One reader for each format.
#ifndef KILN_LIB_FRONTEND_READERS_H
#define KILN_LIB_FRONTEND_READERS_H

#include "Builder.h"

namespace kiln {

using OwnedProgram = mlir::OwningOpRef<ProgramOp>;

OwnedProgram readText(const SourceFile &file, Builder &builder);
OwnedProgram readJSON(const SourceFile &file, Builder &builder);
OwnedProgram readMLIR(const SourceFile &file, Builder &builder);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_READERS_H
