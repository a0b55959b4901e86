// Hopper's asynchronous units, as any skeleton may use them. A tile in shared
// memory is made of rows of 128 bytes, swizzled in groups of eight.
#ifndef KILN_LIB_CODEGEN_HOPPER_H
#define KILN_LIB_CODEGEN_HOPPER_H

#include "Walk.h"

namespace kiln::hopper {

constexpr int64_t rowBytes = 128;
constexpr int warpgroupThreads = 128;

/// The i32 address of `bytes` new bytes of shared memory.
Val allocate(Emitter &e, int64_t bytes);

/// Copies boxes of a tensor between its buffer and shared memory. Reads outside
/// the tensor give zeros, and writes there are dropped.
class Copier {
public:
  /// A box is `boxRows` entries of the grid's second level.
  Copier(Evaluator &evaluator, Launch &launch, int buffer, DType dtype,
         Grid grid, int64_t boxRows);

  /// With `everyone`, into all the workgroups of the cluster.
  void load(const Point &corner, Val tile, Val barrier,
            bool everyone = false) const;
  void store(const Point &corner, Val tile) const;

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

/// A factor of wgmma in shared memory.
struct Operand {
  Val tile;
  /// If not, each row holds 64 entries of the free axis, and the next 64 start
  /// `chunkBytes` later.
  bool rowsRunAlongDepth;
  int64_t chunkBytes = 64 * rowBytes;
};

/// Starts adding a product that is 64 deep to `sums`, a warpgroup's 64 rows,
/// and waits until no more than `pending` products are running.
Vals multiply(DType dtype, const Operand &a, const Operand &b,
              ArrayRef<Val> sums, int pending);
Vals awaitProducts(ArrayRef<Val> sums);

/// The row and column of the pair sums[2 * pair], sums[2 * pair + 1], in
/// `thread` of a warpgroup.
std::pair<Expr, Expr> locatePair(const Expr &thread, int64_t pair);

} // namespace kiln::hopper

#endif // KILN_LIB_CODEGEN_HOPPER_H
