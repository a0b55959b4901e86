#ifndef KILN_LIB_DRIVER_DIAGNOSTICS_H
#define KILN_LIB_DRIVER_DIAGNOSTICS_H

#include "kiln/Support/LLVM.h"
#include "llvm/Support/SourceMgr.h"

namespace kiln {

/// Adapts how errors are printed to binary models and to generated text.
void adaptDiagnostics(llvm::SourceMgr &sources, MLIRContext &context);

} // namespace kiln

#endif // KILN_LIB_DRIVER_DIAGNOSTICS_H
