// Hopper's asynchronous units, as any skeleton may use them. A tile in shared
// memory is made of rows of 128 bytes, swizzled in groups of eight.
#ifndef KILN_LIB_CODEGEN_HOPPER_UNITS_H
#define KILN_LIB_CODEGEN_HOPPER_UNITS_H

#include "../Walk.h"
#include "kiln/Analysis/Grid.h"

namespace kiln::hopper {

constexpr int64_t rowBytes = 128;
constexpr int warpgroupThreads = 128;

/// The i32 address of `bytes` new bytes of shared memory.
Val allocate(Emitter &e, int64_t bytes);

/// Copies boxes of a tensor between its buffer and shared memory. Reads outside
/// the tensor give zeros, and writes there are dropped.
class Copier {
public:
  /// A box is `boxRows` entries of the grid's second level, or windows.
  Copier(Evaluator &evaluator, Launch &launch, int buffer, DType dtype,
         Grid grid, int64_t boxRows);

  /// With `everyone`, into all the workgroups of the cluster.
  void load(const Point &corner, Val tile, Val barrier,
            bool everyone = false) const;
  void store(const Point &corner, Val tile) const;
  /// Asks for the box to be brought as far as the L2 cache.
  void prefetch(const Point &corner) const;

private:
  /// The operand that names the box, given the number of its first value.
  std::string addBox(const Point &corner, Vals &operands) const;

  Evaluator &evaluator;
  Grid grid;
  Val map;
  int cluster;
};

/// Slots that a producer fills and consumers empty, in turn. Uses of the ring
/// are numbered from zero.
class Ring {
public:
  /// Thread 0 sets up the barriers; all must then pass `synchronize`.
  Ring(Evaluator &evaluator, int slots, int64_t slotBytes, int consumers,
       int cluster);

  Val slot(const Expr &use) const;
  /// Waits until the slot is empty, and gives the barrier for loads that fill
  /// it.
  Val beginFilling(const Expr &use) const;
  void awaitFull(const Expr &use) const;
  /// Called by all of a warpgroup; `thread` is the number within it.
  void release(const Expr &use, Val thread) const;

private:
  Val barrierOf(const Expr &use, bool full) const;
  void await(const Expr &use, bool full) const;

  Emitter &e;
  Indices &indices;
  int slots, cluster;
  int64_t slotBytes;
  Val memory, barriers;
};

/// A barrier for the workgroup, or for its whole cluster.
void synchronize(Emitter &e, int cluster);

/// The part of a factor that one wgmma takes: 16 entries of the depth. It is a
/// matrix descriptor, or for the left factor four registers.
struct Slice {
  Vals operands;
  bool transposed = false;
};
using Slices = SmallVector<Slice>;

/// The first `count` slices of a tile that is made of chunks 64 deep. Unless
/// its rows run along the depth, a chunk is made of squares of 64 by 64.
Slices sliceTile(Val tile, bool rowsRunAlongDepth, int64_t chunkBytes,
                 int64_t count);
/// A warpgroup's values, in the order of `locate`, as a left factor.
Slices sliceRegisters(ArrayRef<Val> pairs, DType dtype);

/// Starts adding the products of slices to `sums`, a warpgroup's 64 rows; with
/// no `sums`, to zeros.
Vals startProduct(DType dtype, ArrayRef<Slice> a, ArrayRef<Slice> b,
                  int64_t columns, ArrayRef<Val> sums = {});
/// Waits until no more than the last `pending` products are running.
Vals awaitProducts(ArrayRef<Val> sums, int pending = 0);

/// The row and the column of sums[`entry`] in `thread` of a warpgroup. An even
/// entry and the next are neighbours in a row, and go about as a pair.
std::pair<Expr, Expr> locate(const Expr &thread, const Expr &entry);
Vals pairUp(ArrayRef<Val> sums);

} // namespace kiln::hopper

#endif // KILN_LIB_CODEGEN_HOPPER_UNITS_H
