#include "kiln/Execute/Random.h"

#include "kiln/Tensor/Elements.h"
#include "kiln/Tensor/Strided.h"
#include "llvm/ADT/StableHashing.h"

namespace kiln {

Random makeRandom(uint64_t seed, uint64_t stream) {
  return Random(llvm::stable_hash_combine(seed, stream));
}

void fillRandomly(const Tensor &tensor, uint64_t seed,
                  function_ref<double(Random &)> draw) {
  Tensor parts = tensor.parts();
  forEachRun(std::min(parts.size(), randomPeriod), 1 << 14,
             [&](int64_t first, int64_t count) {
               Random random = makeRandom(seed, first);
               std::vector<double> values(count);
               for (double &value : values)
                 value = draw(random);
               store<double>(parts, first, values);
             });
  char *bytes = parts.bytes().data();
  forEachRun(std::ssize(parts.bytes()), randomPeriod * bytesOf(parts.dtype()),
             [&](int64_t first, int64_t count) {
               if (first > 0)
                 std::copy_n(bytes, count, bytes + first);
             });
}

} // namespace kiln
