#include "kiln/Dialect/Interfaces.h"

#include "kiln/Dialect/Dialect.cpp.inc"
#include "kiln/Dialect/Interfaces.cpp.inc"

namespace kiln {

void KilnDialect::initialize() {
  addTypesAndAttributes();
  addProgramOps();
  addElementwiseOps();
  addViewOps();
  addReductionOps();
  addSequenceOps();
}

StringRef nameOf(Tag tag) {
  static constexpr StringRef names[] = {"Unary",     "Elementwise",
                                        "Reduction", "MatMul",
                                        "Transpose", "ArrayConstruct"};
  return names[static_cast<int>(tag)];
}

} // namespace kiln
