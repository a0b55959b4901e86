// The inputs of a model in another format, which names its dynamic dimensions
// but gives them no bounds.
#ifndef KILN_LIB_FRONTEND_IMPORT_INPUTS_H
#define KILN_LIB_FRONTEND_IMPORT_INPUTS_H

#include "../Builder.h"

namespace kiln {

struct ForeignInput {
  struct Extent {
    /// Negative if the extent is dynamic.
    int64_t size;
    /// A name or a formula; if empty, one is made from the input's.
    std::string name;
  };
  std::string name;
  DType dtype;
  std::vector<Extent> extents;
};

/// Declares the inputs, and their dims with the bounds of --dim. --param gives
/// a dim a formula, or makes a constant of an input. --dim may also name one of
/// `tensors`.
Builder::Values declareForeignInputs(Builder &builder,
                                     std::vector<ForeignInput> inputs,
                                     ArrayRef<StringRef> tensors = {});

} // namespace kiln

#endif // KILN_LIB_FRONTEND_IMPORT_INPUTS_H
