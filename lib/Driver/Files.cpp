#include "Files.h"

#include "kiln/Support/Failure.h"
#include "kiln/Support/Parsing.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

#include <nlohmann/json.hpp>

#include <csignal>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace fs = llvm::sys::fs;
using llvm::sys::path::filename;

namespace kiln {

constexpr StringRef hiddenPrefix = ".kiln-unfinished-";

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
  auto contents = llvm::MemoryBuffer::getFileOrSTDIN(path);
  check(contents.getError(), "read", path);
  return std::move(*contents);
}

nlohmann::json readJSONFile(StringRef path) {
  auto value = parseJSONObject<nlohmann::json>(readFile(path)->getBuffer());
  if (!value)
    refuse("{0}:{1}", path, llvm::toString(value.takeError()));
  return std::move(*value);
}

FolderLock::FolderLock(StringRef folder, bool waits)
    : descriptor(
          open(folder.str().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      held(flock(descriptor, waits ? LOCK_EX : LOCK_EX | LOCK_NB) == 0) {}

FolderLock::~FolderLock() { close(descriptor); }

StagedFiles::~StagedFiles() {
  for (const Folder &folder : llvm::make_second_range(folders))
    if (folder.inUse)
      (void)fs::remove_directories(folder.hidden);
}

static void removeAbandoned(StringRef folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error, /*follow_symlinks=*/false),
       end;
       !error && entry != end; entry.increment(error))
    if (filename(entry->path()).starts_with(hiddenPrefix) &&
        entry->type() == fs::file_type::directory_file &&
        FolderLock(entry->path(), /*waits=*/false).isHeld())
      (void)fs::remove_directories(entry->path());
}

StagedFiles::Folder &StagedFiles::folderOf(StringRef path) {
  llvm::SmallString<128> parent(llvm::sys::path::parent_path(path));
  if (parent.empty())
    parent = ".";
  Folder &folder = folders[std::string(parent)];
  if (folder.inUse)
    return folder;
  check(fs::create_directories(parent), "create the folder", parent);
  FolderLock lock(parent, /*waits=*/true);
  removeAbandoned(parent);
  // Only the last part is a pattern, since a folder's name may hold a '%'.
  llvm::SmallString<32> name;
  fs::createUniquePath(hiddenPrefix + "%%%%%%%%%%%%%%%%", name,
                       /*MakeAbsolute=*/false);
  folder.hidden = joinPath(parent, name);
  check(fs::create_directory(folder.hidden), "write", path);
  folder.inUse.emplace(folder.hidden, /*waits=*/true);
  return folder;
}

bool StagedFiles::isInput(StringRef path) const {
  return fs::exists(path) && llvm::any_of(inputs, [&](StringRef input) {
           return fs::equivalent(input, path);
         });
}

void StagedFiles::add(StringRef path, function_ref<void(raw_ostream &)> write) {
  if (fs::exists(path) && !fs::is_regular_file(path))
    refuse("cannot write '{0}': it is not a regular file", path);
  Folder &folder = folderOf(path);
  std::string temporary = joinPath(folder.hidden, filename(path));
  std::error_code error;
  llvm::raw_fd_ostream os(temporary, error, fs::CD_CreateNew);
  check(error, "write", path);
  llvm::sys::RemoveFileOnSignal(temporary);
  // LLVM has just taken this signal, and would report a size limit as a crash.
  std::signal(SIGXFSZ, SIG_IGN);
  folder.added.push_back(path.str());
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

void StagedFiles::retire(StringRef path) {
  folderOf(path).retired.insert(path.str());
}

using Move = std::pair<std::string, std::string>;

static void moveAllOrNone(ArrayRef<Move> moves) {
  for (auto [done, move] : llvm::enumerate(moves))
    if (std::error_code error = fs::rename(move.first, move.second)) {
      for (const auto &[from, to] : llvm::reverse(moves.take_front(done)))
        (void)fs::rename(to, from);
      refuse("cannot move '{0}' to '{1}': {2}", move.first, move.second,
             error.message());
    }
}

namespace {

/// An interrupt takes effect only when this goes. A mask would not do, since
/// another thread would then take the signal.
class DeferredInterrupts {
public:
  DeferredInterrupts() {
    struct sigaction note = {};
    note.sa_handler = [](int number) { pending = number; };
    note.sa_flags = SA_RESTART;
    for (int number : {SIGHUP, SIGINT, SIGTERM})
      sigaction(number, &note, &earlier[number]);
  }
  DeferredInterrupts(const DeferredInterrupts &) = delete;
  DeferredInterrupts &operator=(const DeferredInterrupts &) = delete;
  ~DeferredInterrupts() {
    for (const auto &[number, action] : earlier)
      sigaction(number, &action, nullptr);
    if (int number = pending.exchange(0))
      std::raise(number);
  }

private:
  static inline std::atomic<int> pending;
  std::map<int, struct sigaction> earlier;
};

} // namespace

void StagedFiles::commit() {
  for (const Folder &folder : llvm::make_second_range(folders))
    for (const std::string &path : folder.added)
      if (isInput(path))
        refuse("cannot write '{0}': it is one of this command's inputs", path);
  for (auto &[parent, folder] : folders) {
    FolderLock lock(parent, /*waits=*/true);
    // All the earlier files leave before a new one comes, so the two sets never
    // mix. They are only moved here, since freeing a large file takes long. A
    // lone file is replaced in one step.
    std::vector<Move> moves;
    std::erase_if(folder.retired,
                  [&](StringRef path) { return isInput(path); });
    folder.retired.insert(folder.added.begin(), folder.added.end());
    for (const std::string &path : folder.retired)
      if (folder.retired.size() > 1 && fs::is_regular_file(path))
        moves.emplace_back(path, format("{0}/{1}{2}", folder.hidden,
                                        hiddenPrefix, moves.size()));
    for (const std::string &path : folder.added)
      moves.emplace_back(joinPath(folder.hidden, filename(path)), path);
    DeferredInterrupts deferred;
    moveAllOrNone(moves);
  }
}

void writeFile(StringRef path, const Paths &inputs,
               function_ref<void(raw_ostream &)> write) {
  StagedFiles files(inputs);
  files.add(path, write);
  files.commit();
}

TemporaryFolder::TemporaryFolder() {
  check(fs::createUniqueDirectory("kiln", location), "create the folder",
        location);
}

} // namespace kiln
