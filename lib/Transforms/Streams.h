// Which ops run as one Stream. Splitting, layouts and fusion each ask.
#ifndef KILN_LIB_TRANSFORMS_STREAMS_H
#define KILN_LIB_TRANSFORMS_STREAMS_H

#include "kiln/Dialect/Ops.h"
#include "kiln/Support/Target.h"

namespace kiln {

struct Streams {
  /// For each, its first product and what follows from that up to its last
  /// anchor, in program order.
  std::vector<SmallVector<Operation *>> lists;
  llvm::DenseMap<Operation *, size_t> numbers;
  /// The numbers of those that take their factors as they lie.
  std::set<size_t> plain;

  bool contains(Operation *op) const { return numbers.contains(op); }
  bool isPlain(Operation *op) const {
    return contains(op) && plain.contains(numbers.at(op));
  }
  /// Whether `value` is computed in the Stream that has `op`.
  bool computes(Operation *op, Value value) const {
    auto own = numbers.find(op), other = numbers.find(value.getDefiningOp());
    return own != numbers.end() && other != numbers.end() &&
           own->second == other->second;
  }
};

Streams findStreams(ProgramOp program, const Target &target);

} // namespace kiln

#endif // KILN_LIB_TRANSFORMS_STREAMS_H
