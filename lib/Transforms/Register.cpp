#include "kiln/Transforms/Passes.h"
#include "mlir/Pass/Pass.h"

namespace kiln {
namespace {

using Transform = void (*)(ProgramOp, const Target &);

/// Runs one of the functions of Passes.h, as the pass called `name`.
template <Transform transform>
class TransformPass : public mlir::PassWrapper<TransformPass<transform>,
                                               mlir::OperationPass<ProgramOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TransformPass)

  explicit TransformPass(StringRef name) : name(name) {}
  TransformPass(const TransformPass &other)
      : TransformPass::PassWrapper(other), name(other.name) {}

  StringRef getArgument() const override { return name; }

  void runOnOperation() override {
    Expected<Target> parsed = Target::parse(target);
    if (parsed)
      return transform(this->getOperation(), *parsed);
    this->getOperation().emitError(llvm::toString(parsed.takeError()));
    this->signalPassFailure();
  }

private:
  StringRef name;
  mlir::Pass::Option<std::string> target{*this, "target",
                                         llvm::cl::init("cpu:x86-64-v3")};
};

template <Transform transform> void add(StringRef name) {
  mlir::registerPass(
      [name] { return std::make_unique<TransformPass<transform>>(name); });
}

template <auto transform> void onAnyTarget(ProgramOp program, const Target &) {
  transform(program);
}

} // namespace

void registerPasses() {
  add<onAnyTarget<involveHost>>("involve-host");
  add<expandSequences>("expand-sequences");
  add<onAnyTarget<lowerComplex>>("lower-complex");
  add<onAnyTarget<simplify>>("simplify");
  add<onAnyTarget<contractFma>>("contract-fma");
  add<narrowIntegerProducts>("narrow-integer-products");
  add<lowerConvolutions>("lower-convolutions");
  add<shareFactors>("share-factors");
  add<keepWeightsNarrow>("keep-weights-narrow");
  add<chooseLayouts>("choose-layouts");
  add<onAnyTarget<foldWeights>>("fold-weights");
  add<splitReductions>("split-reductions");
  add<onAnyTarget<sinkBroadcasts>>("sink-broadcasts");
  add<onAnyTarget<layOutVectorWeights>>("lay-out-vector-weights");
  add<onAnyTarget<mergeSiblings>>("merge-siblings");
  add<onAnyTarget<delayNormalization>>("delay-normalization");
  add<mergeMoments>("merge-moments");
  add<fuse>("fuse");
  add<onAnyTarget<classify>>("classify");
}

} // namespace kiln
