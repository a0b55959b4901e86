// Reading files, and writing several so that all appear or none does.
#ifndef KILN_LIB_DRIVER_FILES_H
#define KILN_LIB_DRIVER_FILES_H

#include "kiln/Support/LLVM.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

namespace kiln {

std::string joinPath(StringRef folder, const llvm::Twine &name);

std::unique_ptr<llvm::MemoryBuffer> readFile(StringRef path);

/// Files are written under other names, and take their own at `commit`.
class StagedFiles {
public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles &) = delete;
  StagedFiles &operator=(const StagedFiles &) = delete;
  ~StagedFiles();

  /// Creates the file's folder too.
  void add(StringRef path, function_ref<void(raw_ostream &)> write);
  void add(StringRef path, ArrayRef<StringRef> pieces);
  /// Has `commit` remove the file, unless one of that name is added.
  void retire(StringRef path) { retired.push_back(path.str()); }
  void commit();

private:
  /// The temporary path and the final one.
  std::vector<std::pair<std::string, std::string>> staged;
  std::vector<std::string> retired;
};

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
