#include "LoadedProgram.h"

#include "TensorFiles.h"
#include "Toolchain.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Path.h"

namespace fs = llvm::sys::fs;

namespace kiln {

/// The names of the programs that are compiled in `folder`.
static std::set<std::string> listPrograms(StringRef folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (StringRef name = llvm::sys::path::filename(entry->path());
        name.consume_back(suffix::manifest))
      names.insert(name.str());
  return names;
}

static std::string chooseProgram(StringRef folder, const std::string &wanted) {
  std::set<std::string> names = listPrograms(folder);
  if (names.empty())
    refuse("'{0}' holds no compiled program", folder);
  if (names.contains(wanted))
    return wanted;
  if (!wanted.empty() || names.size() > 1)
    refuse("'{0}' holds {1}; choose with --name", folder,
           llvm::join(names, " and "));
  return *names.begin();
}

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

LoadedProgram::LoadedProgram(Session &session)
    : session(session), isFolder(fs::is_directory(session.options.path)) {
  const Options &options = session.options;
  if (!isFolder) {
    TemporaryFolder &folder = temporary.emplace();
    StagedFiles files(session.filesRead);
    Compilation(session, chooseTargetToRun(session))
        .stage(files, folder.path());
    files.commit();
    name = session.programName();
    open(folder.path());
    return;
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
  StringRef family =
      options.targets.empty() ? "cpu" : session.onlyTarget().familyName();
  std::string folder = options.path;
  if (listPrograms(folder).empty())
    folder = joinPath(folder, family);
  name = chooseProgram(folder, options.name);
  open(folder);
  if (!options.targets.empty() && target.familyName() != family)
    refuse("'{0}' is compiled for {1}, not for {2}", folder,
           whole["target"].get<std::string>(), family);
}

void LoadedProgram::open(StringRef folder) {
  // A compilation into the folder changes its files only under this lock.
  FolderLock lock(folder, /*waits=*/true);
  auto pathOf = [&](StringRef ending) -> const std::string & {
    return *session.filesRead.insert(joinPath(folder, name + ending)).first;
  };
  nlohmann::json sorted = readJSONFile(pathOf(suffix::manifest));
  whole = manifest = sorted;
  if (manifest.at("format") != manifestFormat)
    refuse("the manifest in '{0}' has format {1}; expected {2}", folder,
           manifest["format"].dump(), manifestFormat);
  auto readListed = [&](StringRef ending) {
    std::string file = name + ending.str();
    auto contents = readFile(pathOf(ending));
    if (!llvm::count(sorted.at("files"), nlohmann::json(describeFile(
                                             file, {contents->getBuffer()}))))
      refuse("'{0}' is not the file that its manifest lists; compile again",
             contents->getBufferIdentifier());
    return contents;
  };
  fusedTexts[whole.at("variant")] = readListed(suffix::fused);
  for (const Json &faster : whole.at("faster_variants")) {
    std::string variant = faster.at("variant");
    fusedTexts[variant] = readListed(fusedSuffixOf(variant));
  }
  target = orRefuse(Target::parse(whole.at("target").get<std::string>()));
  if (!isNative(target))
    refuse("this processor cannot run code for {0}", target.name);
  weightsPath = pathOf(suffix::weights);
  object = readListed(suffix::object);
  choose(session.options.variant);
}

std::vector<std::string> LoadedProgram::listVariants() const {
  std::vector<std::string> names{whole.at("variant")};
  for (const Json &faster : whole.at("faster_variants"))
    names.insert(names.begin(), faster.at("variant"));
  return names;
}

void LoadedProgram::choose(const std::string &variant) {
  executable.emplace(
      llvm::MemoryBuffer::getMemBuffer(object->getMemBufferRef(), false), name,
      kiln_options{.weights_path = weightsPath.c_str(),
                   .threads = session.options.threads,
                   .variant = variant.empty() ? nullptr : variant.c_str()});
  std::string chosen = executable->module().variant;
  manifest = whole;
  for (const Json &faster : whole.at("faster_variants"))
    if (faster.at("variant") == chosen)
      manifest.update(faster);
  if (!fusedTexts.contains(chosen))
    refuse("the manifest of {0} lacks the variant {1}", name, chosen);
  target = orRefuse(Target::parse(target.spell(chosen)));

  mlir::OwningOpRef<Operation *> parsed = mlir::parseSourceString(
      fusedTexts[chosen]->getBuffer(), &session.context);
  if (!llvm::isa_and_present<ProgramOp>(parsed.get()))
    refuse("'{0}' is no fused program that Kiln can read",
           fusedTexts[chosen]->getBufferIdentifier());
  program = cast<ProgramOp>(parsed.release());
  plan = makePlan(*program, name);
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
  if (isFolder)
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
