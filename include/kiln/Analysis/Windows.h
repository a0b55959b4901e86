// The windows of convolutions and pools.
#ifndef KILN_ANALYSIS_WINDOWS_H
#define KILN_ANALYSIS_WINDOWS_H

#include "kiln/Dialect/Ops.h"
#include "kiln/Dialect/Slide.h"

namespace kiln {

/// Whether `op` is a pool, or a convolution with a few filters in each group,
/// whose windows are small and overlap. A Map computes it, several neighbours
/// at a time, so that they share their loads.
bool isStencil(Operation *op);

/// The rewrite that a kiln.conv is marked with if it runs by Winograd's method;
/// see lib/Codegen/RegisterWinograd.cpp.
constexpr llvm::StringLiteral fastConvolution = "fast_convolution";
inline bool isFastConvolution(Operation *op) {
  auto name = op->getAttrOfType<mlir::StringAttr>("rewrite");
  return name && name == fastConvolution;
}

/// On a kiln.dot_general: it stands for a convolution, and its first operand is
/// a view of the windows.
constexpr llvm::StringLiteral convolvesAttribute = "convolves";

} // namespace kiln

#endif // KILN_ANALYSIS_WINDOWS_H
