// The tensors that a command line names.
#ifndef KILN_LIB_DRIVER_TENSORFILES_H
#define KILN_LIB_DRIVER_TENSORFILES_H

#include "Session.h"
#include "kiln/Plan/Plan.h"
#include "kiln/Tensor/Strided.h"

namespace kiln {

/// The tensors that the values of `flag` give: NAME=FILE, or a .safetensors
/// file from which those that have one of `names` are taken.
NamedTensors readTensors(Session &session, StringRef flag,
                         ArrayRef<std::string> values,
                         ArrayRef<StringRef> names);

/// Refuses, naming `flag`, unless `given` has each of the program's inputs.
void requireAllInputs(const Plan &plan, const NamedTensors &given,
                      StringRef flag);

/// Writes each tensor to `folder`, as NAME.npy.
void writeTensors(const Session &session, const NamedTensors &tensors,
                  StringRef folder);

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

/// `readTensors` for these inputs or outputs, as they are stored.
template <typename Op>
NamedTensors readDeclared(Session &session, StringRef flag,
                          ArrayRef<std::string> values,
                          ArrayRef<Op> declarations) {
  auto names =
      llvm::map_to_vector(declarations, [](Op op) { return op.getName(); });
  return flipColumnMajor(readTensors(session, flag, values, names),
                         declarations);
}

} // namespace kiln

#endif // KILN_LIB_DRIVER_TENSORFILES_H
