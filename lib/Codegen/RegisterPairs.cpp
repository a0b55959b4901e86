#include "RegisterPairs.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace LLVM = mlir::LLVM;

namespace kiln {

/// The bits of 2^-55.
constexpr int64_t leastSafe = (127 - 55) << 23;
/// AMX's tiles have 16 rows of 64 bytes. Four hold sums, and two each factor.
constexpr int tileRows = 16, firstLeft = 4, firstRight = 6;

static void call(Emitter &e, const llvm::Twine &name, ArrayRef<int> tiles,
                 ArrayRef<Val> operands = {}) {
  SmallVector<mlir::Value> all;
  for (int tile : tiles)
    all.push_back(e.integer(Prim::I8, tile).value());
  for (const Val &operand : operands)
    all.push_back(operand.value());
  LLVM::CallIntrinsicOp::create(e.builder(), e.location(),
                                e.builder().getStringAttr("llvm.x86." + name),
                                all);
}

static Val addPairs(Val sum, Val a, Val b) {
  Emitter &e = sum.emitter();
  bool isReal = isFloat(sum.type());
  SmallVector<mlir::Value> operands(isReal, sum.value());
  for (const Val &pairs : {a, b})
    operands.push_back(LLVM::BitcastOp::create(
        e.builder(), e.location(),
        e.typeOf(isReal ? Prim::BF16 : Prim::I16, 2 * sum.lanes()),
        splat(pairs, sum.lanes()).value()));
  StringRef name = isReal              ? "avx512bf16.dpbf16ps.512"
                   : sum.lanes() == 16 ? "avx512.pmaddw.d.512"
                   : sum.lanes() == 8  ? "avx2.pmadd.wd"
                                       : "sse2.pmadd.wd";
  Val result(e, LLVM::CallIntrinsicOp::create(
                    e.builder(), e.location(), sum.value().getType(),
                    e.builder().getStringAttr("llvm.x86." + name), operands)
                    .getResult(0));
  return isReal ? result : sum + result;
}

Pairs::Pairs(Evaluator &evaluator, const Tiling &tiling, Pairing pairing)
    : e(evaluator.e), indices(evaluator.indices), buffers(evaluator.buffers),
      tiling(tiling), usesTiles(pairing == Pairing::Tiles),
      type(pairing == Pairing::Integers ? Prim::I32 : Prim::F32),
      lane(laneVariable(tiling.lanes)),
      rowPitch(static_cast<int64_t>(llvm::alignTo(tiling.blockDepth, 64)) + 32),
      rows(buffers.allocate(Prim::I16, tiling.blockRows * rowPitch)),
      panel(
          buffers.allocate(Prim::I32, tiling.blockDepth / 2 * tiling.columns)),
      areTiny(buffers.allocate(Prim::I32, 2)) {
  if (!usesTiles)
    return;
  sums = buffers.allocate(Prim::F32, amxSide * amxSide);
  // The palette, then each tile's width in bytes and its rows.
  Array layout = buffers.allocate(Prim::I64, 8);
  for (auto [place, word] : llvm::enumerate(
           std::array<int64_t, 8>{1, 0, 0x40004000400040, 0x40004000400040, 0,
                                  0, 0x1010101010101010, 0}))
    buffers.store(layout, static_cast<int64_t>(place), 1,
                  e.integer(Prim::I64, word));
  call(e, "ldtilecfg", {}, layout.base);
}

void Pairs::leave() {
  if (usesTiles)
    call(e, "tilerelease", {});
}

Val Pairs::narrow(int factor, Val value) {
  if (!isFloat(type))
    return value & 0xffff;
  e.ifThen(unlikely(any(lessUnsigned(toBits(abs(value)) - 1, leastSafe - 1))),
           [&] { buffers.store(areTiny, factor, 1, e.integer(Prim::I32, 1)); });
  return shiftRightUnsigned(toBits(value), 16);
}

void Pairs::stageRow(const Expr &row, const Expr &step, Val value) {
  buffers.store(rows, row * rowPitch + step, tiling.lanes,
                convert(narrow(0, value), Prim::I16));
}

void Pairs::stagePanel(const Expr &step, const Expr &column, Val even,
                       Val odd) {
  Val low = narrow(1, even), high = narrow(1, odd);
  buffers.store(panel, floorDiv(step, 2) * tiling.columns + column,
                tiling.lanes, low | high << 16);
}

Vals Pairs::inVectors(const Expr &tile, const Expr &depth, bool plainly) {
  int vectors = tiling.columns / tiling.lanes, unroll = plainly ? 1 : 2;
  auto addStep = [&](const Expr &pair, Vals &totals) {
    Vals right;
    for (int64_t column = 0; column < tiling.columns; column += tiling.lanes)
      right.push_back(buffers.load(panel, pair * tiling.columns + column + lane,
                                   tiling.lanes));
    auto left = [&](int row) {
      return buffers.load({rows.base, Prim::I32},
                          (tile * tiling.rows + row) * (rowPitch / 2) + pair,
                          1);
    };
    for (int row = 0; row < tiling.rows && !plainly; ++row) {
      Val own = left(row);
      for (int vector = 0; vector < vectors; ++vector) {
        Val &sum = totals[row * vectors + vector];
        sum = addPairs(sum, own, right[vector]);
      }
    }
    for (int half = 0; half < 2 && plainly; ++half) {
      auto widened = [&](Val x) {
        return bitcast(half ? x & -65536 : x << 16, Prim::F32);
      };
      addOuterProduct(totals, llvm::map_to_vector(right, widened),
                      [&](int row) { return widened(left(row)); });
    }
  };
  return indices.loop(
      ceilDiv(depth, 2 * unroll),
      Vals(size_t(tiling.rows) * vectors, splat(e.zero(type), tiling.lanes)),
      [&](const Expr &round, ArrayRef<Val> carried) {
        Vals totals(carried);
        for (int step = 0; step < unroll; ++step)
          addStep(round * unroll + step, totals);
        return totals;
      });
}

Val Pairs::pointTo(const Array &array, const Expr &offset) {
  return {e, LLVM::GEPOp::create(e.builder(), e.location(),
                                 array.base.value().getType(),
                                 e.typeOf(array.type), array.base.value(),
                                 indices.emit(offset, Prim::I64).value())};
}

/// The first of every few tiles computes the sums of them all.
Vals Pairs::inTiles(const Expr &tile, const Expr &depth) {
  Expr first = tile * tiling.rows, within = mod(first, amxSide);
  auto move = [&](StringRef name, int number, const Array &array,
                  const Expr &offset, int64_t pitch) {
    call(e, name, number,
         {pointTo(array, offset),
          e.integer(Prim::I64, pitch * bitsOf(array.type) / 8)});
  };
  e.ifThen(indices.emit(within) == 0, [&] {
    for (int sum = 0; sum < 4; ++sum)
      call(e, "tilezero", sum);
    indices.forEach(ceilDiv(depth, depthUnit()), [&](const Expr &round) {
      for (int sum = 0; sum < 4; ++sum) {
        int down = sum / 2, across = sum % 2;
        // Rows pass through, and leave the nearest cache to the panel.
        if (across == 0)
          move("tileloaddt164", firstLeft + down, rows,
               (first + down * tileRows) * rowPitch + round * depthUnit(),
               rowPitch);
        if (down == 0)
          move("tileloadd64", firstRight + across, panel,
               round * tileRows * amxSide + across * tiling.lanes, amxSide);
        call(e, "tdpbf16ps", {sum, firstLeft + down, firstRight + across});
      }
    });
    for (int sum = 0; sum < 4; ++sum)
      move("tilestored64", sum, sums,
           sum / 2 * tileRows * amxSide + sum % 2 * tiling.lanes, amxSide);
  });
  Vals totals;
  for (int64_t place = 0; place < tiling.rows * amxSide; place += tiling.lanes)
    totals.push_back(
        buffers.load(sums, within * amxSide + place + lane, tiling.lanes));
  return totals;
}

Vals Pairs::multiply(const Expr &tile, const Expr &depth) {
  if (!isFloat(type))
    return inVectors(tile, depth, false);
  Val inRows = buffers.load(areTiny, 0, 1),
      inPanel = buffers.load(areTiny, 1, 1);
  return e.ifElse(
      unlikely((inRows | inPanel) != 0),
      [&] { return inVectors(tile, depth, true); },
      [&] {
        return usesTiles ? inTiles(tile, depth) : inVectors(tile, depth, false);
      });
}

} // namespace kiln
