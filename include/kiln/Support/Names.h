// Users' names and places, as they are written into other files.
#ifndef KILN_SUPPORT_NAMES_H
#define KILN_SUPPORT_NAMES_H

#include "kiln/Support/LLVM.h"
#include "mlir/IR/Location.h"
#include "llvm/ADT/StringSet.h"

namespace kiln {

/// `text` with an underscore for each byte that a C identifier cannot hold.
std::string toIdentifier(StringRef text);

/// Hands out each name once, numbering those that are asked for again.
class UniqueNames {
public:
  std::string claim(StringRef wanted);

private:
  llvm::StringSet<> taken;
};

/// "; did you mean 'x'?" if one of `known` is close to `name`, else nothing.
std::string suggest(StringRef name, ArrayRef<StringRef> known);

/// The place in a file that `location` names, without the file's folder.
mlir::Location withoutFolder(mlir::Location location);
/// "mlp.kiln:8:19"; empty if `location` names no place in a file.
std::string placeOf(mlir::Location location);

} // namespace kiln

#endif // KILN_SUPPORT_NAMES_H
