#include "Fault.h"

namespace kiln {

SourceFile::SourceFile(llvm::SourceMgr &sources, MLIRContext &context)
    : sources(sources) {
  const auto *buffer = sources.getMemoryBuffer(sources.getMainFileID());
  fileName = mlir::StringAttr::get(&context, buffer->getBufferIdentifier());
  contents = buffer->getBuffer();
  contents.consume_front("\xEF\xBB\xBF");
}

Location SourceFile::locate(const char *where, Location otherwise) const {
  auto position = llvm::SMLoc::getFromPointer(where);
  unsigned file = sources.getMainFileID();
  if (sources.FindBufferContainingLoc(position) != file)
    return otherwise;
  // SourceMgr's own functions scan the line, and a generated file may be one
  // long line.
  const auto &buffer = sources.getBufferInfo(file);
  unsigned line = buffer.getLineNumber(where);
  const char *begin = buffer.getPointerForLineNumber(line);
  return mlir::FileLineColLoc::get(fileName, line, where - begin + 1);
}

const char *SourceFile::find(Location location) const {
  auto place = dyn_cast<mlir::FileLineColLoc>(location);
  if (!place || place.getFilename() != fileName)
    return nullptr;
  return sources
      .FindLocForLineAndColumn(sources.getMainFileID(), place.getLine(),
                               place.getColumn())
      .getPointer();
}

Location SourceFile::start() const {
  return mlir::FileLineColLoc::get(fileName, 1, 1);
}

} // namespace kiln
