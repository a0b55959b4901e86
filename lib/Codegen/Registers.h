// What a CPU's engines for a Contract share.
#ifndef KILN_LIB_CODEGEN_REGISTERS_H
#define KILN_LIB_CODEGEN_REGISTERS_H

#include "Skeletons.h"

namespace kiln {

/// A thread mostly takes workgroups in order, and its scratch memory outlives
/// each. So small workgroups can share what one of them has staged.
class KeptBlock {
public:
  /// Takes the first word of scratch memory, which is zero as a launch starts.
  explicit KeptBlock(Evaluator &evaluator)
      : evaluator(evaluator), held(evaluator.buffers.allocate(Prim::I64, 1)) {}

  /// Calls `stage` unless block `number` is the one that was staged last.
  void ensure(const Expr &number, function_ref<void()> stage) const {
    Val wanted = evaluator.indices.emit(number + 1, Prim::I64);
    evaluator.e.ifThen(evaluator.buffers.load(held, 0, 1) != wanted, [&] {
      stage();
      evaluator.buffers.store(held, 0, 1, wanted);
    });
  }

private:
  Evaluator &evaluator;
  Array held;
};

/// Adds `left(row)` times each of `right` to each row of `sums`.
inline void addOuterProduct(Vals &sums, ArrayRef<Val> right,
                            function_ref<Val(int row)> left) {
  for (size_t row = 0; row < sums.size() / right.size(); ++row) {
    Val factor = left(static_cast<int>(row));
    for (auto [vector, other] : llvm::enumerate(right)) {
      Val &sum = sums[row * right.size() + vector];
      sum = Reducer::multiplyAdd(factor, other, sum);
    }
  }
}

/// The engine of a fast convolution, whose frame has the pixels as its rows.
Launch emitWinograd(Evaluator &evaluator, const Tiling &tiling);

} // namespace kiln

#endif // KILN_LIB_CODEGEN_REGISTERS_H
