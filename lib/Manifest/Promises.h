// The part of a kernel's entry that the error analysis fills in.
#ifndef KILN_LIB_MANIFEST_PROMISES_H
#define KILN_LIB_MANIFEST_PROMISES_H

#include "kiln/Manifest/Manifest.h"

namespace kiln {

/// Its name and its place in the program.
Json describeOp(Operation *op);

/// `kernel` lists its inputs and outputs already.
void addPromise(Json &kernel, BlueprintOp blueprint, const Target &target,
                const Promise &promise);

} // namespace kiln

#endif // KILN_LIB_MANIFEST_PROMISES_H
