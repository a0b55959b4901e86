// Reading files, and writing several so that all appear or none does.
#ifndef KILN_LIB_DRIVER_FILES_H
#define KILN_LIB_DRIVER_FILES_H

#include "kiln/Support/LLVM.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <nlohmann/json_fwd.hpp>

#include <map>
#include <set>

namespace kiln {

using Paths = std::set<std::string>;

std::string joinPath(StringRef folder, const llvm::Twine &name);

/// "-" is the standard input.
std::unique_ptr<llvm::MemoryBuffer> readFile(StringRef path);
nlohmann::json readJSONFile(StringRef path);

/// Keeps other processes' locks off a folder until this goes, or the process.
class FolderLock {
public:
  FolderLock(StringRef folder, bool waits);
  FolderLock(const FolderLock &) = delete;
  FolderLock &operator=(const FolderLock &) = delete;
  ~FolderLock();
  bool isHeld() const { return held; }

private:
  int descriptor;
  bool held;
};

/// Files are written to a hidden folder beside their places, and move there at
/// `commit`. The next writer removes what a killed one left.
class StagedFiles {
public:
  /// None of `inputs` is ever replaced or removed.
  explicit StagedFiles(const Paths &inputs) : inputs(inputs) {}
  StagedFiles(const StagedFiles &) = delete;
  StagedFiles &operator=(const StagedFiles &) = delete;
  ~StagedFiles();

  /// Creates the file's folder too.
  void add(StringRef path, function_ref<void(raw_ostream &)> write);
  void add(StringRef path, ArrayRef<StringRef> pieces);
  /// Has `commit` remove the file, unless one of that name is added.
  void retire(StringRef path);
  /// Files appear in the order that they were added.
  void commit();

private:
  struct Folder {
    std::string hidden;
    std::optional<FolderLock> inUse;
    std::vector<std::string> added;
    Paths retired;
  };
  Folder &folderOf(StringRef path);
  bool isInput(StringRef path) const;

  const Paths &inputs;
  std::map<std::string, Folder> folders;
};

/// Writes one file, whole or not at all.
void writeFile(StringRef path, const Paths &inputs,
               function_ref<void(raw_ostream &)> write);

/// Removed, with all that it holds, when this goes.
class TemporaryFolder {
public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder() { (void)llvm::sys::fs::remove_directories(location); }
  StringRef path() const { return location; }

private:
  llvm::SmallString<128> location;
};

} // namespace kiln

#endif // KILN_LIB_DRIVER_FILES_H
