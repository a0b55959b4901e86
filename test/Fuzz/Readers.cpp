// The libFuzzer target of each reader, which --reader=EXTENSION chooses.
// scripts/fuzz makes the seeds and runs them all.
#include "kiln/Frontend/Frontend.h"
#include "kiln/Tensor/Files.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/xxhash.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace kiln;

static StringRef reader;

static void require(bool holds, const llvm::Twine &complaint) {
  if (!holds)
    llvm::report_fatal_error(complaint);
}

/// The tensors' readers take a path.
static std::string pathOf(StringRef bytes) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 &&
              pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
          "cannot store the input");
  return format("/proc/self/fd/{0}", file);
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
                                         StringRef extension,
                                         std::string &error) {
  mlir::ScopedDiagnosticHandler keep(
      &context, [&](mlir::Diagnostic &said) { error += said.str(); });
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, "input." + extension), {});
  mlir::OwningOpRef<ProgramOp> program = readProgram(sources, context, {});
  require(program ? succeeded(mlir::verify(*program)) : !error.empty(),
          "an invalid program, or a refusal with no message: " + error);
  return program;
}

/// What is read can be written in both formats, and read again.
static void readAndWrite(StringRef text) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<KilnDialect>();
  std::string error;
  mlir::OwningOpRef<ProgramOp> program = read(context, text, reader, error);
  if (!program)
    return;
  for (auto [extension, write] :
       {std::pair{"kiln", &writeText}, {"json", &writeJSON}}) {
    std::string written;
    llvm::raw_string_ostream os(written);
    write(*program, os);
    bool isRead = static_cast<bool>(read(context, written, extension, error));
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
  if (reader == "npy") {
    touchIfRead(readNpy(pathOf(bytes)));
  } else if (reader == "safetensors") {
    touchIfRead(readSafetensors(pathOf(bytes)));
  } else {
    readAndWrite(bytes);
    std::set<std::string> dataFiles;
    if (reader == "onnx")
      touchIfRead(readONNXWeights(pathOf(bytes), dataFiles));
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
