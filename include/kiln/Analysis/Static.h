#ifndef KILN_ANALYSIS_STATIC_H
#define KILN_ANALYSIS_STATIC_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// On an elementwise op that widens a weight: it is not folded, but computed by
/// the product that it feeds.
constexpr llvm::StringLiteral decodesAttribute = "decodes";
/// On an input of a loop's body: no round changes it, so it counts as a weight.
constexpr llvm::StringLiteral invariantAttribute = "invariant";

/// The values that stored data decides at compile time, and that are not much
/// larger than that data: weights, tables of constants, and what follows from
/// them alone.
llvm::DenseSet<Value> findStaticValues(ProgramOp program);

/// Whether `tensor` lies among the weights, where no kernel writes.
bool isStored(Value tensor);

/// The constant whose one value `x` has throughout, if there is one.
ConstantOp findSplat(Value x);

} // namespace kiln

#endif // KILN_ANALYSIS_STATIC_H
