// A Map may divide its axes into batch, row and column in any way. These are
// tried, and the cheapest stands:
//
// 1. The column is the last few axes.
// 2. The column is as short as can be, and a thread also takes neighbouring
//    rows along the axes on which a scattered load is contiguous: a tile that
//    it transposes in registers.
// 3. The last axis is too short for lanes, so it is the row, and a thread takes
//    all of it.
// 4. On a GPU, a workgroup transposes a tile in shared memory, which needs no
//    alignment.
// 5. On a CPU, a thread takes several rows of short sums, which share loads.
//
// In a stencil the column is the last axis, and a thread takes neighbours along
// the one before it.
#include "ScheduleCosts.h"
#include "kiln/Analysis/Transposes.h"
#include "kiln/Analysis/Windows.h"

namespace kiln {
namespace {

struct Layout {
  AxisRoles roles;
  int lanes = 1, rowUnroll = 1;
  double cost = HUGE_VAL;
};

Axes axesFrom(int64_t first, int64_t end) {
  return llvm::to_vector<4>(llvm::seq(first, end));
}

class MapScheduler {
public:
  MapScheduler(BlueprintOp blueprint, const Frame &flat, const Target &target)
      : blueprint(blueprint), flat(flat), target(target),
        shape(shapeOf(flat.stores[0].tensor)),
        rank(static_cast<int64_t>(shape.size())),
        lanes(widestLanes(flat, flat.column, target)) {}

  std::vector<Schedule> run() {
    if (int64_t terms = countStencilTerms(); terms > 0 && rank > 1)
      return scheduleStencil(terms);
    considerAll();
    std::unique_ptr<Frame> frame = findFrame(blueprint, &best.roles);
    Schedule schedule{.roles = best.roles};
    schedule.row.unroll = best.rowUnroll;
    schedule.column.lanes = best.lanes;
    if (!target.isThreaded()) {
      spreadOverCores(*frame, schedule);
      return {schedule};
    }
    std::vector<Schedule> schedules;
    // Short, scattered runs go best a few at a time.
    bool isShort = best.lanes == 1 && sizeOf(frame->column) <= 8;
    for (int held : {isShort ? 4 : 8, isShort ? 8 : 4, 16}) {
      Schedule &next = schedules.emplace_back(schedule);
      spreadOverThreads(*frame, held, next.row, next.column);
    }
    if (std::optional<Schedule> staged = stageTiles())
      schedules.insert(best.cost > 3 + arithmeticOf(flat) / 16.0
                           ? schedules.begin()
                           : schedules.end(),
                       *staged);
    return schedules;
  }

private:
  void considerAll() {
    consider({{}, {}, axesFrom(0, rank)}, 1);
    if (isPlain())
      return;
    // Longer columns than these add nothing but division.
    for (int64_t first = rank - 1; first > 0 && first >= rank - 5; --first)
      consider({{}, axesFrom(0, first), axesFrom(first, rank)}, 1);
    considerTiles();
    considerShortRow();
    considerSharing();
  }

  int64_t countStencilTerms() const {
    int64_t terms = 0;
    for (const Node *node : collectNodes(flat.storedNodes()))
      if (node->kind == Node::Reduce && isStencil(node->op()))
        terms += node->extent.constant();
    return terms;
  }

