#include "LoadedProgram.h"

#include "TensorFiles.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Signals.h"

namespace kiln {

/// Plain `cuda` stands for the GPU that is present.
static Target chooseTargetToRun(const Session &session) {
  Target target = session.onlyTarget();
  if (!llvm::is_contained(session.options.targets, "cuda"))
    return target;
  int arch = 0;
  orRefuse(kiln_cuda_arch(0, &arch));
  return arch == target.cudaArch
             ? target
             : orRefuse(Target::parse(format("cuda:sm_{0}", arch)));
}

/// Gives the folder that holds the compiled program.
static StringRef
compileUnlessFolder(Session &session,
                    std::optional<TemporaryFolder> &temporary) {
  const Options &options = session.options;
  if (!llvm::sys::fs::is_directory(options.path)) {
    StringRef folder = temporary.emplace().path();
    StagedFiles files(session.filesRead);
    Compilation(session, chooseTargetToRun(session)).stage(files, folder);
    files.commit();
    return folder;
  }
  for (auto [flag, isGiven] : {std::pair{"--alias", !options.aliases.empty()},
                               {"--cpu", !options.cpu.empty()},
                               {"--float", !options.floats.empty()},
                               {"--fp-contract", options.fpContract == "off"},
                               {"--param", !options.params.empty()},
                               {"--sample", !options.samples.empty()},
                               {"--tuning", !options.tuning.empty()},
                               {"--weights", !options.weights.empty()}})
    if (isGiven)
      refuseUsage("{0} needs a program, and '{1}' is a compiled folder", flag,
                  options.path);
  return options.path;
}

LoadedProgram::LoadedProgram(Session &session)
    : session(session),
      folder(session, compileUnlessFolder(session, temporary)) {
  if (temporary)
    llvm::sys::RemoveFileOnSignal(folder.weightsPath);
  target = folder.target;
  choose(session.options.variant);
}

std::vector<std::string> LoadedProgram::listVariants() const {
  std::vector<std::string> names{folder.manifest.at("variant")};
  for (const Json &faster : folder.manifest.at("faster_variants"))
    names.insert(names.begin(), faster.at("variant"));
  return names;
}

void LoadedProgram::choose(const std::string &variant) {
  executable.emplace(
      llvm::MemoryBuffer::getMemBuffer(folder.object->getMemBufferRef(), false),
      folder.name,
      kiln_options{.weights_path = folder.weightsPath.c_str(),
                   .threads = session.options.threads,
                   .variant = variant.empty() ? nullptr : variant.c_str()});
  std::string chosen = executable->module().variant;
  manifest = folder.manifest;
  for (const Json &faster : folder.manifest.at("faster_variants"))
    if (faster.at("variant") == chosen)
      manifest.update(faster);
  if (!folder.fusedTexts.contains(chosen))
    refuse("the manifest of {0} lacks the variant {1}", folder.name, chosen);
  target = orRefuse(Target::parse(target.spell(chosen)));

  mlir::OwningOpRef<Operation *> parsed = mlir::parseSourceString(
      folder.fusedTexts[chosen]->getBuffer(), &session.context);
  if (!llvm::isa_and_present<ProgramOp>(parsed.get()))
    refuse("'{0}' is no fused program that Kiln can read",
           folder.fusedTexts[chosen]->getBufferIdentifier());
  program = cast<ProgramOp>(parsed.release());
  plan = makePlan(*program, folder.name);
  for (auto [number, kernel] : llvm::enumerate(plan.kernels))
    kernel.name = manifest.at("kernels").at(number).at("name");
}

std::optional<std::string>
LoadedProgram::tryToChoose(const std::string &variant) try {
  choose(variant);
  return std::nullopt;
} catch (const UnsupportedDevice &refusal) {
  return refusal.message;
}

NamedTensors LoadedProgram::expectedOutputs() const {
  return readDeclared(session, "--expect", session.options.expected,
                      ArrayRef(plan.outputs));
}

void LoadedProgram::writeOutputs(NamedTensors outputs) const {
  writeTensors(session,
               flipColumnMajor(std::move(outputs), ArrayRef(plan.outputs)),
               session.options.outputFolder);
}

ProgramInputs LoadedProgram::givenInputs() const {
  ProgramInputs given;
  // For a program, --dim has done its work already.
  if (!temporary)
    for (const auto &[name, bounds] : session.overrides().dims) {
      if (!manifest.at("dims").contains(name))
        refuse("--dim: the compiled program has no dimension '{0}' that is "
               "given at run time",
               name);
      if (bounds.first != bounds.second)
        refuseUsage("--dim: expected one size for '{0}', since the program is "
                    "compiled already",
                    name);
      given.sizes[name] = bounds.first;
    }
  given.tensors = readDeclared(session, "--input", session.options.inputs,
                               ArrayRef(plan.inputs));
  inferSizes(plan, given.tensors, given.sizes);
  return given;
}

ProgramInputs LoadedProgram::allInputs() const {
  auto [sizes, tensors] = givenInputs();
  return completeInputs(plan, tensors, sizes, session.options.seed);
}

} // namespace kiln
