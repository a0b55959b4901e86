#include "Units.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace kiln::hopper {

Val allocate(Emitter &e, int64_t bytes) {
  return e.addressOf(
      e.allocateShared(Prim::I8, bytes, bytes >= 1024 ? 1024 : 8), Prim::I32);
}

Copier::Copier(Evaluator &evaluator, Launch &launch, int buffer, DType dtype,
               Grid grid, int64_t boxRows)
    : evaluator(evaluator), grid(std::move(grid)), cluster(launch.cluster) {
  int bytes = bytesOf(dtype);
  TensorMap description{buffer, this->grid.origin * bytes, bytes, rowBytes};
  for (const Grid::Level &level : this->grid.levels) {
    if (!description.extents.empty())
      description.strideBytes.push_back(level.stride * bytes);
    description.extents.push_back(max(level.extent, 1));
  }
  description.box = {rowBytes / bytes, boxRows};
  description.box.resize(description.extents.size(), 1);
  for (const Grid::Slide &slide : this->grid.slides)
    description.slides.push_back({slide.low, slide.high, slide.step});

  Emitter &e = evaluator.e;
  mlir::OpBuilder &b = e.builder();
  mlir::Type encoded = mlir::LLVM::LLVMArrayType::get(b.getI8Type(), 128);
  map = e.addressOf(
      e.insertArgument(launch.tensorMaps.size(),
                       mlir::LLVM::LLVMPointerType::get(b.getContext()),
                       {{"llvm.byval", mlir::TypeAttr::get(encoded)},
                        {"llvm.align", b.getI64IntegerAttr(64)}}),
      Prim::I64);
  launch.tensorMaps.push_back(description);
  e.ifThen(e.threadId() == 0,
           [&] { e.assembly("prefetch.tensormap [$0];", map); });
}

std::string Copier::addBox(const Point &corner, Vals &operands) const {
  std::string text = format("[${0}, {{", operands.size());
  operands.push_back(map);
  for (llvm::ListSeparator comma; const Grid::Level &level : grid.levels) {
    text += format("{0}${1}", StringRef(comma), operands.size());
    operands.push_back(evaluator.indices.emit(
        evaluator.resolve(level.coordinate, corner), Prim::I32));
  }
  return text + "}]";
}

void Copier::load(const Point &corner, Val tile, Val barrier,
                  bool everyone) const {
  Vals operands{tile, barrier,
                evaluator.e.integer(Prim::I16, (1 << cluster) - 1)};
  std::string box = addBox(corner, operands);
  SmallVector<std::string> taps;
  for (const Grid::Slide &slide : grid.slides) {
    taps.push_back(format("${0}", operands.size()));
    operands.push_back(convert(
        evaluator.indices.emit(evaluator.resolve(slide.tap, corner), Prim::I32),
        Prim::I16));
  }
  bool slides = !taps.empty();
  evaluator.e.assembly(
      format("cp.async.bulk.tensor.{0}d.shared::cluster.global{1}.mbarrier::"
             "complete_tx::bytes{2} [$0], {3}, [$1]{4}{5};",
             grid.levels.size(), slides ? ".im2col" : "",
             everyone ? ".multicast::cluster" : "", box,
             slides ? ", {" + llvm::join(taps, ", ") + "}" : "",
             everyone ? ", $2" : ""),
      operands);
}

void Copier::prefetch(const Point &corner) const {
  if (!grid.slides.empty())
    return;
  Vals operands;
  std::string box = addBox(corner, operands);
  evaluator.e.assembly(
      format("cp.async.bulk.prefetch.tensor.{0}d.L2.global {1};",
             grid.levels.size(), box),
      operands);
}

void Copier::store(const Point &corner, Val tile) const {
  Vals operands{tile};
  std::string box = addBox(corner, operands);
  evaluator.e.assembly(format("cp.async.bulk.tensor.{0}d.global.shared::cta."
                              "bulk_group {1}, [$0];\n\t"
                              "cp.async.bulk.commit_group;",
                              grid.levels.size(), box),
                       operands);
}

Ring::Ring(Evaluator &evaluator, int slots, int64_t slotBytes, int consumers,
           int cluster)
    : e(evaluator.e), indices(evaluator.indices), slots(slots),
      cluster(cluster), slotBytes(slotBytes),
      memory(allocate(e, slots * slotBytes)),
      barriers(allocate(e, int64_t{16} * slots)) {
  e.ifThen(e.threadId() == 0, [&] {
    for (int slot = 0; slot < slots; ++slot)
      for (bool full : {true, false})
        e.assembly(format("mbarrier.init.shared::cta.b64 [$0], {0};",
                          full ? 1 : consumers * cluster),
                   barrierOf(slot, full));
    e.assembly("fence.mbarrier_init.release.cluster;\n\tfence.proxy.async."
               "shared::cta;");
  });
}

Val Ring::slot(const Expr &use) const {
  return memory + indices.emit(mod(use, slots) * slotBytes, Prim::I32);
}

Val Ring::barrierOf(const Expr &use, bool full) const {
  return barriers +
         indices.emit(mod(use, slots) * 16 + (full ? 0 : 8), Prim::I32);
}