  std::vector<Schedule> scheduleStencil(int64_t terms) {
    // If no short run divides a long line, its last round moves back.
    const Expr &line = shape[rank - 2];
    bool movesBack = line.min() >= 128 && mod(line, 4) != 0;
    consider({axesFrom(0, movesBack ? rank - 2 : 0),
              axesFrom(movesBack ? rank - 2 : 0, rank - 1),
              {rank - 1}},
             1);
    std::unique_ptr<Frame> frame = findFrame(blueprint, &best.roles);
    // A thread takes about this many terms in each lane.
    auto scheduleWith = [&](int mostLanes, int64_t budget) {
      Schedule schedule{.roles = best.roles};
      Spread &row = schedule.row, &column = schedule.column;
      column.lanes = std::min(best.lanes, mostLanes);
      int64_t spare = sizeOf(flat.column) / column.lanes / target.processors /
                      (target.isThreaded() ? 256 : 1);
      // Neighbours share loads only if they are known to lie in one line.
      for (int unroll = 2;
           unroll <= std::min<int64_t>({8, spare, budget / terms}); ++unroll)
        if ((movesBack || mod(line, unroll) == 0) &&
            (target.isThreaded() || terms > 16 ||
             unroll <= target.vectorRegisters / 4))
          row.unroll = unroll;
      if (!target.isThreaded()) {
        spreadOverCores(*frame, schedule);
        return schedule;
      }
      int64_t vectors = divideUp(sizeOf(frame->column), column.lanes);
      column.threads = powerOfTwo(vectors, 1, 32);
      while (column.threads > 8 &&
             roundUp(vectors, column.threads) * 7 > vectors * 8)
        column.threads /= 2;
      row.threads = 128 / column.threads;
      for (Spread *spread : {&row, &column})
        spread->span = spread->step();
      return schedule;
    };
    if (!target.isThreaded())
      return {scheduleWith(best.lanes, 400)};
    return {scheduleWith(4, 200), scheduleWith(2, 400), scheduleWith(4, 400),
            scheduleWith(8, 100)};
  }

  bool isPlain() const {
    bool plain =
        llvm::all_of(collectNodes(flat.storedNodes()), [&](const Node *node) {
          return target.isThreaded() || node->conditions.empty();
        });
    forEachAccess(flat, [&](const Expr &offset, Value, bool) {
      plain &= offset.isConstant() || offset == flat.column.variable;
    });
    return plain;
  }

  void consider(const AxisRoles &roles, int rowUnroll) {
    std::unique_ptr<Frame> frame = findFrame(blueprint, &roles);
    if (sizeOf(frame->column) == 1 && best.cost < HUGE_VAL)
      return;
    int widest = widestLanes(*frame, frame->column, target);
    for (int width = widest; width >= (target.isThreaded() ? 1 : widest);
         width /= 2) {
      double cost =
          costOf(*frame, frame->column, width, frame->row, rowUnroll, target);
      // Each row has some setting up.
      cost += 2.0 / static_cast<double>(sizeOf(frame->column) * rowUnroll);
      if (cost < best.cost)
        best = {roles, width, rowUnroll, cost};
    }
  }

  /// How far one step along each axis moves the largest scattered load.
  SmallVector<int64_t> findScatteredStrides() const {
    Expr largest;
    int64_t size = 0;
    forEachAccess(flat, [&](const Expr &offset, Value tensor, bool) {
      int64_t bytes = typeOf(tensor).getByteCount().max();
      if (bytes > size &&
          classifyAccess(flat, offset, flat.column, lanes).pattern ==
              Access::Scattered)
        std::tie(largest, size) = std::pair(offset, bytes);
    });
    SmallVector<int64_t> strides;
    for (int64_t axis = 0; size && axis < rank; ++axis) {
      Expr next = product(ArrayRef(shape).drop_front(axis + 1));
      Expr stride = largest.substitute(flat.column.variable, next) -
                    largest.substitute(flat.column.variable, 0);
      bool moves = shape[axis].max() > 1 && stride != 0;
      strides.push_back(moves ? std::max(stride.max(), -stride.min())
                              : Expr::limit);
    }
    return strides;
  }

