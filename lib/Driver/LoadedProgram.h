// What run, verify and bench work on: a compiled folder, ready to run.
#ifndef KILN_LIB_DRIVER_LOADEDPROGRAM_H
#define KILN_LIB_DRIVER_LOADEDPROGRAM_H

#include "CompiledFolder.h"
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

  /// The names of the variants, the fastest first.
  std::vector<std::string> listVariants() const;
  /// Loads `variant`, or if that is empty the fastest that the device can run.
  void choose(const std::string &variant);
  /// The same, but gives the reason if the device cannot run the variant.
  std::optional<std::string> tryToChoose(const std::string &variant);

  /// These are for the chosen variant, whose fields stand first in the
  /// manifest.
  Target target;
  Json manifest;
  mlir::OwningOpRef<ProgramOp> program;
  Plan plan;
  std::optional<Executable> executable;

private:
  Session &session;
  std::optional<TemporaryFolder> temporary;
  CompiledFolder folder;
};

} // namespace kiln

#endif // KILN_LIB_DRIVER_LOADEDPROGRAM_H
