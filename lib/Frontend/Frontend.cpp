// Picks the reader for a file, and reports what it throws.
#include "Readers.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Path.h"

namespace kiln {

static OwnedProgram read(const SourceFile &file, Builder &builder) {
  StringRef text = file.text();
  if (text.starts_with("version https://git-lfs."))
    fail("this is a Git LFS pointer, not the program; run 'git lfs pull'");
  if (llvm::hasUTF16ByteOrderMark({text.data(), text.size()}))
    fail("the file is UTF-16; save it as UTF-8");
  StringRef extension = llvm::sys::path::extension(file.name());
  if (extension.equals_insensitive(".kiln"))
    return readText(file, builder);
  if (extension.equals_insensitive(".json"))
    return readJSON(file, builder);
  if (extension.equals_insensitive(".mlir"))
    return readMLIR(file, builder);
  if (extension.equals_insensitive(".onnx"))
    return readONNX(file, builder);
  fail("expected a file name that ends in .kiln, .json, .mlir or .onnx");
}

mlir::OwningOpRef<ProgramOp> readProgram(llvm::SourceMgr &sources,
                                         MLIRContext &context,
                                         const Overrides &overrides) {
  SourceFile file(sources, context);
  Builder builder(file.start(), overrides);
  try {
    OwnedProgram program = read(file, builder);
    if (overrides.floats)
      narrowFloats(*program, *overrides.floats);
    return program;
  } catch (const Fault &fault) {
    mlir::InFlightDiagnostic error = mlir::emitError(
        file.locate(fault.where, builder.location), fault.message);
    for (Location call : fault.calls)
      error.attachNote(call) << "called from here";
    return nullptr;
  }
}

} // namespace kiln