  void considerTiles() {
    SmallVector<int64_t> strides = findScatteredStrides();
    if (strides.empty())
      return;
    int64_t first = rank - 1;
    while (first > 0 &&
           product(ArrayRef(shape).drop_front(first)).max() < lanes)
      --first;
    Axes byLoad = axesFrom(0, first);
    llvm::sort(byLoad, [&](int64_t a, int64_t b) {
      return std::pair(strides[a], a) < std::pair(strides[b], b);
    });

    // The row's axes, fastest first, until the load has a vector's worth.
    llvm::SetVector<int64_t> row;
    int64_t unroll = 1;
    bool ragged = false;
    for (int64_t axis : byLoad) {
      if (strides[axis] >= lanes || ragged || unroll >= lanes)
        break;
      int64_t wanted = divideUp(lanes, strides[axis]);
      bool isShort = shape[axis].isConstant() && shape[axis].max() < 2 * wanted;
      unroll *= isShort ? shape[axis].max() : wanted;
      ragged = !isShort && (mod(shape[axis], wanted) != 0 ||
                            shape[axis].max() >= 8 * wanted);
      row.insert(axis);
    }
    if (row.empty())
      return;
    // Short axes follow, taken in turn for the store's locality and the load's.
    for (int64_t step = 0; !ragged && step < first; ++step) {
      row.insert(first - 1 - step);
      row.insert(byLoad[step]);
    }
    Axes rows(row.rbegin(), row.rend());
    consider({otherAxes(first, rows), rows, axesFrom(first, rank)},
             static_cast<int>(unroll));
  }

  std::optional<Schedule> stageTiles() const {
    SmallVector<int64_t> strides = findScatteredStrides();
    auto lengthOf = [&](const Axes &axes) {
      return product(takeAxes(shape, axes)).max();
    };
    auto fastest = llvm::find(strides, 1) - strides.begin();
    Axes column, row;
    for (int64_t axis = rank - 1; axis > fastest && lengthOf(column) < 256;
         --axis)
      column.insert(column.begin(), axis);
    if (strides.empty() || lengthOf(column) == 1)
      return std::nullopt;
    for (int64_t axis = fastest; axis < column.front() && lengthOf(row) < 256;
         axis = llvm::find(strides, lengthOf(row)) - strides.begin())
      row.insert(row.begin(), axis);
    Schedule schedule{
        .roles = AxisRoles{otherAxes(rank, joinAxes(row, column)), row, column},
        .rowsAreFast = true};

    std::unique_ptr<Frame> frame = findFrame(blueprint, &*schedule.roles);
    int64_t bytes = 0;
    for (const Node *load : findLoadsAlongRows(*frame))
      bytes += std::max(bytesOf(load->dtype), 4);
    if (bytes == 0)
      return std::nullopt;
    // Padding adds at most half to a tile.
    int64_t area = std::min<int64_t>(
        powerOfTwo(sizeOf(flat.column) / target.processors / 8, 1024, 4096),
        std::bit_floor<uint64_t>(
            std::min<int64_t>(target.localBytes, 32 << 10) * 2 / 3 / bytes));
    int64_t &rows = schedule.row.span, &columns = schedule.column.span;
    auto sideOf = [&](const Axis &axis, int64_t other) {
      auto most = static_cast<int64_t>(std::bit_floor<uint64_t>(area / other));
      return std::min(sizeOf(axis), most);
    };
    rows = sideOf(frame->row, area < 4096 ? 32 : 64);
    columns = sideOf(frame->column, std::max<int64_t>(rows, 1));
    rows = sideOf(frame->row, std::max<int64_t>(columns, 1));
    schedule.column.threads = rows * columns > 1024 ? 256 : 128;
    return rows * columns >= 256 && columns > 1 ? std::optional(schedule)
                                                : std::nullopt;
  }

  void considerShortRow() {
    int64_t last = rank - 1;
    while (last > 0 && shape[last] == 1)
      --last;
    if (last < 1 || !shape[last].isConstant() ||
        shape[last].max() > (target.isThreaded() ? 4 : std::max(lanes - 1, 4)))
      return;
    for (int64_t first : {int64_t{0}, last - 1})
      consider(
          {axesFrom(0, first), axesFrom(last, rank), axesFrom(first, last)},
          static_cast<int>(std::max<int64_t>(shape[last].max(), 1)));
  }

