// A Contract by outer products, on any GPU.
#include "OuterProducts.h"

namespace kiln {

Launch emitSharedTiles(Evaluator &evaluator, const Tiling &tiling) {
  const Frame &frame = evaluator.frame;
  const Node *anchor = frame.anchors[0];
  int lanes = tiling.lanes;
  Launch launch{.threads =
                    static_cast<int>(tiling.blockRows / tiling.rows *
                                     tiling.blockColumns / tiling.columns)};
  Index block = locateOwnBlock(evaluator, tiling, launch);
  Expr thread = evaluator.indices.name(evaluator.e.threadId(), launch.threads);
  Point origin = Point(lanes).with(frame.batch, {block[0], true});

  // Narrow integers wrap the same when they are summed in 32 bits.
  Prim result = registerTypeOf(Reducer(*anchor).dtype());
  Prim type = bitsOf(result) < 32 ? Prim::I32 : result;
  auto stage = [&](const Node *factor, const Axis &free, int64_t size) {
    Sheet sheet{{{}, type}, 0, size};
    sheet.array =
        evaluator.buffers.allocate(type, sheet.pitch() * tiling.blockDepth);
    return Stage(evaluator, {anchor, factor, free, frame.depth}, sheet,
                 tiling.blockDepth, thread, launch.threads);
  };
  Stage left = stage(frame.rowFactor, frame.row, tiling.blockRows);
  Stage right = stage(frame.columnFactor, frame.column, tiling.blockColumns);
  OuterProducts products(evaluator, tiling, type, thread);
  const Expr &depth = frame.depth.extent;
  Vals sums = products.multiply(
      origin, {{&left, block[1]}, {&right, block[2]}},
      {0, mod(depth, tiling.blockDepth) == 0 && depth.min() > 0},
      ceilDiv(depth, tiling.blockDepth), products.start());

  Points points;
  for (int64_t place = 0; place < std::ssize(sums); ++place) {
    points.push_back(
        origin.with(frame.row, {block[1] + products.rowOf(place)})
            .with(frame.column,
                  {block[2] + products.columnOf(place) + laneVariable(lanes)}));
    sums[place] = convert(sums[place], result);
  }
  defineSums(evaluator, points, sums);
  for (size_t first = 0; first < points.size(); first += lanes)
    evaluator.store(frame.stores, ArrayRef(points).slice(first, lanes));
  return launch;
}

} // namespace kiln
