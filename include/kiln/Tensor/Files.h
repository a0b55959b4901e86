// The .npy and .safetensors formats. Every error names the file and the cause.
#ifndef KILN_TENSOR_FILES_H
#define KILN_TENSOR_FILES_H

#include "kiln/Tensor/Tensor.h"

namespace kiln {

/// The readers map the file, and copy only what is misaligned or stored in
/// another order. In .npy, which has no name for it, bf16 is '<V2'.
Expected<Tensor> readNpy(StringRef path);
Expected<NamedTensors> readSafetensors(StringRef path);

void writeNpy(const Tensor &tensor, raw_ostream &os);

/// Everything of a .safetensors file that comes before the elements of
/// `tensors`, which then follow in order with no gaps. The metadata comes
/// first, and the length of the whole is a multiple of `alignment`.
std::string
makeSafetensorsHeader(ArrayRef<std::pair<std::string, Tensor>> tensors,
                      const std::map<std::string, std::string> &metadata,
                      int64_t alignment);

} // namespace kiln

#endif // KILN_TENSOR_FILES_H