  void considerSharing() {
    if (target.isThreaded() ||
        llvm::none_of(collectNodes(flat.storedNodes()), [](const Node *node) {
          return node->kind == Node::Reduce;
        }))
      return;
    for (int64_t axis = std::max<int64_t>(rank - 4, 0); axis < rank - 1; ++axis)
      if (int64_t rows = shape[axis].min(); rows > 1)
        consider({axesFrom(0, axis), {axis}, axesFrom(axis + 1, rank)},
                 rows >= 32 ? 8 : std::min(static_cast<int>(rows), 4));
  }

  /// A thread takes about `held` elements.
  void spreadOverThreads(const Frame &frame, int held, Spread &row,
                         Spread &column) const {
    int64_t vectors = divideUp(sizeOf(frame.column), column.lanes);
    int64_t rows = divideUp(sizeOf(frame.row), row.unroll);
    double work = static_cast<double>(vectors) * static_cast<double>(rows) *
                  static_cast<double>(sizeOf(frame.batch));
    int threads = work >= 1024.0 * target.processors ? 256 : 128;
    // A tile's warp must reach along both axes.
    int most = row.unroll > 1 && rows > 1
                   ? std::max(8, threads / powerOfTwo(rows, 1, 32))
                   : threads;
    column.threads = powerOfTwo(vectors, 1, most);
    while (column.threads > 16 &&
           roundUp(vectors, column.threads) * 8 > vectors * 9 &&
           rows * column.threads >= 2 * threads)
      column.threads /= 2;
    row.threads = powerOfTwo(rows, 1, threads / column.threads);
    // Enough bytes in flight, if there is work to spare.
    int wanted = work < 8192.0 * target.processors
                     ? 1
                     : std::max(held / column.lanes, held / 4);
    // A tile has them already, and a longer one would scatter a warp's
    // accesses.
    if (row.unroll > 1)
      wanted /= 2;
    while (column.unroll * row.unroll < wanted) {
      Spread &longer =
          vectors >= int64_t{2} * column.threads * column.unroll ? column : row;
      longer.unroll *= 2;
    }
    for (Spread *spread : {&row, &column})
      spread->span = spread->step();
  }

  void spreadOverCores(const Frame &frame, Schedule &schedule) const {
    Spread &row = schedule.row, &column = schedule.column;
    int arithmetic = arithmeticOf(frame);
    int together = row.unroll == 1 ? interleave(frame, column, target) : 1;
    int64_t vectors = divideUp(sizeOf(frame.column), column.lanes);
    if (row.unroll == 1 && together == 1)
      column.unroll = powerOfTwo((vectors + 1) / 2, 1,
                                 arithmetic > 100 ? 1
                                 : arithmetic > 8 ? 2
                                                  : 4);
    // A workgroup is about a microsecond's work; a tile's covers whole pages.
    int64_t elements =
        int64_t{4096} * column.lanes / together / (arithmetic + 4);
    int64_t columns = row.unroll > 4 ? 256 : elements;
    column.span =
        roundUp(std::min(columns, sizeOf(frame.column)), column.step());
    int64_t rows = divideUp(elements, column.span);
    // A square block reads long runs as well as writing them.
    if (row.unroll > 4)
      rows =
          std::max(rows, std::min<int64_t>(sizeOf(flat.column) / column.span /
                                               target.processors / 2,
                                           256));
    row.span = roundUp(std::min(rows, sizeOf(frame.row)), row.step());
    schedule.groupsAlone =
        countGroupsAlone(frame, row.span * column.span, target);
  }

  BlueprintOp blueprint;
  const Frame &flat;
  const Target &target;
  Shape shape;
  int64_t rank;
  int lanes;
  Layout best;
};

} // namespace

std::vector<Schedule> scheduleMap(BlueprintOp blueprint, const Frame &flat,
                                  const Target &target) {
  return MapScheduler(blueprint, flat, target).run();
}

} // namespace kiln
