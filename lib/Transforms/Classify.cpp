#include "kiln/Analysis/Kind.h"
#include "kiln/Transforms/Passes.h"

namespace kiln {

void classify(ProgramOp program) {
  for (BlueprintOp blueprint : program.getOps<BlueprintOp>())
    blueprint.setKind(nameOf(kindOf(blueprint)));
}

} // namespace kiln
