#ifndef KILN_LIB_CODEGEN_PERMUTE_H
#define KILN_LIB_CODEGEN_PERMUTE_H

#include "kiln/Codegen/Val.h"

namespace kiln {

/// One vector for each of `picks`, whose entries number the lanes of `sources`
/// laid end to end. A transposition of n vectors takes n log n shuffles.
Vals permute(ArrayRef<Val> sources, ArrayRef<SmallVector<int64_t>> picks);

} // namespace kiln

#endif // KILN_LIB_CODEGEN_PERMUTE_H
