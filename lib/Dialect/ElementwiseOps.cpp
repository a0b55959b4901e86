#include "Checks.h"

namespace kiln {

/// The operands have one shape and, apart from a leading `pred`, one type.
static Inferred inferElementwise(mlir::ValueRange operands,
                                 const Signature &signature, TypeClass accepts,
                                 const Complain &complain,
                                 function_ref<FailureOr<DType>(DType)> result) {
  for (Value operand : operands)
    if (shapeOf(operand) != shapeOf(operands.front()))
      return complain("the shapes of {0} and {1} differ",
                      typeOf(operands.front()).str(), typeOf(operand).str());
  if (signature.operands.front() == "pred") {
    if (failed(checkClass(operands.front(), Boolean, complain)))
      return failure();
    operands = operands.drop_front();
  }
  for (Value operand : operands)
    if (failed(checkSameDType(operands.front(), operand, complain)) ||
        failed(checkClass(operand, accepts, complain)))
      return failure();
  FailureOr<DType> dtype = result(dtypeOf(operands.front()));
  if (failed(dtype))
    return failure();
  return typeOf(operands.front()).with(*dtype);
}

static FailureOr<DType> inferBitcast(DType from, DType to,
                                     const Complain &complain) {
  if (bytesOf(from) != bytesOf(to) || !belongsTo(to, Real))
    return complain("expected an integer or float type as wide as {0}, got {1}",
                    from, to);
  return to;
}

static FailureOr<DType> inferComplex(DType parts, const Complain &complain) {
  if (isHalf(parts))
    return complain("expected f32 or f64 parts, got {0}", parts);
  return parts == DType::F32 ? DType::C64 : DType::C128;
}

static FailureOr<DType> inferCompare(DType operands, StringRef direction,
                                     const Complain &complain) {
  if (belongsTo(operands, Complex) && direction != "eq" && direction != "ne")
    return complain("complex numbers have no order, so only eq and ne apply");
  return DType::Bool;
}

} // namespace kiln

#define GET_OP_CLASSES
#include "kiln/Dialect/ElementwiseOps.cpp.inc"

void kiln::KilnDialect::addElementwiseOps() {
  addOperations<
#define GET_OP_LIST
#include "kiln/Dialect/ElementwiseOps.cpp.inc"
      >();
}
