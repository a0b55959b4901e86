// Each skeleton emits the whole body of a kernel, and says how to launch it.
#ifndef KILN_LIB_CODEGEN_SKELETONS_H
#define KILN_LIB_CODEGEN_SKELETONS_H

#include "Walk.h"

namespace kiln {

Launch emitMap(Evaluator &evaluator, const Schedule &schedule);
Launch emitReduce(Evaluator &evaluator, const Schedule &schedule);

/// The engines of a Contract.
Launch emitRegisterTiles(Evaluator &evaluator, const Tiling &tiling);
Launch emitSharedTiles(Evaluator &evaluator, const Tiling &tiling);
Launch emitSubgroupTiles(Evaluator &evaluator, const Tiling &tiling);
Launch emitWarpgroupTiles(Evaluator &evaluator, const Tiling &tiling);

/// The engines of a Stream.
Launch emitRegisterStream(Evaluator &evaluator, const Tiling &tiling);
Launch emitSharedStream(Evaluator &evaluator, const Tiling &tiling);
Launch emitWarpgroupTotals(Evaluator &evaluator, const Tiling &tiling);
Launch emitWarpgroupChain(Evaluator &evaluator, const Tiling &tiling);

/// Gives the first anchor the values of these sums.
void defineSums(Evaluator &evaluator, ArrayRef<Point> points,
                ArrayRef<Val> sums);

/// A factor of a Contract, as the type that is accumulated; zero past the
/// depth.
Val readFactor(Evaluator &evaluator, const Node *factor, const Point &point);
Val readFactor(Evaluator &evaluator, const Node &sum, const Node *factor,
               const Axis &depth, const Point &point);
/// Likewise for a link's computed factor.
Val readFactor(Evaluator &evaluator, const Link &link, const Point &point);

/// The batch, the row block and the column block of a Contract's block
/// `number`. Those with numbers close together share much of what they read.
Index locateBlock(const Expr &number, ArrayRef<Expr> counts, int64_t bandRows);
/// Gives each block a workgroup. This is the batch, the first row and the first
/// column of its own.
Index locateOwnBlock(Evaluator &evaluator, const Tiling &tiling,
                     Launch &launch);

} // namespace kiln

#endif // KILN_LIB_CODEGEN_SKELETONS_H