void Ring::await(const Expr &use, bool full) const {
  // A new barrier counts as having just finished an odd phase.
  Val parity = indices.emit(mod(floorDiv(use, slots) + !full, 2), Prim::I32);
  e.assembly("{\n\t.reg .pred "
             "ready;\nWAIT:\n\tmbarrier.try_wait.parity.shared::cta.b64 ready, "
             "[$0], $1;\n\t"
             "@!ready bra WAIT;\n\t}",
             {barrierOf(use, full), parity});
}

Val Ring::beginFilling(const Expr &use) const {
  await(use, false);
  Val barrier = barrierOf(use, true);
  e.assembly(format("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {0};",
                    slotBytes),
             barrier);
  return barrier;
}

void Ring::awaitFull(const Expr &use) const { await(use, true); }

void Ring::release(const Expr &use, Val thread) const {
  StringRef arrive =
      cluster == 1 ? "mbarrier.arrive.shared::cta.b64 _, [$0];"
                   : "mapa.shared::cluster.u32 far, $0, $1;\n\t"
                     "@chosen mbarrier.arrive.shared::cluster.b64 _, [far];";
  e.assembly(format("{{\n\t.reg .pred chosen;\n\t.reg .b32 far;\n\tsetp.lt.u32 "
                    "chosen, $1, {0};\n\t@chosen {1}\n\t}",
                    cluster, arrive),
             {barrierOf(use, false), thread});
}

void synchronize(Emitter &e, int cluster) {
  if (cluster == 1)
    return e.barrier();
  e.assembly("barrier.cluster.arrive;\n\tbarrier.cluster.wait;");
}

Slices sliceTile(Val tile, bool rowsRunAlongDepth, int64_t chunkBytes,
                 int64_t count) {
  constexpr int64_t groupBytes = 8 * rowBytes, swizzle = int64_t{1} << 62;
  int64_t leading = rowsRunAlongDepth ? 16 : 64 * rowBytes;
  Slices slices;
  for (int64_t slice = 0; slice < count; ++slice) {
    int64_t advance = slice / 4 * chunkBytes +
                      slice % 4 * (rowsRunAlongDepth ? 32 : 2 * groupBytes);
    Val low = ((tile & 0x3ffff) >> 4) + (advance / 16 + (leading / 16 << 16));
    slices.push_back(
        {{convertUnsigned(low, Prim::I64) | (swizzle | groupBytes / 16 << 32)},
         !rowsRunAlongDepth});
  }
  return slices;
}

Slices sliceRegisters(ArrayRef<Val> pairs, DType dtype) {
  Slices slices(pairs.size() / 4);
  for (auto [number, pair] : llvm::enumerate(pairs)) {
    Emitter &e = pair.emitter();
    slices[number / 4].operands.emplace_back(
        e, mlir::LLVM::BitcastOp::create(
               e.builder(), e.location(), e.typeOf(Prim::I32),
               splat(toStorage(pair, dtype), 2).value()));
  }
  return slices;
}

static std::string listOperands(size_t first, size_t count) {
  return llvm::join(llvm::map_range(llvm::seq(first, first + count),
                                    [](size_t n) { return format("${0}", n); }),
                    ", ");
}

Vals startProduct(DType dtype, ArrayRef<Slice> a, ArrayRef<Slice> b,
                  int64_t columns, ArrayRef<Val> sums) {
  size_t count = columns / 2;
  std::string text = "wgmma.fence.sync.aligned;\n\t";
  Vals inputs;
  for (auto [left, right] : llvm::zip_equal(a, b)) {
    size_t first = count + inputs.size(), size = left.operands.size();
    std::string own = listOperands(first, size);
    text += format("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} "
                   "{{{2}}, {3}, ${4}, {5}, 1, 1, {6}{7};\n\t",
                   columns, dtype, listOperands(0, count),
                   size > 1 ? "{" + own + "}" : own, first + size,
                   int{!sums.empty() || !inputs.empty()},
                   size > 1 ? "" : format("{0}, ", int{left.transposed}),
                   int{right.transposed});
    inputs.append(left.operands);
    inputs.append(right.operands);
  }
  text += "wgmma.commit_group.sync.aligned;";
  Emitter &e = inputs[0].emitter();
  return sums.empty() ? e.assemblyGiving(SmallVector<Prim>(count, Prim::F32),
                                         text, inputs)
                      : e.assembly(text, inputs, sums);
}

Vals awaitProducts(ArrayRef<Val> sums, int pending) {
  return sums[0].emitter().assembly(
      format("wgmma.wait_group.sync.aligned {0};", pending), {}, sums);
}

std::pair<Expr, Expr> locate(const Expr &thread, const Expr &entry) {
  Index seat = delinearize(thread, {4, 8, 4});
  return {seat[0] * 16 + seat[1] + mod(floorDiv(entry, 2), 2) * 8,
          seat[2] * 2 + floorDiv(entry, 4) * 8 + mod(entry, 2)};
}

Vals pairUp(ArrayRef<Val> sums) {
  Vals pairs;
  for (; !sums.empty(); sums = sums.drop_front(2))
    pairs.push_back(pack(sums.take_front(2)));
  return pairs;
}

} // namespace kiln::hopper
