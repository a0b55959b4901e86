// The engine of outer products. One sheet holds a tile's sums, and then in the
// same places the link's factor.
#include "../OuterProducts.h"
#include "Engine.h"

namespace kiln::stream {
namespace {

class OuterEngine final : public Engine {
public:
  OuterEngine(Evaluator &evaluator, const Tiling &tiling, const Site &site)
      : evaluator(evaluator), buffers(evaluator.buffers),
        frame(evaluator.frame), tiling(tiling), site(site),
        type(registerTypeOf(Reducer(*frame.anchors[0]).dtype())),
        tile{{{}, type}, 0, tiling.blockRows} {
    parts = static_cast<int>(site.threads / tiling.blockRows);
    row = floorDiv(site.thread, parts);
    part = mod(site.thread, parts);
    sharers = parts - 1;
    widest = tiling.lanes;
    tile.array = buffers.allocate(type, tile.pitch() * tiling.blockColumns);
    scales = buffers.allocate(type, tiling.blockRows);

    // The stages of all the products take turns in one array.
    Array array = buffers.allocate(type, countStaged(frame, tiling));
    auto addStage = [&](const Stage::Factor &factor, int64_t size,
                        int64_t start) {
      stages.emplace_back(evaluator, factor, Sheet{array, start, size},
                          tiling.blockDepth, site.thread, site.threads);
    };
    addStage({frame.anchors[0], frame.rowFactor, frame.row, frame.depth},
             tiling.blockRows, 0);
    addStage({frame.anchors[0], frame.columnFactor, frame.column, frame.depth},
             tiling.blockColumns, tile.pitch() * tiling.blockDepth);
    addProduct(tiling.blockColumns);
    for (const Link &link : frame.stream.chain) {
      addStage({link.sum, link.stored, link.column, link.depth},
               widthOf(link, tiling), 0);
      addProduct(widthOf(link, tiling));
    }
  }

  Vals fetch(const Expr &) override { return {}; }

  Vals multiplyFirst(const Expr &column, const Expr &, Vals &) override {
    const Expr &depth = frame.depth.extent;
    return products[0].multiply(site.origin,
                                {{&stages[0], site.row}, {&stages[1], column}},
                                {0, mod(depth, tiling.blockDepth) == 0},
                                ceilDiv(depth, tiling.blockDepth), start(0));
  }

  Vals take(size_t product, ArrayRef<Val> sums, int64_t first, int64_t width,
            int lanes) override {
    const OuterProducts &own = products[product];
    int64_t vectors = std::ssize(sums) / tiling.rows;
    int together = tiling.lanes;
    evaluator.e.barrier();
    for (int64_t place = 0; place < std::ssize(sums); ++place) {
      Expr k = own.columnOf(place) - first;
      if (place / vectors % together != 0 || k.min() < 0 || k.min() >= width)
        continue;
      for (int lane = 0; lane < sums[place].lanes(); ++lane)
        buffers.store(
            tile.array,
            tile.offsetOf(k + lane, own.rowOf(place) + laneVariable(together)),
            together,
            pack(llvm::map_to_vector(llvm::seq(together), [&](int each) {
              return sums[place + each * vectors][lane];
            })));
    }
    evaluator.e.barrier();
    Vals values;
    for (int64_t done = 0; done < width / parts; done += lanes)
      values.push_back(
          buffers.load(tile.array, placeOf(width, done, lanes), lanes));
    return values;
  }

  Vals start(size_t product) override { return products[product].start(); }

  Vals multiplyLink(size_t product, const Expr &k, ArrayRef<Val> factor,
                    Val scale, ArrayRef<Val> given) override {
    int lanes = factor[0].lanes();
    int64_t width = std::ssize(factor) * lanes * parts;
    for (int64_t done = 0; const Val &value : factor)
      buffers.store(tile.array,
                    placeOf(width, std::exchange(done, done + lanes), lanes),
                    lanes, convert(value, type));
    const OuterProducts &own = products[product];
    Vals sums(given);
    if (scale.isEmitted()) {
      buffers.store(scales, row, 1, convert(scale, type), part * -1);
      evaluator.e.barrier();
      for (int64_t place = 0; place < std::ssize(sums); ++place)
        sums[place] = sums[place] * buffers.load(scales, own.rowOf(place), 1);
    }
    const Expr &depth = frame.stream.chain[product - 1].depth.extent;
    return own.multiply(site.origin, {{&stages[product + 1], 0}},
                        {k, product == 1 && mod(depth, width) == 0},
                        width / tiling.blockDepth, sums, &tile);
  }

private:
  void addProduct(int64_t width) {
    Tiling own = tiling;
    own.blockColumns = width;
    own.columns =
        static_cast<int>(width * tiling.columns / tiling.blockColumns);
    own.lanes = std::min(own.lanes, own.columns);
    products.emplace_back(evaluator, own, type, site.thread);
  }

  Expr placeOf(int64_t width, int64_t done, int lanes) const {
    return tile.offsetOf(part * (width / parts) + done + laneVariable(lanes),
                         row);
  }

  Evaluator &evaluator;
  Buffers &buffers;
  const Frame &frame;
  const Tiling &tiling;
  Site site;
  Prim type;
  Sheet tile;
  Array scales;
  std::deque<Stage> stages;
  std::deque<OuterProducts> products;
};

} // namespace

std::unique_ptr<Engine>
makeOuterEngine(Evaluator &evaluator, const Tiling &tiling, const Site &site) {
  return std::make_unique<OuterEngine>(evaluator, tiling, site);
}

} // namespace kiln::stream
