// The arithmetic of a reduction, whichever skeleton carries it out.
#ifndef KILN_LIB_CODEGEN_COMBINE_H
#define KILN_LIB_CODEGEN_COMBINE_H

#include "kiln/Analysis/ElementGraph.h"
#include "kiln/Codegen/Elements.h"

namespace kiln {

/// The value of `dtype` that is stored as `bits`.
Val constantOf(Emitter &e, DType dtype, uint64_t bits);

/// A running result is a value, and for argmax and argmin its position too. An
/// empty one has met no term yet.
class Reducer {
public:
  explicit Reducer(const Node &node);
  /// What is accumulated.
  DType dtype() const { return type; }
  bool findsPosition() const { return node.combiner >= Combiner::ArgMax; }

  Vals identity(Emitter &e, int lanes) const;
  /// An operand's value as the type that is accumulated.
  Val widenOperand(Val value) const;
  /// `a` * `b` + `sum`, for widened operands.
  static Val multiplyAdd(Val a, Val b, Val sum);
  /// Takes in the term of these operands. `position` gives its number, which
  /// must exceed those of all terms before it.
  Vals add(ArrayRef<Val> running, ArrayRef<Val> operands,
           function_ref<Val(Prim)> position) const;
  /// The order of the two makes no difference.
  Vals merge(ArrayRef<Val> a, ArrayRef<Val> b) const;
  Vals mergeLanes(Vals running) const;
  /// The node's value.
  Val finish(ArrayRef<Val> running) const;

private:
  Prim positionType() const {
    return node.extent.max() < INT32_MAX ? Prim::I32 : Prim::I64;
  }
  /// Whether `a` is chosen before `b`.
  Val beats(Val a, Val b) const;

  const Node &node;
  DType type;
};

/// `a` where `mask` is true, else `b`.
Vals selectEach(Val mask, ArrayRef<Val> a, ArrayRef<Val> b);

/// Lists of values laid end to end, as a loop carries them, and the way back to
/// lists as long as those of `like`.
Vals flatten(ArrayRef<Vals> lists);
SmallVector<Vals> unflatten(ArrayRef<Val> all, SmallVector<Vals> like);

} // namespace kiln

#endif // KILN_LIB_CODEGEN_COMBINE_H
