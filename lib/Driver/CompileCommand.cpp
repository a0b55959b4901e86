#include "Commands.h"
#include "Compilation.h"
#include "Kernels.h"

namespace kiln {

static void emitKernels(Session &session, StringRef stage) {
  Target target = session.onlyTarget();
  bool vulkan = target.family == Target::Vulkan;
  if (!(stage == "machine" || (stage == "llvm" && !vulkan) ||
        stage == std::array{"asm", "ptx", "spirv"}[target.family]))
    refuseUsage("--emit: the target {0} has no stage '{1}'", target.name,
                stage);
  FusedProgram fused(session, target);
  std::vector<CompiledKernel> kernels =
      compileKernels(fused.plan, target, session.tuning(),
                     stage == "machine"          ? KernelStage::Machine
                     : stage == "llvm" || vulkan ? KernelStage::Lowered
                                                 : KernelStage::Code);
  if (stage == "ptx")
    llvm::outs() << collectPTX(kernels, target);
  else
    for (const CompiledKernel &kernel : kernels)
      llvm::outs() << kernel.code;
}

static void emitStage(Session &session, StringRef stage) {
  if (stage == "dialect")
    llvm::outs() << *session.readSource() << '\n';
  else if (stage == "kiln")
    writeText(*session.readSource(), llvm::outs());
  else if (stage == "json")
    writeJSON(*session.readSource(), llvm::outs());
  else if (stage == "fused")
    llvm::outs() << *FusedProgram(session, session.onlyTarget()).program
                 << '\n';
  else
    emitKernels(session, stage);
}

/// The paths as Make and Ninja read them.
static std::string escapePaths(const std::set<std::string> &paths) {
  std::string text;
  for (const std::string &path : paths) {
    if (StringRef(path).find_first_of("\n\r\t\\;|=") != StringRef::npos)
      refuse("a depfile cannot name '{0}'", path);
    text += text.empty() ? "" : " ";
    for (char c : path) {
      text += c == '$' ? "$" : StringRef(" #:").contains(c) ? "\\" : "";
      text += c;
    }
  }
  return text;
}

void compileCommand(Session &session) {
  const Options &options = session.options;
  if (!options.emit.empty())
    return emitStage(session, options.emit);
  if (options.outputFolder.empty())
    refuseUsage("compile needs -o DIR, or --emit STAGE");
  StagedFiles files;
  std::set<std::string> objects, sources{options.path};
  for (const Target &target : session.targets()) {
    Compilation compilation(session, target);
    std::string folder = joinPath(options.outputFolder, target.familyName());
    compilation.stage(files, folder);
    objects.insert(joinPath(folder, compilation.plan.name + suffix::object));
    for (const std::string &path : compilation.store.filesRead())
      sources.insert(path);
  }
  if (!options.depfile.empty())
    files.add(options.depfile,
              {escapePaths(objects), ": ", escapePaths(sources), "\n"});
  files.commit();
}

} // namespace kiln
