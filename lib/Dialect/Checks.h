// Checks that the shape inference of several ops shares.
#ifndef KILN_LIB_DIALECT_CHECKS_H
#define KILN_LIB_DIALECT_CHECKS_H

#include "kiln/Dialect/Axes.h"
#include "kiln/Dialect/Ops.h"

namespace kiln {

/// "[a, b, c]"
template <typename Range> std::string listOf(const Range &entries) {
  return format("[{0}]", llvm::make_range(entries.begin(), entries.end()));
}

/// The axes are distinct, and each is below `rank`.
LogicalResult checkAxes(StringRef name, ArrayRef<int64_t> axes, int64_t rank,
                        const Complain &complain);
LogicalResult checkLength(StringRef name, size_t length, size_t expected,
                          const Complain &complain);
LogicalResult checkClass(Value value, TypeClass accepts,
                         const Complain &complain);
LogicalResult checkSameDType(Value a, Value b, const Complain &complain);

/// `list` is empty or has `length` entries, none of them below `least`.
LogicalResult checkOptionalList(StringRef name, ArrayRef<int64_t> list,
                                size_t length, int64_t least,
                                const Complain &complain);
/// An entry of such a list.
inline int64_t entryOr(ArrayRef<int64_t> list, size_t position,
                       int64_t otherwise) {
  return list.empty() ? otherwise : list[position];
}

} // namespace kiln

#endif // KILN_LIB_DIALECT_CHECKS_H
