// What the readers of tensor files share.
#ifndef KILN_TENSOR_MAPPEDFILE_H
#define KILN_TENSOR_MAPPEDFILE_H

#include "kiln/Tensor/Tensor.h"
#include "llvm/Support/MemoryBuffer.h"

namespace kiln {

class MappedFile {
public:
  /// Refuses an empty file and a Git LFS pointer.
  static Expected<MappedFile> open(StringRef path);

  StringRef contents() const { return buffer->getBuffer(); }

  /// An error that begins with the file's name.
  template <typename... Args>
  Error complain(const char *pattern, Args &&...args) const {
    return makeError("{0}: {1}", buffer->getBufferIdentifier(),
                     format(pattern, std::forward<Args>(args)...));
  }

  /// Removes from `rest` the first `length` bytes, which messages call `what`.
  Expected<StringRef> take(StringRef &rest, uint64_t length,
                           StringRef what) const;
  /// Removes a little-endian length of `width` bytes, and the header that it
  /// measures.
  Expected<StringRef> takeHeader(StringRef &rest, int width) const;

  /// The tensor whose elements are exactly `bytes`, a part of the contents.
  Expected<Tensor> makeTensor(DType dtype, ArrayRef<int64_t> shape,
                              StringRef bytes, StringRef what) const;

private:
  std::shared_ptr<llvm::MemoryBuffer> buffer;
};

/// Text from a file, cut short and escaped for a message.
std::string quote(StringRef text);

} // namespace kiln

#endif // KILN_TENSOR_MAPPEDFILE_H
