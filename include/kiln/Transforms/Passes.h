// The passes over a program, in the order that they run.
#ifndef KILN_TRANSFORMS_PASSES_H
#define KILN_TRANSFORMS_PASSES_H

#include "kiln/Dialect/Ops.h"
#include "kiln/Support/Target.h"
#include "mlir/IR/OwningOpRef.h"

namespace kiln {

/// Turns kiln.dynamic_truncate and kiln.check into scalars that the host reads.
void involveHost(ProgramOp program);

/// Writes scans as reductions, sorts as kiln.exchange, and kiln.scatter as one
/// of whole rows.
void expandSequences(ProgramOp program, const Target &target);

/// Leaves no op that computes with complex numbers.
void lowerComplex(ProgramOp program);

/// Removes what is dead, repeated or does nothing, and folds widening
/// conversions into contractions. No result changes.
void simplify(ProgramOp program);

/// Gives the factors of an i32 product a narrower type, if they fit one. No
/// result changes.
void narrowIntegerProducts(ProgramOp program, const Target &target);

/// Turns a*b + c into fma, where the product has no other use and c is no
/// product.
void contractFma(ProgramOp program);

/// Computes an elementwise op just once along the axes that only repeat.
void sinkBroadcasts(ProgramOp program);

/// Writes transposed convolutions as plain ones, and as products of matrices
/// those that the target's engines cannot follow.
void lowerConvolutions(ProgramOp program, const Target &target);

/// Joins the small products of a batch that have a factor in common.
void shareFactors(ProgramOp program, const Target &target);

/// On a CPU, has a product with few rows convert and scale its own weights.
void keepWeightsNarrow(ProgramOp program, const Target &target);

/// Joins products of one tensor with several weights.
void mergeSiblings(ProgramOp program);

/// Moves a softmax's division past the product that it feeds.
void delayNormalization(ProgramOp program);

/// Makes a long mean and its variance read their tensor once.
void mergeMoments(ProgramOp program, const Target &target);

/// Stores each weight that multiplies a vector with its depth last, so that it
/// is read in order.
void layOutVectorWeights(ProgramOp program);

/// Splits in two each reduction that has too few results to fill the target.
void splitReductions(ProgramOp program, const Target &target);

/// Gives the factors of each matrix product a layout that its engine can read,
/// by way of kiln.materialize, and cuts f32 factors into pieces for matrix
/// units.
void chooseLayouts(ProgramOp program, const Target &target);

/// Moves what depends only on weights and constants to a program of its own, to
/// be run once, at compile time; null if there is nothing to move. The new
/// program takes its weights as they were declared, and each of its outputs
/// becomes a weight of `program` with an empty file and that name as its key.
mlir::OwningOpRef<ProgramOp> foldWeights(ProgramOp program);

/// Puts every computing op into a kiln.blueprint.
void fuse(ProgramOp program, const Target &target);

/// Gives each blueprint its kind.
void classify(ProgramOp program);

struct PassOptions {
  bool contractFma = true;
  /// Called with each pass's name once it has run.
  std::function<void(StringRef)> afterPass;
};

/// Runs all the passes, which leave only declarations, constants, barriers
/// and blueprints. Gives the program that `foldWeights` split off, unfused, or
/// null. That one goes through here too, for the host, with `folds` false.
mlir::OwningOpRef<ProgramOp> runPasses(ProgramOp program, const Target &target,
                                       const PassOptions &options, bool folds);

/// Erases the ops that no output depends on.
void removeDeadOps(ProgramOp program);

/// Makes each of the above a pass that kiln-opt can name.
void registerPasses();

} // namespace kiln

#endif // KILN_TRANSFORMS_PASSES_H
