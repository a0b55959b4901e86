#include "Session.h"

#include "Aliases.h"
#include "Diagnostics.h"
#include "kiln/Support/Names.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Triple.h"

namespace kiln {

Session::Session(const Options &options)
    : options(options), diagnostics(sources, &context) {
  adaptDiagnostics(sources, context);
  context.loadDialect<KilnDialect>();
  context.printOpOnDiagnostic(false);
  if (options.threads > 0)
    llvm::parallel::strategy = llvm::hardware_concurrency(options.threads);
}

mlir::OwningOpRef<ProgramOp> Session::readSource() {
  Overrides changes = overrides();
  if (sources.getNumBuffers() == 0) {
    std::unique_ptr<llvm::MemoryBuffer> text = readFile(options.path);
    if (options.path == "-")
      text = llvm::MemoryBuffer::getMemBufferCopy(text->getBuffer(),
                                                  "stdin." + options.format);
    else
      filesRead.insert(options.path);
    sources.AddNewSourceBuffer(std::move(text), llvm::SMLoc());
  }
  mlir::OwningOpRef<ProgramOp> program = readProgram(sources, context, changes);
  if (!program)
    throw Failure{};
  markAliases(*program, options.aliases);
  return program;
}

std::pair<std::string, std::string> splitAssignment(StringRef flag,
                                                    StringRef text) {
  auto [name, value] = text.split('=');
  if (name.empty() || value.empty())
    refuseUsage("{0}: expected NAME=VALUE, got '{1}'", flag, text);
  return {name.str(), value.str()};
}

Tolerance parseTolerance(StringRef flag, StringRef text) {
  Tolerance triple;
  for (StringRef part : llvm::split(text, ',')) {
    auto [key, value] = part.split('=');
    StringRef name = key.trim();
    double *field = name == "ulp"   ? &triple.ulp
                    : name == "abs" ? &triple.abs
                    : name == "rel" ? &triple.rel
                                    : nullptr;
    if (!field || value.trim().getAsDouble(*field) || !std::isfinite(*field) ||
        *field < 0)
      refuseUsage("{0}: expected any of ulp, abs and rel, as in "
                  "ulp=4,abs=1e-6, got '{1}'",
                  flag, part);
  }
  return triple;
}

Tuning &Session::tuning() {
  if (tuned || options.tuning.empty())
    return tuned ? *tuned : tuned.emplace();
  Expected<Tuning> parsed = Tuning::parse(
      readFile(*filesRead.insert(options.tuning).first)->getBuffer());
  if (!parsed)
    refuse("'{0}' is not a tuning file: {1}", options.tuning,
           llvm::toString(parsed.takeError()));
  return tuned.emplace(std::move(*parsed));
}

Overrides Session::overrides() const {
  Overrides changes{.floats = parseDType(options.floats)};
  for (const std::string &text : options.dims) {
    auto [name, value] = splitAssignment("--dim", text);
    auto [first, last] = StringRef(value).split("..");
    auto &[low, high] = changes.dims[name];
    if (first.getAsInteger(10, low) ||
        (first == value ? first : last).getAsInteger(10, high) || low < 0 ||
        low > high)
      refuseUsage("--dim: expected a size or bounds, as in {0}=8 or "
                  "{0}=1..64, got '{1}'",
                  name, text);
  }
  for (const std::string &text : options.params) {
    auto [name, value] = splitAssignment("--param", text);
    changes.params[name] = value;
  }
  return changes;
}

std::vector<Target> Session::targets() const {
  std::vector<std::string> spellings = options.targets;
  if (spellings.empty())
    spellings = {"cpu"};
  std::vector<Target> all;
  for (const std::string &spelling : spellings) {
    Expected<Target> target = Target::parse(spelling, options.cpu);
    if (!target)
      refuseUsage("{0}", llvm::toString(target.takeError()));
    if (!llvm::Triple(target->host.triple).isOSBinFormatELF())
      refuseUsage("Kiln writes only ELF objects, which '{0}' does not use",
                  target->host.triple);
    for (const Target &other : all)
      if (other.family == target->family)
        refuseUsage("--target: '{0}' and '{1}' would both write the folder {2}",
                    other.name, target->name, other.familyName());
    all.push_back(std::move(*target));
  }
  return all;
}

Target Session::onlyTarget() const {
  if (options.targets.size() > 1)
    refuseUsage("--target: expected one target, got {0}",
                options.targets.size());
  return targets().front();
}

std::string Session::programName() const {
  std::string name =
      toIdentifier(!options.name.empty() ? options.name
                   : options.path == "-" ? "stdin"
                                         : llvm::sys::path::stem(options.path));
  if (name.empty() || !llvm::isAlpha(name.front()))
    name = "model_" + name;
  if (!options.name.empty() && name != options.name)
    refuseUsage("--name: expected a letter, then letters, digits and "
                "underscores, got '{0}'",
                options.name);
  if (name == "kiln")
    refuseUsage("the name 'kiln' is the runtime's; choose another with --name");
  return name;
}

} // namespace kiln
