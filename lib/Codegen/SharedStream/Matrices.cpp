// The engine of subgroups' matrix units. Each subgroup has rows of its own, and
// a strip of shared memory for its sums and its factor. If one block holds the
// whole depth, the rows' factor stays in registers.
#include "../Subgroups/Panel.h"
#include "../Subgroups/Product.h"
#include "Engine.h"

namespace kiln::stream {
namespace {

using namespace subgroups;

class MatrixEngine final : public Engine {
public:
  MatrixEngine(Evaluator &evaluator, const Tiling &tiling, const Site &site)
      : evaluator(evaluator), e(evaluator.e), frame(evaluator.frame),
        tiling(tiling), site(site), dtype(frame.rowFactor->dtype),
        team{site.thread, site.threads, {}},
        seat(delinearize(site.thread,
                         {tiling.blockRows / tiling.rows,
                          e.target().subgroupSize / tiling.rows, tiling.rows})),
        unit(makeUnit(evaluator, dtype,
                      mod(site.thread, e.target().subgroupSize))),
        steps(ceilDiv(frame.depth.extent.max(), tiling.blockDepth) == 1
                  ? 1
                  : ceilDiv(frame.depth.extent, tiling.blockDepth)) {
    parts = e.target().subgroupSize / tiling.rows;
    row = seat[0] * tiling.rows + seat[2];
    part = seat[1];
    sharers = (parts - 1) * tiling.rows;
    widest = 8;

    auto addPanel = [&](const Node *factor, const Axis &free, const Axis &depth,
                        int64_t size, int64_t deep) {
      panels.emplace_back(evaluator, team,
                          Route(frame, *factor, free, DepthOrder(depth)),
                          lengthOfLine(size), deep);
      products.emplace_back(*unit, tiling.rows, size, 0, 0);
    };
    left.emplace(
        evaluator, team,
        Route(frame, *frame.rowFactor, frame.row, DepthOrder(frame.depth)),
        tiling.blockRows, tiling.blockDepth);
    addPanel(frame.columnFactor, frame.column, frame.depth, tiling.blockColumns,
             tiling.blockDepth);
    int64_t second = holdsRows() ? 0 : left->words();
    for (const Link &link : frame.stream.chain) {
      addPanel(link.stored, link.column, link.depth, widthOf(link, tiling),
               tiling.blockColumns);
      second = std::max(second, panels.back().words());
    }
    // The columns' factor, then the rows' or a link's, then the strips.
    slot = panels[0].words();
    int64_t each = (pitch() + 1) * tiling.rows;
    strip = seat[0] * each + slot + second;
    team.words = evaluator.buffers.allocate(
        Prim::I32, std::max(left->words(), strip.max() + each));
    if (holdsRows())
      loadRows();
  }

  Vals fetch(const Expr &column) override { return fetchStep(column, 0); }

  Vals multiplyFirst(const Expr &column, const Expr &next,
                     Vals &fetched) override {
    Vals state = start(0);
    size_t count = state.size();
    state.append(fetched);
    auto multiplyStep = [&](const Expr &step, ArrayRef<Val> carried) {
      ArrayRef<Val> values = carried.drop_front(count);
      e.barrier();
      panels[0].put(values, 0);
      if (!values.empty())
        (holdsRows() ? panels[1] : *left).put(values, slot);
      e.barrier();
      Expr isLast = floorDiv(step + 1, steps);
      Vals ahead = fetchStep(named(column + (next - column) * isLast),
                             mod(step + 1, steps));
      Vals sums(carried.take_front(count));
      for (int64_t k = 0; k < depth(); k += unit->depth) {
        Vals factors = holdsRows() ? held[k / unit->depth] : readRows(slot, k);
        factors.append(products[0].readRight(panels[0].tileAt(0), k));
        sums = products[0].multiplySlice(factors, sums);
      }
      sums.append(ahead);
      return sums;
    };
    state = evaluator.indices.loop(steps, state, multiplyStep);
    fetched.assign(state.begin() + count, state.end());
    state.truncate(count);
    return state;
  }

