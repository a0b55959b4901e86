#include "Diagnostics.h"

#include "kiln/Tensor/MappedFile.h"

namespace kiln {

/// A binary model has no lines to show, but its nodes have names.
static LogicalResult reportInModel(mlir::Diagnostic &diagnostic) {
  auto place = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
  if (!place || place.getLine() != 0)
    return failure();
  llvm::errs() << place.getFilename().getValue() << ": error: " << diagnostic;
  if (auto node = dyn_cast<mlir::NameLoc>(diagnostic.getLocation()))
    llvm::errs() << " (at the node " << quote(node.getName()) << ")";
  llvm::errs() << '\n';
  return success();
}

/// A generated file may be one line of megabytes, and a message may quote it.
static void printShortened(const llvm::SMDiagnostic &diagnostic, void *) {
  constexpr size_t longestLine = 200, longestMessage = 1000, reach = 40;
  StringRef line = diagnostic.getLineContents();
  if (line.size() <= longestLine)
    return diagnostic.print(nullptr, llvm::errs());
  std::string message = diagnostic.getMessage().str();
  if (message.size() > longestMessage)
    message.replace(longestMessage / 2, message.size() - longestMessage, "...");
  size_t column = diagnostic.getColumnNo(), before = std::min(column, reach);
  llvm::SMDiagnostic(format("{0}:{1}:{2}", diagnostic.getFilename(),
                            diagnostic.getLineNo(), column + 1),
                     diagnostic.getKind(), message)
      .print(nullptr, llvm::errs());
  llvm::errs() << line.substr(column - before, 2 * reach) << '\n';
  llvm::errs().indent(before) << "^\n";
}

void adaptDiagnostics(llvm::SourceMgr &sources, MLIRContext &context) {
  context.getDiagEngine().registerHandler(reportInModel);
  sources.setDiagHandler(printShortened);
}

} // namespace kiln
