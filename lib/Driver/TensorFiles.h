// The tensors that a command line names.
#ifndef KILN_LIB_DRIVER_TENSORFILES_H
#define KILN_LIB_DRIVER_TENSORFILES_H

#include "kiln/Tensor/Strided.h"

namespace kiln {

/// The tensors that the values of `flag` give: NAME=FILE, or a .safetensors
/// file from which those that have one of `names` are taken.
NamedTensors readTensors(StringRef flag, ArrayRef<std::string> values,
                         ArrayRef<StringRef> names);

/// Writes each tensor to `folder`, as NAME.npy.
void writeTensors(const NamedTensors &tensors, StringRef folder);

/// Turns the tensors of these inputs or outputs from the shape that the program
/// declares to the one that it stores, or back.
template <typename Op>
NamedTensors flipColumnMajor(NamedTensors tensors, ArrayRef<Op> declarations) {
  for (Op op : declarations)
    if (auto entry = tensors.find(op.getName());
        op.getColumnMajor() && entry != tensors.end()) {
      Strided view = entry->second;
      std::ranges::reverse(view.axes);
      entry->second = view.copy();
    }
  return tensors;
}

} // namespace kiln

#endif // KILN_LIB_DRIVER_TENSORFILES_H