  Vals take(size_t product, ArrayRef<Val> sums, int64_t first, int64_t width,
            int lanes) override {
    unit->synchronize();
    for (int64_t top = 0; top < tiling.rows; top += unit->rows)
      products[product].store(sums, top, first, width, team.words,
                              strip + top * pitch(), pitch());
    unit->synchronize();
    Vals values;
    Expr own = strip + seat[2] * pitch() + part * (width / parts);
    for (int64_t done = 0; done < width / parts; done += lanes)
      values.push_back(
          bitcast(evaluator.buffers.load(
                      team.words, own + done + laneVariable(lanes), lanes),
                  Prim::F32));
    return values;
  }

  Vals start(size_t product) override { return products[product].start(); }

  Vals multiplyLink(size_t product, const Expr &k, ArrayRef<Val> factor,
                    Val scale, ArrayRef<Val> sums) override {
    if (product > 1) {
      Vals fetched = panels[product].fetch({site.origin, 0, k});
      ArrayRef<Val> values = fetched;
      e.barrier();
      panels[product].put(values, slot);
      e.barrier();
    }
    int lanes = factor[0].lanes();
    int64_t each = std::ssize(factor) * lanes, length = tiling.blockColumns;
    Tile own{team.words, dtype,  strip,
             true,       length, pitchOf(length, dtype, e.target())};
    Expr scales = strip + pitch() * tiling.rows;
    unit->synchronize();
    for (int64_t done = 0; done < each; done += lanes)
      evaluator.buffers.store(team.words,
                              own.offsetOf(seat[2], part * each + done) +
                                  laneVariable(lanes / 2),
                              lanes / 2, toWords(factor[done / lanes]));
    if (scale.isEmitted())
      evaluator.buffers.store(team.words, scales + seat[2], 1, toBits(scale),
                              part * -1);
    unit->synchronize();
    return products[product].multiply(
        own, panels[product].tileAt(slot), each * parts,
        scale.isEmitted()
            ? products[product].scaleRows(sums, team.words, scales)
            : Vals(sums));
  }

private:
  bool holdsRows() const { return steps == 1; }
  int64_t pitch() const { return tiling.blockColumns + 4; }
  int64_t depth() const {
    return std::min(tiling.blockDepth,
                    ceilDiv(frame.depth.extent.max(), 16).constant() * 16);
  }

  /// `column`, which starts a tile, in a form that shows its range.
  Expr named(const Expr &column) const {
    int64_t width = tiling.blockColumns;
    return evaluator.indices.name(
               evaluator.indices.emit(floorDiv(column, width)),
               ceilDiv(frame.column.extent, width)) *
           width;
  }

  Val toWords(Val entries) const {
    Val bits = convertUnsigned(toStorage(entries, dtype), Prim::I32);
    Vals words;
    for (int lane = 0; lane < entries.lanes(); lane += 2)
      words.push_back(bits[lane] | bits[lane + 1] << 16);
    return pack(words);
  }

  Vals readRows(int64_t start, int64_t k) const {
    return Product(*unit, tiling.rows, tiling.blockColumns,
                   seat[0] * tiling.rows, 0)
        .readLeft(left->tileAt(start), k);
  }

  void loadRows() {
    Vals fetched = left->fetch({site.origin, site.row, 0});
    ArrayRef<Val> values = fetched;
    left->put(values, 0);
    e.barrier();
    for (int64_t k = 0; k < depth(); k += unit->depth)
      held.push_back(readRows(0, k));
  }

  Vals fetchStep(const Expr &column, const Expr &step) const {
    Expr k = step * tiling.blockDepth;
    Vals values = panels[0].fetch({site.origin, column, k});
    if (!holdsRows())
      values.append(left->fetch({site.origin, site.row, k}));
    else if (panels.size() > 1)
      values.append(panels[1].fetch({site.origin, 0, column}));
    return values;
  }

  Evaluator &evaluator;
  Emitter &e;
  const Frame &frame;
  const Tiling &tiling;
  Site site;
  DType dtype;
  Team team;
  /// The subgroup, the thread's part and its row.
  Index seat;
  std::unique_ptr<Unit> unit;
  Expr steps, strip;
  int64_t slot = 0;
  std::optional<Panel> left;
  /// For each product.
  std::deque<Panel> panels;
  std::deque<Product> products;
  SmallVector<Vals> held;
};

} // namespace

std::unique_ptr<Engine>
makeMatrixEngine(Evaluator &evaluator, const Tiling &tiling, const Site &site) {
  return std::make_unique<MatrixEngine>(evaluator, tiling, site);
}

} // namespace kiln::stream
