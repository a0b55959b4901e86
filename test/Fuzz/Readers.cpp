// The libFuzzer target of each reader, which --reader=EXTENSION chooses.
// scripts/fuzz makes the seeds and runs them all.
#include "kiln/Frontend/Frontend.h"
#include "kiln/Tensor/Files.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/xxhash.h"

using namespace kiln;

static StringRef reader;

static void require(bool holds, const llvm::Twine &complaint) {
  if (!holds)
    llvm::report_fatal_error(complaint);
}

/// Models and tensors are read from their files.
static std::string store(StringRef bytes) {
  llvm::SmallString<128> path;
  int file = -1;
  require(!llvm::sys::fs::createTemporaryFile("kiln-fuzz", reader, file, path),
          "cannot store the input");
  llvm::raw_fd_ostream(file, /*shouldClose=*/true) << bytes;
  return std::string(path);
}

/// Hashing reads every byte, under the sanitizer's eye.
static void touch(const Tensor &tensor) {
  llvm::xxh3_64bits(std::string(tensor.bytes().data(), tensor.bytes().size()));
}

static void touch(const NamedTensors &tensors) {
  for (const auto &[name, tensor] : tensors)
    touch(tensor);
}

template <typename T> static void touchIfRead(Expected<T> result) {
  if (result)
    touch(*result);
  else
    llvm::consumeError(result.takeError());
}

/// A reader gives a valid program or an error, and never both.
static mlir::OwningOpRef<ProgramOp> read(MLIRContext &context, StringRef text,
                                         StringRef name, std::string &error) {
  mlir::ScopedDiagnosticHandler keep(
      &context, [&](mlir::Diagnostic &said) { error += said.str(); });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name),
                             {});
  mlir::OwningOpRef<ProgramOp> program = readProgram(sources, context, {});
  require(program ? succeeded(mlir::verify(*program)) : !error.empty(),
          "an invalid program, or a refusal with no message: " + error);
  return program;
}

/// What is read can be written in both formats, and read again.
static void readAndWrite(StringRef text, StringRef path) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<KilnDialect>();
  std::string error;
  mlir::OwningOpRef<ProgramOp> program = read(context, text, path, error);
  if (!program)
    return;
  for (auto [name, write] :
       {std::pair{"written.kiln", &writeText}, {"written.json", &writeJSON}}) {
    std::string written;
    llvm::raw_string_ostream os(written);
    write(*program, os);
    bool isRead = static_cast<bool>(read(context, written, name, error));
    require(isRead, "cannot read back what was written: " + error);
  }
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int *count, char ***arguments) {
  for (StringRef argument : ArrayRef(*arguments, *count))
    if (argument.consume_front("--reader="))
      reader = argument;
  require(!reader.empty(), "expected --reader=EXTENSION");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  StringRef bytes(reinterpret_cast<const char *>(data), size);
  std::string path = store(bytes);
  llvm::FileRemover remover(path);
  if (reader == "npy") {
    touchIfRead(readNpy(path));
  } else if (reader == "safetensors") {
    touchIfRead(readSafetensors(path));
  } else {
    readAndWrite(bytes, path);
    std::set<std::string> dataFiles;
    if (reader == "onnx")
      touchIfRead(readONNXWeights(path, dataFiles));
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
