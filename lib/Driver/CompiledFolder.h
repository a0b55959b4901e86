// Finding and reading what `compile` wrote.
#ifndef KILN_LIB_DRIVER_COMPILEDFOLDER_H
#define KILN_LIB_DRIVER_COMPILEDFOLDER_H

#include "Compilation.h"

namespace kiln {

/// One program's files, all of one compilation.
struct CompiledFolder {
  /// `given` holds them, or has a folder for their family. --target and --name
  /// choose among several.
  CompiledFolder(Session &session, StringRef given);

  std::string name, manifestPath, weightsPath;
  Json manifest;
  Target target;
  /// `library` is null unless it was compiled with --shared.
  std::unique_ptr<llvm::MemoryBuffer> object, library;
  /// By variant.
  std::map<std::string, std::unique_ptr<llvm::MemoryBuffer>> fusedTexts;
};

} // namespace kiln

#endif // KILN_LIB_DRIVER_COMPILEDFOLDER_H
