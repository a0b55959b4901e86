#include "Commands.h"
#include "Compilation.h"
#include "Kernels.h"
#include "Text.h"
#include "Toolchain.h"
#include "llvm/Support/Path.h"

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

static void emitSchedules(Session &session) {
  Target target = session.onlyTarget();
  FusedProgram fused(session, target);
  for (const Plan::Kernel &kernel : fused.plan.kernels)
    llvm::outs()
        << kernel.name << ' '
        << describe(session.tuning().choose(kernel.blueprint(), target)).dump()
        << '\n';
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
  else if (stage == "schedules")
    emitSchedules(session);
  else if (stage == "manifest")
    llvm::outs() << toText(Compilation(session, session.onlyTarget()).manifest);
  else
    emitKernels(session, stage);
}

/// The path as Make and Ninja read it.
static std::string escapePath(StringRef path) {
  if (path.find_first_of("\n\r\t\\;|") != StringRef::npos)
    refuse("a depfile cannot name '{0}'", path);
  std::string text;
  for (char c : path) {
    text += c == '$' ? "$" : StringRef(" #:").contains(c) ? "\\" : "";
    text += c;
  }
  return text;
}

/// Make takes a '=' for an assignment only in a line's first word, or in the
/// first after the colon. The compiler stands there.
static std::string makeDepfile(const Paths &objects, const Paths &sources) {
  auto list = [](const Paths &paths) {
    return llvm::join(llvm::map_range(paths, escapePath), " ");
  };
  std::string text = format("{0}: {1} {2}\n", list(objects),
                            escapePath(findCompiler()), list(sources));
  // With an empty rule, a file that has since been renamed does not stop Make.
  for (StringRef path : sources)
    if (path.find_first_of("=%") == StringRef::npos &&
        !llvm::sys::path::stem(path).empty())
      text += escapePath(path) + ":\n";
  return text;
}

/// An index or a flag that is chosen from inexact values has no such limit.
static void checkMaxError(const CompiledVariant &compiled,
                          const Tolerance &limit) {
  for (auto [kernel, promise] :
       llvm::zip_equal(compiled.plan.kernels, compiled.promises))
    for (auto [output, result] :
         llvm::zip_equal(promise.outputs, kernel.blueprint().getOutputs())) {
      if (output.chosen || output.isWithin(limit, dtypeOf(result)))
        continue;
      Operation *cause = output.cause;
      refuseAt(cause ? cause->getLoc() : result.getLoc(),
               "on {0}, {1} promises {2}, and --max-error asks for {3}{4}{5}",
               compiled.target.name, kernel.name,
               output.tolerance
                   ? formatTolerance(describeTolerance(output.tolerance))
                   : "no bound",
               formatTolerance(describeTolerance(limit)),
               cause ? "; the error comes mostly from this " : "",
               cause ? cause->getName().stripDialect() : "");
    }
}

static std::string summarise(const CompiledVariant &compiled,
                             StringRef folder) {
  const Plan &plan = compiled.plan;
  auto unbounded =
      llvm::count_if(compiled.promises, [](const Promise &promise) {
        return !promise.tolerance();
      });
  return format(
      "{0}: {1} for {2}, {3}{4} in {5}, {6} of weights, {7} of workspace\n",
      folder, plan.name, compiled.target.name,
      countOf(plan.kernels.size(), "kernel"),
      unbounded ? format(" ({0} with no error bound)", unbounded) : "",
      countOf(plan.steps.size(), "step"), formatAmount(plan.weightsBytes, "B"),
      formatAmount(plan.workspaceBytes, "B"));
}

void compileCommand(Session &session) {
  const Options &options = session.options;
  if (!options.emit.empty())
    return emitStage(session, options.emit);
  if (options.outputFolder.empty())
    refuseUsage("compile needs -o DIR, or --emit STAGE");
  std::optional<Tolerance> limit;
  if (!options.maxError.empty())
    limit = parseTolerance("--max-error", options.maxError);
  StagedFiles files(session.filesRead);
  Paths objects;
  std::string summary;
  for (const Target &target : session.targets()) {
    Compilation compilation(session, target);
    if (limit)
      for (const CompiledVariant &variant : compilation.variants)
        checkMaxError(variant, *limit);
    std::string folder = joinPath(options.outputFolder, target.familyName());
    compilation.stage(files, folder);
    objects.insert(joinPath(folder, compilation.plan.name + suffix::object));
    for (const CompiledVariant &variant : compilation.variants)
      summary += summarise(variant, folder);
  }
  if (!options.depfile.empty())
    files.add(options.depfile, {makeDepfile(objects, session.filesRead)});
  files.commit();
  if (!options.quiet)
    llvm::outs() << summary;
}

} // namespace kiln
