// Runs any pass alone, for lit tests. A .kiln or .json input goes through the
// front end first, so that a test can be a few lines of the text language.
#include "kiln/Frontend/Frontend.h"
#include "kiln/Transforms/Passes.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace kiln;
namespace cl = llvm::cl;

namespace {
enum class Form : uint8_t { Dialect, Text, JSON };
} // namespace

static cl::opt<Form> form(
    "emit", cl::desc("Read the input as a program, and write it as"),
    cl::values(clEnumValN(Form::Dialect, "dialect", "IR, after any passes"),
               clEnumValN(Form::Text, "kiln", "the text language"),
               clEnumValN(Form::JSON, "json", "JSON")));

static cl::opt<bool> opReference("op-reference",
                                 cl::desc("Write docs/ops.md, and stop"));

static LogicalResult processProgram(StringRef text, StringRef name,
                                    mlir::DialectRegistry &registry,
                                    const mlir::MlirOptMainConfig &config,
                                    raw_ostream &os) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name),
                             {});
  mlir::SourceMgrDiagnosticHandler report(sources, &context);
  mlir::OwningOpRef<ProgramOp> program = readProgram(sources, context, {});
  if (!program)
    return failure();
  if (form != Form::Dialect) {
    (form == Form::Text ? writeText : writeJSON)(*program, os);
    return success();
  }
  std::string dialect;
  llvm::raw_string_ostream stream(dialect);
  program->print(stream, mlir::OpPrintingFlags().enableDebugInfo());
  return mlir::MlirOptMain(os, llvm::MemoryBuffer::getMemBuffer(dialect),
                           registry, config);
}

/// With --split-input-file, each part keeps the line numbers of the whole file.
static LogicalResult processPrograms(const llvm::MemoryBuffer &input,
                                     mlir::DialectRegistry &registry,
                                     raw_ostream &os) {
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  SmallVector<StringRef> parts;
  input.getBuffer().split(parts, config.inputSplitMarker(),
                          config.inputSplitMarker().empty() ? 0 : -1);
  std::string linesBefore;
  bool passed = true;
  for (StringRef part : parts) {
    passed &= succeeded(processProgram(linesBefore + part.str(),
                                       input.getBufferIdentifier(), registry,
                                       config, os));
    linesBefore.append(part.count('\n'), '\n');
  }
  return success(passed);
}

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registry.insert<KilnDialect>();
  registerPasses();
  auto [inputName, outputName] = mlir::registerAndParseCLIOptions(
      argc, argv, "Kiln's pass driver\n", registry);
  if (opReference) {
    MLIRContext context;
    writeOpReference(context, llvm::outs());
    return EXIT_SUCCESS;
  }
  if (!form.getNumOccurrences() && !inputName.ends_with(".kiln") &&
      !inputName.ends_with(".json"))
    return mlir::asMainReturnCode(
        mlir::MlirOptMain(argc, argv, inputName, outputName, registry));

  std::string problem;
  auto input = mlir::openInputFile(inputName, &problem);
  auto output = input ? mlir::openOutputFile(outputName, &problem) : nullptr;
  if (!output) {
    llvm::errs() << problem << '\n';
    return EXIT_FAILURE;
  }
  output->keep();
  return mlir::asMainReturnCode(
      processPrograms(*input, registry, output->os()));
}
