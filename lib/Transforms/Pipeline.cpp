#include "Control.h"
#include "kiln/Transforms/Passes.h"
#include "mlir/IR/Verifier.h"

namespace kiln {

/// `separate`, if there is one, takes out what is known ahead.
static mlir::OwningOpRef<ProgramOp>
runAll(ProgramOp program, const Target &target, const PassOptions &options,
       mlir::OwningOpRef<ProgramOp> (*separate)(ProgramOp)) {
  auto done = [&](StringRef name) {
    assert(succeeded(mlir::verify(program)));
    if (options.afterPass)
      options.afterPass(name);
  };
  mlir::OwningOpRef<ProgramOp> early;
  involveHost(program), done("involve-host");
  expandSequences(program, target), done("expand-sequences");
  lowerComplex(program), done("lower-complex");
  simplify(program), done("simplify");
  narrowIntegerProducts(program, target), done("narrow-integer-products");
  lowerConvolutions(program, target), done("lower-convolutions");
  if (options.contractFma)
    contractFma(program), done("contract-fma");
  sinkBroadcasts(program), done("sink-broadcasts");
  shareFactors(program, target), done("share-factors");
  keepWeightsNarrow(program, target), done("keep-weights-narrow");
  mergeSiblings(program), done("merge-siblings");
  delayNormalization(program), done("delay-normalization");
  mergeMoments(program, target), done("merge-moments");
  layOutVectorWeights(program), done("lay-out-vector-weights");
  splitReductions(program, target), done("split-reductions");
  chooseLayouts(program, target), done("choose-layouts");
  simplify(program), done("simplify");
  // Factors in pieces bring reductions of their own.
  if (target.subgroupMatrices || target.cooperative.rows > 0)
    splitReductions(program, target), done("split-reductions");
  if (separate)
    early = separate(program), done("fold-weights");
  fuse(program, target), done("fuse");
  classify(program), done("classify");
  overwriteInputs(program), done("overwrite-inputs");
  compileRegions(program, [&](ProgramOp region, bool repeats) {
    return runAll(region, target, options, repeats ? hoistInvariants : nullptr);
  });
  return early;
}

mlir::OwningOpRef<ProgramOp> runPasses(ProgramOp program, const Target &target,
                                       const PassOptions &options, bool folds) {
  return runAll(program, target, options, folds ? foldWeights : nullptr);
}

} // namespace kiln
