#include "Toolchain.h"

#include "Files.h"
#include "kiln/Support/Failure.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

namespace kiln {

bool isNative(const Target &target) {
  return llvm::Triple(target.host.triple).getArch() ==
         llvm::Triple(llvm::sys::getProcessTriple()).getArch();
}

std::string findCompiler() {
  return llvm::sys::fs::getMainExecutable("kiln", nullptr);
}

/// A build and an installation both keep it in lib, beside bin.
static std::string findRuntime() {
  using llvm::sys::path::parent_path;
  return joinPath(parent_path(parent_path(findCompiler())),
                  "lib/libkiln_runtime.a");
}

/// Gives what the command `tool -o OUTPUT INPUT flags` makes of `contents`.
static std::string runTool(ArrayRef<StringRef> tool, StringRef inputName,
                           StringRef contents, ArrayRef<StringRef> flags,
                           StringRef need) {
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(tool[0]);
  if (!program)
    refuse("{0}, and '{1}' was not found", need, tool[0]);
  TemporaryFolder folder;
  std::string input = joinPath(folder.path(), inputName),
              output = joinPath(folder.path(), "output");
  writeFile(input, {}, [&](raw_ostream &os) { os << contents; });
  SmallVector<StringRef> words(tool);
  words.append({"-o", output, input});
  llvm::append_range(words, flags);
  if (llvm::sys::ExecuteAndWait(*program, words) != 0)
    refuse("{0}, and '{1}' failed", need, tool[0]);
  return readFile(output)->getBuffer().str();
}

std::string assemblePTX(StringRef ptx, const Target &target) {
  return runTool({"ptxas"}, "program.ptx", ptx, {"-arch", target.device.cpu},
                 "--cubin needs the CUDA toolkit's assembler");
}

std::string linkSharedLibrary(StringRef file, StringRef object,
                              const Target &target) {
  if (!isNative(target))
    refuse("--shared has a runtime only for this processor; for {0}, use "
           "kiln_add_library(... SHARED) in a cross build",
           target.name);
  std::string setting = llvm::sys::Process::GetEnv("CC").value_or("");
  SmallVector<StringRef> words;
  llvm::SplitString(setting, words);
  if (words.empty())
    words = {"cc"};
  std::string runtime = findRuntime(), soname = ("-Wl,-soname," + file).str();
  // The object itself does not call the DLPack entry. Unloading a library would
  // leak what its runtime keeps for the process, such as a Vulkan instance.
  SmallVector<StringRef> flags{
      runtime,   "-ldl", "-pthread",
      "-shared", soname, "-Wl,-z,defs,-z,nodelete,-u,kiln_run_dlpack"};
  return runTool(
      words, "program.o", object, flags,
      "a shared library needs a C compiler to link with, which CC may name");
}

} // namespace kiln
