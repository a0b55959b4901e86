#include "Checks.h"

namespace kiln {

LogicalResult Complain::accept(Inferred type,
                               llvm::SmallVectorImpl<mlir::Type> &types) const {
  if (failed(type))
    return failure();
  if (auto fault = findShapeFault(type->getShape()))
    return (*this)("the result would be {0}, but {1}", type->str(), *fault);
  types.push_back(*type);
  return success();
}

LogicalResult checkAxes(StringRef name, ArrayRef<int64_t> axes, int64_t rank,
                        const Complain &complain) {
  for (auto [position, axis] : llvm::enumerate(axes)) {
    if (axis < 0 || axis >= rank)
      return complain("{0} names axis {1}, but the rank is {2}", name, axis,
                      rank);
    if (llvm::is_contained(axes.take_front(position), axis))
      return complain("{0} names axis {1} twice", name, axis);
  }
  return success();
}

LogicalResult checkLength(StringRef name, size_t length, size_t expected,
                          const Complain &complain) {
  if (length == expected)
    return success();
  return complain("expected {0} {1} in {2}, got {3}", expected,
                  expected == 1 ? "entry" : "entries", name, length);
}

LogicalResult checkClass(Value value, TypeClass accepts,
                         const Complain &complain) {
  if (belongsTo(dtypeOf(value), accepts))
    return success();
  SmallVector<DType> accepted;
  llvm::copy_if(allDTypes(), std::back_inserter(accepted),
                [&](DType type) { return belongsTo(type, accepts); });
  return complain("expected one of the types {0}, got {1}", listOf(accepted),
                  typeOf(value).str());
}

LogicalResult checkSameDType(Value a, Value b, const Complain &complain) {
  if (dtypeOf(a) == dtypeOf(b))
    return success();
  return complain("the types {0} and {1} differ; use convert(x, to={2})",
                  typeOf(a).str(), typeOf(b).str(), dtypeOf(a));
}

LogicalResult checkOptionalList(StringRef name, ArrayRef<int64_t> list,
                                size_t length, int64_t least,
                                const Complain &complain) {
  if (!list.empty() && failed(checkLength(name, list.size(), length, complain)))
    return failure();
  for (int64_t entry : list)
    if (entry < least || entry > maxElements)
      return complain("expected each entry of {0} to be in {1}..{2}, got {3}",
                      name, least, maxElements, entry);
  return success();
}

} // namespace kiln
