// How the front end reports a mistake in a program. The first one ends the
// reading: it is thrown, gathers context on its way out, and `readProgram`
// turns it into a diagnostic. No exception leaves the library.
#ifndef KILN_LIB_FRONTEND_FAULT_H
#define KILN_LIB_FRONTEND_FAULT_H

#include "kiln/Dialect/Types.h"
#include "kiln/Support/Names.h"
#include "llvm/Support/SourceMgr.h"

namespace kiln {

struct Fault {
  std::string message;
  /// The offending character. Without one, or if it lies outside the user's
  /// file, the fault is reported at the builder's location.
  const char *where = nullptr;
  /// The calls of the user's functions that led here, innermost first.
  std::vector<Location> calls;
};

template <typename... Args>
[[noreturn]] void failAt(const char *where, const char *pattern,
                         Args &&...args) {
  throw Fault{kiln::format(pattern, std::forward<Args>(args)...), where};
}

template <typename... Args>
[[noreturn]] void fail(const char *pattern, Args &&...args) {
  failAt(nullptr, pattern, std::forward<Args>(args)...);
}

/// The user's file.
class SourceFile {
public:
  SourceFile(llvm::SourceMgr &sources, MLIRContext &context);

  StringRef name() const { return fileName; }
  /// Without the byte-order mark, if there is one.
  StringRef text() const { return contents; }
  /// The location of a character; `otherwise` if it is not in this file.
  Location locate(const char *where, Location otherwise) const;
  /// The way back; null if `location` is not in this file.
  const char *find(Location location) const;
  Location start() const;

private:
  llvm::SourceMgr &sources;
  mlir::StringAttr fileName;
  StringRef contents;
};

} // namespace kiln

#endif // KILN_LIB_FRONTEND_FAULT_H
