#include "Buffers.h"

#include "Permute.h"
#include "kiln/Analysis/Access.h"

#include <numeric>

namespace kiln {

static Index inLane(ArrayRef<Expr> exprs, int lanes, int lane) {
  return llvm::map_to_vector<4>(exprs, [&](const Expr &expr) {
    return expr.substitute(laneVariable(lanes), lane);
  });
}

bool Buffers::isContiguous(const Expr &offset, int lanes) const {
  return lanes > 1 && !indices.varies(offset - laneVariable(lanes));
}

/// Without gathers and masks, each lane's own expressions simplify best.
bool Buffers::goesLaneByLane(const Expr &offset, int lanes,
                             ArrayRef<Expr> conditions) const {
  auto variesWithData = [&](const Expr &expr) {
    return indices.varies(inLane(expr, lanes, 0)[0]);
  };
  return !e.target().maskedAccess && indices.varies(offset) &&
         !isContiguous(offset, lanes) && !variesWithData(offset) &&
         llvm::none_of(conditions, variesWithData);
}

Address Buffers::addressOf(const Array &array, const Expr &offset, int lanes,
                           ArrayRef<Expr> conditions) {
  Address address{.base = array.base,
                  .mask = indices.holds(conditions, lanes),
                  .bypass = array.bypass};
  bool contiguous = isContiguous(offset, lanes);
  Expr first = contiguous ? offset - laneVariable(lanes) : offset;
  address.displacement = first.constant();
  address.offset = indices.emit(first - first.constant());
  if (!contiguous && address.mask.lanes() > 1)
    address.offset = splat(address.offset, lanes);
  if (contiguous && e.target().isThreaded())
    address.align = std::gcd(first.divisor() % 16 * bitsOf(array.type) / 8, 16);
  return address;
}

Val Buffers::load(const Array &array, const Expr &offset, int lanes,
                  ArrayRef<Expr> conditions) {
  bool varies = indices.varies(offset);
  if (varies && !isContiguous(offset, lanes) &&
      (llvm::all_of(conditions, isNonNegative) ||
       (e.target().maskedAccess &&
        indices.holds(conditions, lanes).lanes() == 1)))
    if (Vals block = loadBlock(array, offset, lanes, conditions);
        !block.empty())
      return block[0];
  if (goesLaneByLane(offset, lanes, conditions))
    return pack(llvm::map_to_vector(llvm::seq(lanes), [&](int lane) {
      return load(array, inLane(offset, lanes, lane)[0], 1,
                  inLane(conditions, lanes, lane));
    }));
  Address address = addressOf(array, offset, lanes, conditions);
  if (varies || address.mask.lanes() == 1)
    return e.load(address, array.type, varies ? lanes : 1);
  // One element, which only some lanes want.
  Val wanted = address.mask;
  address = addressOf(array, offset, 1, {});
  address.mask = any(wanted);
  return select(wanted, e.load(address, array.type), e.zero(array.type));
}

void Buffers::store(const Array &array, const Expr &offset, int lanes,
                    Val value, ArrayRef<Expr> conditions) {
  if (!goesLaneByLane(offset, lanes, conditions)) {
    Address address = addressOf(array, offset, lanes, conditions);
    bool isVector = indices.varies(offset) || address.mask.lanes() > 1;
    return e.store(address, isVector ? splat(value, lanes) : value[0]);
  }
  for (int lane = 0; lane < lanes; ++lane)
    store(array, inLane(offset, lanes, lane)[0], 1, value[lane],
          inLane(conditions, lanes, lane));
}

static std::optional<Block> findUsableBlock(const Target &target,
                                            const Indices &indices,
                                            ArrayRef<Expr> offsets, int lanes) {
  std::optional<Block> block = findBlock(offsets, lanes);
  bool usable = block && !indices.varies(block->base) &&
                (block->isAligned || !target.isThreaded());
  return usable ? block : std::nullopt;
}

/// If the vectors at `offsets` are the columns of a square, however far apart
/// its rows lie, the offsets of those rows.
static Index findRowsOfSquare(const Indices &indices, const Target &target,
                              ArrayRef<Expr> offsets, int lanes) {
  if (target.isThreaded() || std::ssize(offsets) != lanes)
    return {};
  Index rows;
  for (int lane = 0; lane < lanes; ++lane) {
    Expr first = inLane(offsets[0], lanes, lane)[0];
    if (offsets[lane] - offsets[0] != lane || indices.varies(first))
      return {};
    rows.push_back(first + laneVariable(lanes));
  }
  return rows;
}

static Vals transpose(ArrayRef<Val> square) {
  auto side = std::ssize(square);
  SmallVector<SmallVector<int64_t>> picks(side);
  for (int64_t place = 0; place < side * side; ++place)
    picks[place % side].push_back(place);
  return permute(square, picks);
}

Vals Buffers::loadBlock(const Array &array, ArrayRef<Expr> offsets, int lanes,
                        ArrayRef<Expr> conditions) {
  if (!indices.varies(offsets[0]) || isContiguous(offsets[0], lanes))
    return {};
  if (Index rows = findRowsOfSquare(indices, e.target(), offsets, lanes);
      !rows.empty())
    return transpose(llvm::map_to_vector(
        rows, [&](const Expr &row) { return load(array, row, lanes); }));
  std::optional<Block> block =
      findUsableBlock(e.target(), indices, offsets, lanes);
  if (!block)
    return {};
  Vals runs;
  for (int64_t run : block->runs)
    runs.push_back(load(array, block->base + run + laneVariable(lanes), lanes,
                        conditions));
  return permute(runs, block->places);
}

bool Buffers::storeBlock(const Array &array, ArrayRef<Expr> offsets, int lanes,
                         ArrayRef<Val> values) {
  if (!indices.varies(offsets[0]) || isContiguous(offsets[0], lanes))
    return false;
  Vals vectors =
      llvm::map_to_vector<4>(values, [&](Val x) { return splat(x, lanes); });
  if (Index rows = findRowsOfSquare(indices, e.target(), offsets, lanes);
      !rows.empty()) {
    for (auto [row, value] : llvm::zip_equal(rows, transpose(vectors)))
      store(array, row, lanes, value);
    return true;
  }
  std::optional<Block> block =
      findUsableBlock(e.target(), indices, offsets, lanes);
  if (!block || !block->isExact)
    return false;
  SmallVector<SmallVector<int64_t>> picks(values.size(),
                                          SmallVector<int64_t>(lanes));
  for (int64_t pick = 0; const SmallVector<int64_t> &places : block->places)
    for (int64_t place : places)
      picks[place / lanes][place % lanes] = pick++;
  Vals runs = permute(vectors, picks);
  for (auto [run, value] : llvm::zip_equal(block->runs, runs))
    store(array, block->base + run + laneVariable(lanes), lanes, value);
  return true;
}

} // namespace kiln
