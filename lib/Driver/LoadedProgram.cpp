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
    TemporaryFolder folder;
    StagedFiles files(session.filesRead);
    Compilation(session, chooseTargetToRun(session))
        .stage(files, folder.path());
    files.commit();
    open(folder.path(), session.programName());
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
  open(folder, chooseProgram(folder, options.name));
  std::string target = manifest.at("target");
  if (!options.targets.empty() && !StringRef(target).starts_with(family))
    refuse("'{0}' is compiled for {1}, not for {2}", folder, target, family);
}

void LoadedProgram::open(StringRef folder, const std::string &name) {
  // A compilation into the folder changes its files only under this lock.
  FolderLock lock(folder, /*waits=*/true);
  auto pathOf = [&](StringRef ending) -> const std::string & {
    return *session.filesRead.insert(joinPath(folder, name + ending)).first;
  };
  nlohmann::json sorted = readJSONFile(pathOf(suffix::manifest));
  manifest = sorted;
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
  mlir::OwningOpRef<Operation *> parsed = mlir::parseSourceString(
      readListed(suffix::fused)->getBuffer(), &session.context);
  if (!llvm::isa_and_present<ProgramOp>(parsed.get()))
    refuse("'{0}' holds no fused program that Kiln can read", folder);
  program = cast<ProgramOp>(parsed.release());
  plan = makePlan(*program, name);

  std::string target = manifest.at("target");
  if (!isNative(orRefuse(Target::parse(target))))
    refuse("this processor cannot run code for {0}", target);
  std::string weights = pathOf(suffix::weights);
  executable.emplace(readListed(suffix::object), name,
                     kiln_options{.weights_path = weights.c_str(),
                                  .threads = session.options.threads});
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
