// What all the work of one command shares.
#ifndef KILN_LIB_DRIVER_SESSION_H
#define KILN_LIB_DRIVER_SESSION_H

#include "Files.h"
#include "kiln/Analysis/Kind.h"
#include "kiln/Driver/Driver.h"
#include "kiln/Frontend/Frontend.h"
#include "kiln/Plan/Tuning.h"
#include "kiln/Support/Failure.h"
#include "kiln/Support/Target.h"
#include "mlir/IR/Diagnostics.h"

namespace kiln {

class Session {
public:
  explicit Session(const Options &options);

  /// Reads the program that the command names, afresh at each call.
  mlir::OwningOpRef<ProgramOp> readSource();
  /// --dim, --param and --float.
  Overrides overrides() const;
  /// The file of --tuning, read at the first call.
  Tuning &tuning();
  /// --target, one of each family; the CPU if none is given.
  std::vector<Target> targets() const;
  /// The one target of a command that takes only one.
  Target onlyTarget() const;
  /// --name, or the program file's stem as a C identifier.
  std::string programName() const;

  const Options &options;
  MLIRContext context;
  llvm::SourceMgr sources;
  /// No output takes the place of one of these.
  Paths filesRead;

private:
  mlir::SourceMgrDiagnosticHandler diagnostics;
  std::optional<Tuning> tuned;
};

/// The halves of `text`, which is the value of `flag` and must be NAME=VALUE.
std::pair<std::string, std::string> splitAssignment(StringRef flag,
                                                    StringRef text);

/// The value of `flag`, such as "ulp=4,abs=1e-6". A part left out is zero.
Tolerance parseTolerance(StringRef flag, StringRef text);

} // namespace kiln

#endif // KILN_LIB_DRIVER_SESSION_H
