// A matrix of 16 by 16 sums is two of the instruction's, side by side. Of each,
// a thread has two sums in a row, and two in the row eight below.
#include "Unit.h"

namespace kiln::subgroups {
namespace {

class MmaSync final : public Unit {
public:
  MmaSync(Evaluator &evaluator, DType dtype, Expr lane)
      : evaluator(evaluator), e(evaluator.e), dtype(dtype),
        lane(std::move(lane)) {
    depth = isHalf(dtype) ? 16 : 8;
  }

  Fragment load(const Tile &tile, const Expr &entry, const Expr &k,
                bool isRight) const override {
    if (dtype == DType::F64) {
      Fragment all;
      for (int i = 0; i < depth / 2; ++i) {
        int half = isRight ? i / (depth / 4) : i % 2;
        int deep = isRight ? i % (depth / 4) : i / 2;
        Expr word = tile.offsetOf(entry + half * 8 + floorDiv(lane, 4),
                                  mod(lane, 4) + k + deep * 4);
        all.push_back(evaluator.buffers.load({tile.words.base, Prim::F64},
                                             floorDiv(word, 2), 1));
      }
      return all;
    }
    Index seat = delinearize(lane, {2, 2, 8});
    if (isRight)
      std::swap(seat[0], seat[1]);
    Expr word =
        tile.offsetOf(entry + seat[1] * 8 + (tile.alongDepth ? seat[2] : 0),
                      seat[0] * 8 + k + (tile.alongDepth ? 0 : seat[2]));
    return e.assemblyGiving(
        SmallVector<Prim>(4, Prim::I32),
        format("ldmatrix.sync.aligned.m8n8.x4{0}.shared.b16 {{$0, $1, $2, $3}, "
               "[$4];",
               tile.alongDepth ? "" : ".trans"),
        e.addressOf(tile.words.base, Prim::I32) +
            evaluator.indices.emit(word * 4, Prim::I32));
  }

  Fragment filled(double value) const override {
    return Fragment(8, e.real(registerTypeOf(dtype), value));
  }

  Fragment repeatColumn(const Array &words, const Expr &offset) const override {
    Fragment all;
    for (int64_t pair = 0; pair < 4; ++pair)
      all.append(2, evaluator.buffers.load(
                        {words.base, Prim::F32},
                        offset + floorDiv(lane, 4) + pair % 2 * 8, 1));
    return all;
  }

  Fragment multiplyAdd(const Fragment &left, const Fragment &right,
                       Fragment sums) const override {
    for (size_t half = 0; half < 2; ++half) {
      ArrayRef<Val> b =
          ArrayRef(right).slice(half * right.size() / 2, right.size() / 2);
      auto own = llvm::MutableArrayRef(sums).slice(4 * half, 4);
      if (isHalf(dtype) || e.target().matrixRowsF64 == 16)
        issue(format("m16n8k{0}", depth), left, b, own);
      else
        for (size_t i = 0; i < left.size(); ++i)
          issue("m8n8k4", left[i], b[i / 2], own.slice(i % 2 * 2, 2));
    }
    return sums;
  }

  void store(const Fragment &sums, const Array &words, const Expr &offset,
             int64_t pitch) const override {
    Prim type = sums[0].type();
    for (int pair = 0; pair < 4; ++pair) {
      Expr row = offset + (floorDiv(lane, 4) + pair % 2 * 8) * pitch;
      evaluator.buffers.store({words.base, type},
                              floorDiv(row, bitsOf(type) / 32) + pair / 2 * 8 +
                                  mod(lane, 4) * 2 + laneVariable(2),
                              2, pack(ArrayRef(sums).slice(2 * pair, 2)));
    }
  }

  void synchronize() const override { e.assembly("bar.warp.sync -1;"); }

private:
  void issue(StringRef shape, ArrayRef<Val> left, ArrayRef<Val> right,
             llvm::MutableArrayRef<Val> sums) const {
    size_t next = 0;
    auto list = [&](size_t count) {
      std::string text;
      for (size_t end = next + count; next < end; ++next)
        text += format("{0}${1}", text.empty() ? "" : ", ", next);
      return "{" + text + "}";
    };
    std::string own = list(sums.size()), a = list(left.size()),
                b = list(right.size());
    Vals inputs(left);
    llvm::append_range(inputs, right);
    llvm::copy(e.assembly(format("mma.sync.aligned.{0}.row.col.{1}.{2}.{2}.{1} "
                                 "{3}, {4}, {5}, {3};",
                                 shape, widen(dtype), dtype, own, a, b),
                          inputs, sums),
               sums.begin());
  }

  Evaluator &evaluator;
  Emitter &e;
  DType dtype;
  Expr lane;
};

} // namespace

std::unique_ptr<Unit> makeMmaSync(Evaluator &evaluator, DType dtype,
                                  const Expr &lane) {
  return std::make_unique<MmaSync>(evaluator, dtype, lane);
}

} // namespace kiln::subgroups
