#include "kiln/Execute/Random.h"

#include "kiln/Tensor/Elements.h"
#include "kiln/Tensor/Strided.h"
#include "llvm/ADT/StableHashing.h"

namespace kiln {

Random makeRandom(uint64_t seed, uint64_t stream) {
  return Random(llvm::stable_hash_combine(seed, stream));
}

void fillRandomly(const Tensor &tensor, uint64_t seed,
                  function_ref<double(Random &, int64_t)> draw) {
  Tensor parts = tensor.parts();
  forEachRun(parts.size(), 1 << 14, [&](int64_t first, int64_t count) {
    Random random = makeRandom(seed, first);
    std::vector<double> values(count);
    for (int64_t i = 0; i < count; ++i)
      values[i] = draw(random, first + i);
    store<double>(parts, first, values);
  });
}

} // namespace kiln
