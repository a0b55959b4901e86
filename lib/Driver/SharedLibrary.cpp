#include "SharedLibrary.h"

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

/// A build and an installation both keep it in lib, beside bin.
static std::string findRuntime() {
  using llvm::sys::path::parent_path;
  std::string program = llvm::sys::fs::getMainExecutable("kiln", nullptr);
  return joinPath(parent_path(parent_path(program)), "lib/libkiln_runtime.a");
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
  llvm::ErrorOr<std::string> linker = llvm::sys::findProgramByName(words[0]);
  if (!linker)
    refuse("--shared needs a C compiler to link with, and '{0}' was not found; "
           "name one in CC",
           words[0]);

  TemporaryFolder folder;
  std::string input = joinPath(folder.path(), "program.o"),
              output = joinPath(folder.path(), file), runtime = findRuntime(),
              soname = ("-Wl,-soname," + file).str();
  writeFile(input, {}, [&](raw_ostream &os) { os << object; });
  // The object itself does not call the DLPack entry. Unloading a library would
  // pull OpenMP's code from under its idle threads.
  words.append({"-shared", "-o", output, soname,
                "-Wl,-z,defs,-z,nodelete,-u,kiln_run_dlpack", input, runtime,
                "-ldl"});
  if (target.family == Target::CPU)
    words.push_back("-fopenmp");
  if (llvm::sys::ExecuteAndWait(*linker, words) != 0)
    refuse("'{0}' could not link {1}", words[0], file);
  return readFile(output)->getBuffer().str();
}

} // namespace kiln
