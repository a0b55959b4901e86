// Products and convolutions that are too narrow to fill a CPU's vectors.
#ifndef KILN_LIB_TRANSFORMS_NARROWPRODUCTS_H
#define KILN_LIB_TRANSFORMS_NARROWPRODUCTS_H

#include "Views.h"
#include "kiln/Analysis/Frame.h"

namespace kiln {

/// If one factor has only a few rows or columns, and the other lies along the
/// depth, makes `dot` a batch of dot products, whose lanes lie along the depth.
bool takeAsVectors(DotGeneralOp dot, const Frame &frame);

/// If `conv` has only a few filters, the same as one product that takes each
/// tap for a filter, and a sum of its shifted planes. Otherwise null.
Value takeTapsAsFilters(ConvOp conv);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_NARROWPRODUCTS_H
