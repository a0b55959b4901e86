#include "Files.h"

#include "kiln/Support/Failure.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

namespace fs = llvm::sys::fs;

namespace kiln {

std::string joinPath(StringRef folder, const llvm::Twine &name) {
  llvm::SmallString<128> path(folder);
  llvm::sys::path::append(path, name);
  return std::string(path);
}

static void check(std::error_code error, StringRef action, StringRef path) {
  if (error)
    refuse("cannot {0} '{1}': {2}", action, path, error.message());
}

std::unique_ptr<llvm::MemoryBuffer> readFile(StringRef path) {
  auto contents = llvm::MemoryBuffer::getFile(path);
  check(contents.getError(), "read", path);
  return std::move(*contents);
}

StagedFiles::~StagedFiles() {
  for (const auto &[temporary, path] : staged)
    (void)fs::remove(temporary);
}

void StagedFiles::add(StringRef path, function_ref<void(raw_ostream &)> write) {
  StringRef folder = llvm::sys::path::parent_path(path);
  if (!folder.empty())
    check(fs::create_directories(folder), "create the folder", folder);
  if (fs::exists(path) && !fs::is_regular_file(path))
    refuse("cannot write '{0}': it is not a regular file", path);
  // Only the last part is a pattern, since a folder's name may hold a '%'.
  llvm::SmallString<32> name;
  fs::createUniquePath(".kiln-%%%%%%%%%%%%%%%%", name, /*MakeAbsolute=*/false);
  std::string temporary = joinPath(folder, name);
  std::error_code error;
  llvm::raw_fd_ostream os(temporary, error, fs::CD_CreateNew);
  check(error, "write", path);
  llvm::sys::RemoveFileOnSignal(temporary);
  staged.emplace_back(temporary, path);
  write(os);
  os.close();
  error = os.error();
  os.clear_error();
  check(error, "write", path);
}

void StagedFiles::add(StringRef path, ArrayRef<StringRef> pieces) {
  add(path, [&](raw_ostream &os) {
    for (StringRef piece : pieces)
      os << piece;
  });
}

void StagedFiles::commit() {
  for (const auto &[temporary, path] : staged) {
    check(fs::rename(temporary, path), "write", path);
    std::erase(retired, path);
  }
  staged.clear();
  for (const std::string &path : retired)
    check(fs::remove(path), "remove", path);
}

TemporaryFolder::TemporaryFolder() {
  check(fs::createUniqueDirectory("kiln", location), "create the folder",
        location);
}

} // namespace kiln
