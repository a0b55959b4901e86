// A fragment is a single value here, of one of Machine.td's matrix types.
#include "Unit.h"
#include "kiln/Codegen/Machine.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace kiln::subgroups {
namespace {

class Cooperative final : public Unit {
public:
  Cooperative(Evaluator &evaluator, DType dtype)
      : indices(evaluator.indices), e(evaluator.e),
        factorType(dtype == DType::F16 ? Prim::F16 : Prim::BF16) {
    rows = e.target().cooperative.rows;
    columns = e.target().cooperative.columns;
    depth = e.target().cooperative.depth;
  }

  Fragment load(const Tile &tile, const Expr &entry, const Expr &k,
                bool isRight) const override {
    return emit<machine::MatrixLoadOp>(
        isRight ? typeOf(depth, columns, factorType, 1)
                : typeOf(rows, depth, factorType, 0),
        tile.words.base.value(),
        indices.emit(tile.offsetOf(entry, k), Prim::I32).value(),
        tile.pitchInWords(), isRight == tile.alongDepth);
  }

  Fragment filled(double value) const override {
    return emit<mlir::arith::ConstantOp>(mlir::DenseElementsAttr::get(
        typeOf(rows, columns, Prim::F32, 2), static_cast<float>(value)));
  }

  Fragment repeatColumn(const Array &words, const Expr &offset) const override {
    return emit<machine::MatrixLoadOp>(
        typeOf(rows, columns, Prim::F32, 2), words.base.value(),
        indices.emit(offset, Prim::I32).value(), int64_t{0}, true);
  }

  Fragment multiplyAdd(const Fragment &left, const Fragment &right,
                       Fragment sums) const override {
    return emit<machine::MatrixMultiplyAddOp>(sums[0].value().getType(),
                                              left[0].value(), right[0].value(),
                                              sums[0].value());
  }

  void store(const Fragment &sums, const Array &words, const Expr &offset,
             int64_t pitch) const override {
    machine::MatrixStoreOp::create(
        e.builder(), e.location(), sums[0].value(), words.base.value(),
        indices.emit(offset, Prim::I32).value(), pitch, false);
  }

  void synchronize() const override {
    machine::SubgroupBarrierOp::create(e.builder(), e.location());
  }

private:
  mlir::RankedTensorType typeOf(int64_t height, int64_t width, Prim element,
                                int role) const {
    return mlir::RankedTensorType::get({height, width}, e.typeOf(element),
                                       e.builder().getI32IntegerAttr(role));
  }

  template <typename Op> Fragment emit(auto... arguments) const {
    return {Val(e, Op::create(e.builder(), e.location(), arguments...))};
  }

  Indices &indices;
  Emitter &e;
  Prim factorType;
};

} // namespace

std::unique_ptr<Unit> makeCooperative(Evaluator &evaluator, DType dtype) {
  return std::make_unique<Cooperative>(evaluator, dtype);
}

} // namespace kiln::subgroups
