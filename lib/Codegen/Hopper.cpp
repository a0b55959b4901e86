#include "Hopper.h"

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
  evaluator.e.assembly(
      format("cp.async.bulk.tensor.{0}d.shared::cluster.global.mbarrier::"
             "complete_tx::bytes{1} [$0], {2}, [$1]{3};",
             grid.levels.size(), everyone ? ".multicast::cluster" : "", box,
             everyone ? ", $2" : ""),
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

/// The matrix descriptor of the 16 entries of the depth from 16 * `step`.
static Val describe(const Operand &operand, int step) {
  constexpr int64_t groupBytes = 8 * rowBytes, swizzle = int64_t{1} << 62;
  int64_t leading = operand.rowsRunAlongDepth ? 16 : operand.chunkBytes;
  int64_t advance = step * (operand.rowsRunAlongDepth ? 32 : 2 * groupBytes);
  Val low =
      ((operand.tile & 0x3ffff) >> 4) + (advance / 16 + (leading / 16 << 16));
  return convertUnsigned(low, Prim::I64) | (swizzle | groupBytes / 16 << 32);
}

Vals multiply(DType dtype, const Operand &a, const Operand &b,
              ArrayRef<Val> sums, int pending) {
  std::string registers =
      llvm::join(llvm::map_range(llvm::seq(sums.size()),
                                 [](size_t n) { return format("${0}", n); }),
                 ", ");
  std::string text = "wgmma.fence.sync.aligned;\n\t";
  Vals descriptors;
  for (int step = 0; step < 4; ++step) {
    size_t first = sums.size() + descriptors.size();
    text += format("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} "
                   "{{{2}}, ${3}, ${4}, 1, 1, 1, {5}, {6};\n\t",
                   2 * sums.size(), dtype, registers, first, first + 1,
                   int{!a.rowsRunAlongDepth}, int{!b.rowsRunAlongDepth});
    descriptors.append({describe(a, step), describe(b, step)});
  }
  text += format(
      "wgmma.commit_group.sync.aligned;\n\twgmma.wait_group.sync.aligned {0};",
      pending);
  return sums[0].emitter().assembly(text, descriptors, sums);
}

Vals awaitProducts(ArrayRef<Val> sums) {
  return sums[0].emitter().assembly("wgmma.wait_group.sync.aligned 0;", {},
                                    sums);
}

std::pair<Expr, Expr> locatePair(const Expr &thread, int64_t pair) {
  Index seat = delinearize(thread, {4, 8, 4});
  return {seat[0] * 16 + seat[1] + pair % 2 * 8, seat[2] * 2 + pair / 2 * 8};
}

} // namespace kiln::hopper
