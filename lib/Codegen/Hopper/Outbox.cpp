#include "Outbox.h"

namespace kiln::hopper {

/// A warp's 16 rows of results. Each warp has two boxes.
constexpr int64_t boxBytes = 16 * rowBytes;

static int64_t widthOf(const Store &store) {
  return rowBytes / bytesOf(store.node->dtype);
}

Outbox::Outbox(Crew &crew, ArrayRef<Store> stores, const Node *sum,
               const Axis &across, int64_t columns)
    : crew(crew), evaluator(crew.evaluator), sum(sum), across(across),
      columns(columns),
      memory(evaluator.e.allocateShared(
          Prim::I8, crew.tiling.warpgroups * outboxBytes, 1024)) {
  static_assert(outboxBytes == boxBytes * 4 * 2);
  for (const Store &store : stores) {
    DType dtype = store.node->dtype;
    std::optional<Grid> grid =
        findGrid(store.offset, dtype, across, evaluator.frame.row);
    bool fits = bytesOf(dtype) == 2 || bytesOf(dtype) == 4;
    Access pair = classifyAccess(evaluator.frame, store.offset, across, 2);
    // A box may overhang the tile only where it overhangs the tensor.
    if (fits && grid && grid->levels[0].coordinate == across.variable &&
        (columns % widthOf(store) == 0 || columns >= across.extent.max()))
      copied.push_back(
          {store, Copier(evaluator, crew.launch, evaluator.bufferOf(store),
                         dtype, *grid, 16)});
    // The pairs of a row's four threads should fill a sector.
    else if (fits && pair.pattern == Access::Contiguous &&
             (bytesOf(dtype) == 2 || !pair.aligned))
      copied.push_back({store, std::nullopt});
    else
      direct.push_back(store);
  }
  for (const Node *node :
       collectNodes(evaluator.frame.storedNodes(), [&](const Node *part) {
         return part->kind == Node::Reduce;
       })) {
    if (node->kind != Node::Load || !node->indices.empty() || !read.empty() ||
        typeOf(node->tensor).getByteCount().max() < 1 << 20)
      continue;
    std::optional<Grid> grid =
        findGrid(node->expr, node->dtype, across, evaluator.frame.row);
    if (grid && grid->levels[0].coordinate == across.variable)
      read.emplace_back(node->dtype,
                        Copier(evaluator, crew.launch,
                               Evaluator::bufferOf(*node), node->dtype, *grid,
                               crew.tiling.blockRows));
  }
}

void Outbox::prefetch(const Corner &corner) const {
  for (const auto &[dtype, copier] : read)
    for (int64_t first = 0; first < columns; first += rowBytes / bytesOf(dtype))
      copier.prefetch(corner.origin.with(evaluator.frame.row, {corner.row})
                          .with(across, {corner.column + first}));
}

Address Outbox::locateInBox(Val place, const Expr &row, const Expr &column,
                            int64_t bytes) const {
  Indices &indices = evaluator.indices;
  Val swizzled = indices.emit(column * bytes, Prim::I32) ^
                 indices.emit(mod(row, 8) * 16, Prim::I32);
  Expr line = row * rowBytes;
  Val offset =
      place + indices.emit(line - line.constant(), Prim::I32) + swizzled;
  return {memory, offset >> llvm::Log2_64(bytes), line.constant() / bytes};
}

void Outbox::drain(const Store &store, const Point &at, int64_t width,
                   Val place) const {
  const Frame &frame = evaluator.frame;
  DType dtype = store.node->dtype;
  int lanes = 16 / bytesOf(dtype);
  while (lanes > 1 &&
         (mod(across.extent, lanes) != 0 ||
          !classifyAccess(frame, store.offset, across, lanes).aligned))
    lanes /= 2;
  Expr top = evaluator.resolve(frame.row.variable, at);
  Expr left = evaluator.resolve(across.variable, at);
  Points points;
  for (int64_t first = 0; first < 16 * width; first += int64_t{32} * lanes) {
    Index own = delinearize(mod(crew.thread, 32) * lanes + first, {16, width});
    Address address = locateInBox(place, own[0], own[1], bytesOf(dtype));
    address.align = int64_t{lanes} * bytesOf(dtype);
    points.push_back(at.withLanes(lanes)
                         .with(frame.row, {top + own[0]})
                         .with(across, {left + own[1] + laneVariable(lanes)}));
    evaluator.define(
        store.node, points.back(),
        fromStorage(evaluator.e.load(address, storageTypeOf(dtype), lanes),
                    dtype));
  }
  evaluator.store(store, points);
}

void Outbox::send(const Copied &what, const Point &at, ArrayRef<Point> points,
                  int64_t box, bool isOtherFree) const {
  Emitter &e = evaluator.e;
  Indices &indices = evaluator.indices;
  const Node *node = what.store.node;
  int64_t bytes = bytesOf(node->dtype);
  Vals values;
  for (const Point &point : points)
    values.push_back(
        splat(toStorage(evaluator.get(node, point), node->dtype), 2));
  e.assembly(format("cp.async.bulk.wait_group.read {0};\n\tbar.warp.sync -1;",
                    int{isOtherFree}));
  Expr warp = crew.warpgroup * 4 + floorDiv(crew.thread, 32);
  Val place = indices.emit((warp * 2 + box % 2) * boxBytes, Prim::I32);
  for (int64_t pair = 0; pair < std::ssize(values); ++pair) {
    auto [row, column] = locate(mod(crew.thread, 32), 2 * pair);
    Address address = locateInBox(place, row, column, bytes);
    address.align = 2 * bytes;
    e.store(address, values[pair]);
  }
  if (!what.copier) {
    // The wait above counts one group for each box.
    e.assembly("cp.async.bulk.commit_group;\n\tbar.warp.sync -1;");
    return drain(what.store, at, 4 * std::ssize(points), place);
  }
  e.assembly("fence.proxy.async.shared::cta;\n\tbar.warp.sync -1;");
  e.ifThen(indices.emit(mod(crew.thread, 32)) == 0, [&] {
    what.copier->store(at, e.addressOf(memory, Prim::I32) + place);
  });
}

void Outbox::store(const Corner &corner, ArrayRef<Val> pairs) const {
  Points points = crew.locatePairs(corner, across, columns);
  auto within = [&](auto all, int64_t first, int64_t width) {
    return all.drop_front(first / 4).take_front(width / 4);
  };
  Point warp =
      corner.origin.with(evaluator.frame.row, {corner.row + crew.ownRow() +
                                               floorDiv(crew.thread, 32) * 16});
  int64_t boxes = 0, box = 0;
  for (const Copied &what : copied)
    boxes += llvm::divideCeilSigned(columns, widthOf(what.store));

  for (int64_t first = 0; first < columns; first += 64) {
    ArrayRef<Point> chunk = within(ArrayRef(points), first, 64);
    for (auto [point, pair] : llvm::zip_equal(chunk, within(pairs, first, 64)))
      evaluator.define(sum, point, Reducer(*sum).finish(pair));
    for (const Copied &what : copied) {
      evaluator.preload(what.store.node, chunk);
      for (size_t done = 0; done < chunk.size(); done += 8)
        evaluator.computeTogether(what.store.node,
                                  chunk.drop_front(done).take_front(8));
    }
    for (const Copied &what : copied)
      for (int64_t begin = first; begin < std::min(first + 64, columns);
           begin += widthOf(what.store), ++box)
        // With an odd number, the last tile ended in the box that is now first.
        send(what, warp.with(across, {corner.column + begin}),
             within(ArrayRef(points), begin, widthOf(what.store)), box,
             box > 0 || boxes % 2 == 0);
    if (!direct.empty())
      evaluator.store(direct, chunk);
  }
}

} // namespace kiln::hopper
