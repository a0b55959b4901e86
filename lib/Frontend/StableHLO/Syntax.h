// Enough of a dialect for MLIR's parser to read StableHLO and CHLO. Their ops
// stay unregistered, and their attributes become built-in ones: a structure is
// a dictionary, and a word is a string.
#ifndef KILN_LIB_FRONTEND_STABLEHLO_SYNTAX_H
#define KILN_LIB_FRONTEND_STABLEHLO_SYNTAX_H

#include "mlir/IR/MLIRContext.h"

namespace kiln {

/// Also loads the func dialect.
void loadStableHLOSyntax(mlir::MLIRContext &context);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_STABLEHLO_SYNTAX_H
