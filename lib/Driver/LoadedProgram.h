// What run, verify and bench work on: a compiled folder, ready to run.
#ifndef KILN_LIB_DRIVER_LOADEDPROGRAM_H
#define KILN_LIB_DRIVER_LOADEDPROGRAM_H

#include "Compilation.h"
#include "kiln/Execute/Inputs.h"

namespace kiln {

class LoadedProgram {
public:
  /// If the command names a program, compiles it to a temporary folder first.
  explicit LoadedProgram(Session &session);

  /// Those of --input, and the sizes that they and --dim decide.
  ProgramInputs givenInputs() const;
  /// The given inputs, and seeded ones for the rest.
  ProgramInputs allInputs() const;

  /// Those of --expect.
  NamedTensors expectedOutputs() const;
  /// Writes each output to the output folder, as NAME.npy.
  void writeOutputs(NamedTensors outputs) const;

  Json manifest;
  mlir::OwningOpRef<ProgramOp> program;
  Plan plan;
  std::optional<Executable> executable;

private:
  void open(StringRef folder, const std::string &name);

  Session &session;
  bool isFolder;
};

} // namespace kiln

#endif // KILN_LIB_DRIVER_LOADEDPROGRAM_H
