// The workgroups of a kernel on Hopper's engine. Each stays for many blocks of
// the result. One thread, the producer, keeps rings of shared memory full of
// factors, and warpgroups of consumers multiply them, 64 rows each. The
// workgroups of a cluster take neighbouring blocks of rows.
#ifndef KILN_LIB_CODEGEN_HOPPER_CREW_H
#define KILN_LIB_CODEGEN_HOPPER_CREW_H

#include "Units.h"

namespace kiln::hopper {

/// The corner of a tile; `origin` has the batch.
struct Corner {
  Point origin;
  Expr row, column;
};

class Crew {
public:
  /// If `isUneven`, the later blocks of rows take longer, or the earlier do.
  Crew(Evaluator &evaluator, const Tiling &tiling, bool isUneven = false);

  /// `prefetch` is the producer's, before earlier kernels have finished.
  Launch run(function_ref<void()> prefetch, function_ref<void()> produce,
             function_ref<void()> consume);

  /// How many blocks this workgroup takes, and where each lies.
  Expr countRounds() const;
  Corner locateRound(const Expr &round) const;
  /// For each block in turn. `body` gets the number of the block's first tile,
  /// counted over all rounds, and says how many tiles the block had.
  void forEachBlock(function_ref<Expr(const Expr &round, const Corner &,
                                      const Expr &firstTile)>
                        body) const;

  /// The consumer's own rows of the workgroup's tile.
  Expr ownRow() const { return tiling.alternates ? 0 : warpgroup * 64; }
  /// Where the consumer thread's pairs lie, in a tile that is `columns` wide.
  Points locatePairs(const Corner &corner, const Axis &across,
                     int64_t columns) const;

  /// Consumers start their products in turn, so that the arithmetic of one
  /// overlaps the products of the next.
  void awaitTurn() const;
  void passTurn() const;
  /// A barrier for the consumers.
  void meet() const;

  Evaluator &evaluator;
  const Tiling &tiling;
  Launch launch;
  /// The workgroup's number in its cluster.
  Expr rank;
  /// A consumer's warpgroup, and its number in that.
  Expr warpgroup, thread;

private:
  bool isPaired;
  Shape counts;
  Expr clusters, cluster;
};

} // namespace kiln::hopper

#endif // KILN_LIB_CODEGEN_HOPPER_CREW_H
