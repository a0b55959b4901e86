// Elementwise ops on given tensors, compiled together as one kernel.
#ifndef KILN_TEST_UNIT_OPBATCH_H
#define KILN_TEST_UNIT_OPBATCH_H

#include "Devices.h"
#include "kiln/Dialect/Ops.h"

namespace kiln {

/// Wide enough for every real type.
using Numbers = std::vector<long double>;
/// Repeats `values` up to a multiple of `elementsPerGroup`.
Tensor tensorOf(DType dtype, Numbers values);
Tensor scalarOf(DType dtype, long double value);
/// A scalar is repeated to `count` elements.
Numbers numbersOf(const Tensor &tensor, int64_t count);

class OpBatch {
public:
  struct Use {
    ElementwiseOp op;
    SmallVector<Tensor, 3> operands;
    bool exact;

    /// The op with its operands' values at `position`.
    std::string describe(int64_t position) const;
  };

  /// For operands of `size` elements; the kernel has scalars as constants.
  explicit OpBatch(int64_t size);
  void add(StringRef name, ArrayRef<Tensor> operands, bool exact = true,
           ArrayRef<mlir::NamedAttribute> attributes = {});
  ArrayRef<Use> uses() const { return list; }

  /// A result for each use.
  SmallVector<Tensor> interpret() const;
  SmallVector<Tensor> run(const Device &device) const;
  void emit(Emitter &e, int lanes, int threads) const;

private:
  Value inputFor(const Tensor &tensor);

  int64_t size;
  mlir::OwningOpRef<ProgramOp> program;
  OpBuilder builder;
  llvm::MapVector<Operation *, Tensor> inputs;
  SmallVector<Use, 0> list;
};

} // namespace kiln

#endif // KILN_TEST_UNIT_OPBATCH_H
