#include "kiln/Tensor/MappedFile.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Alignment.h"
#include "llvm/Support/Process.h"

#include <cstring>
#include <sys/mman.h>

namespace kiln {

Expected<MappedFile> MappedFile::open(StringRef path) {
  auto buffer = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                            /*RequiresNullTerminator=*/false);
  if (!buffer)
    return makeError("{0}: {1}", path, buffer.getError().message());
  MappedFile file;
  file.buffer = std::move(*buffer);
  if (file.contents().empty())
    return file.complain("the file is empty");
  if (file.contents().starts_with("version https://git-lfs"))
    return file.complain("this is a Git LFS pointer, not the data; fetch it "
                         "with `git lfs pull`");
  return file;
}

Expected<StringRef> MappedFile::take(StringRef &rest, uint64_t length,
                                     StringRef what) const {
  if (length > rest.size())
    return complain("the file is truncated: {0} takes {1} bytes, but {2} are "
                    "left",
                    what, length, rest.size());
  return std::exchange(rest, rest.drop_front(length)).take_front(length);
}

Expected<StringRef> MappedFile::takeHeader(StringRef &rest, int width) const {
  // The limit that the safetensors format sets.
  constexpr uint64_t maxLength = 100'000'000;
  Expected<StringRef> field = take(rest, width, "the header's length");
  if (!field)
    return field;
  uint64_t length = 0;
  std::memcpy(&length, field->data(), width);
  if (length > maxLength)
    return complain("expected a header of at most {0} bytes, got {1}; the file "
                    "is damaged or in another format",
                    maxLength, length);
  return take(rest, length, "the header");
}

Expected<Tensor> MappedFile::makeTensor(DType dtype, ArrayRef<int64_t> shape,
                                        StringRef bytes, StringRef what) const {
  if (constexpr size_t maxRank = 64; shape.size() > maxRank)
    return complain("{0} has {1} axes; a tensor has at most {2}", what,
                    shape.size(), maxRank);
  // The strides of an empty tensor must not overflow either.
  int64_t volume = bytesOf(dtype);
  for (int64_t extent : shape)
    if (extent < 0 || llvm::MulOverflow(volume, extent ? extent : 1, volume))
      return complain("the shape of {0} is too large", what);
  // Pages that no tensor needs any more stop counting as the process's memory.
  auto release = [file = buffer, size = bytes.size()](char *first) {
    size_t page = llvm::sys::Process::getPageSizeEstimate();
    size_t skipped = llvm::offsetToAlignedAddr(first, llvm::Align(page));
    if (file->getBufferKind() == llvm::MemoryBuffer::MemoryBuffer_MMap &&
        !std::less<const char *>()(first, file->getBufferStart()) &&
        std::less<const char *>()(first, file->getBufferEnd()) &&
        skipped < size)
      madvise(first + skipped, (size - skipped) / page * page, MADV_DONTNEED);
  };
  Tensor mapped(dtype, shape, {const_cast<char *>(bytes.data()), release});
  if (size_t needed = mapped.bytes().size(); needed != bytes.size())
    return complain("{0} is {1}: {2} takes {3} bytes, but there are {4}", what,
                    needed > bytes.size() ? "truncated" : "too long",
                    mapped.typeName(), needed, bytes.size());
  if (dtype == DType::Bool &&
      llvm::any_of(bytes.bytes(), [](uint8_t byte) { return byte > 1; }))
    return complain("{0} has a bool that is neither 0 nor 1", what);
  if (llvm::isAddrAligned(llvm::Align(bytesOf(dtype)), bytes.data()))
    return mapped;
  Tensor aligned(dtype, shape);
  llvm::copy(bytes, aligned.bytes().begin());
  return aligned;
}

std::string quote(StringRef text) {
  constexpr size_t longest = 120;
  std::string escaped;
  llvm::raw_string_ostream os(escaped);
  llvm::printEscapedString(text.take_front(longest), os);
  return format("'{0}{1}'", escaped, text.size() > longest ? "..." : "");
}

} // namespace kiln
