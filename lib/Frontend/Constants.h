// Between numbers, or nested lists of them, and tensors.
#ifndef KILN_LIB_FRONTEND_CONSTANTS_H
#define KILN_LIB_FRONTEND_CONSTANTS_H

#include "Builder.h"

namespace kiln {

/// The element type of the first tensor among `values`, or inside them.
std::optional<DType> findTensorType(ArrayRef<Datum> values);
/// That type; with no tensor, the first of bool, i64, f32 and c64 that suits
/// all the numbers.
DType commonType(ArrayRef<Datum> values);

/// A tensor stays as it is. Numbers become `dtype`, by default their
/// `commonType`; an integer type must hold them exactly.
Value toTensor(Builder &builder, const Datum &value, StringRef what,
               std::optional<DType> dtype = std::nullopt);

void defineConstant(Builder &builder, const Signature &signature);
/// The arguments for which that function gives `op` back, bit for bit.
std::vector<Argument> spellConstant(ConstantOp op);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_CONSTANTS_H
