#include "CompiledFolder.h"

#include "Toolchain.h"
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

/// Without --target, the CPU comes first, and then the only other family.
static std::string chooseFolder(const Session &session, StringRef given) {
  if (!listPrograms(given).empty())
    return given.str();
  if (!session.options.targets.empty())
    return joinPath(given, session.onlyTarget().familyName());
  const std::string &name = session.options.name;
  SmallVector<StringRef> families{"cpu", "cuda", "vulkan"};
  llvm::erase_if(families, [&](StringRef family) {
    std::set<std::string> names = listPrograms(joinPath(given, family));
    return name.empty() ? names.empty() : !names.contains(name);
  });
  if (families.empty())
    refuse("'{0}' holds no compiled program{1}", given,
           name.empty() ? "" : " named " + name);
  if (families.size() > 1 && families.front() != "cpu")
    refuse("'{0}' is compiled for {1}; choose with --target", given,
           llvm::join(families, " and "));
  return joinPath(given, families.front());
}

CompiledFolder::CompiledFolder(Session &session, StringRef given) {
  std::string folder = chooseFolder(session, given);
  // A compilation into the folder changes its files only under this lock.
  FolderLock lock(folder, /*waits=*/true);
  name = chooseProgram(folder, session.options.name);
  auto pathOf = [&](const std::string &file) -> const std::string & {
    return *session.filesRead.insert(joinPath(folder, file)).first;
  };
  manifestPath = pathOf(name + suffix::manifest.str());
  weightsPath = pathOf(name + suffix::weights.str());
  nlohmann::json sorted = readJSONFile(manifestPath);
  manifest = sorted;
  if (manifest.at("format") != manifestFormat)
    refuse("the manifest in '{0}' has format {1}; expected {2}", folder,
           manifest["format"].dump(), manifestFormat);
  target = orRefuse(Target::parse(manifest.at("target").get<std::string>()));
  if (!session.options.targets.empty() &&
      target.family != session.onlyTarget().family)
    refuse("'{0}' is compiled for {1}, not for {2}", folder, target.name,
           session.onlyTarget().familyName());
  if (!isNative(target))
    refuse("this processor cannot run code for {0}", target.name);

  auto readListed = [&](const std::string &file) {
    auto contents = readFile(pathOf(file));
    if (!llvm::count(sorted.at("files"), nlohmann::json(describeFile(
                                             file, {contents->getBuffer()}))))
      refuse("'{0}' is not the file that its manifest lists; compile again",
             contents->getBufferIdentifier());
    return contents;
  };
  fusedTexts[manifest.at("variant")] = readListed(name + suffix::fused.str());
  for (const Json &faster : manifest.at("faster_variants")) {
    std::string variant = faster.at("variant");
    fusedTexts[variant] = readListed(name + fusedSuffixOf(variant));
  }
  object = readListed(name + suffix::object.str());
  for (const Json &file : manifest.at("files"))
    if (file.at("path") == libraryFile(name))
      library = readListed(libraryFile(name));
}

} // namespace kiln
