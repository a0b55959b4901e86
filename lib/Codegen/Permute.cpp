// Split the sources in halves. What a result wants of each half is gathered in
// one vector, by the same method, and one shuffle joins the two. Results that
// leave room share those vectors.
#include "Permute.h"

namespace kiln {

using Picks = SmallVector<int64_t>;

/// The number of a vector among `vectors` that holds all of `wanted`, which
/// joins one of them if it fits.
static size_t placeAmong(SmallVector<Picks> &vectors, ArrayRef<int64_t> wanted,
                         size_t lanes) {
  if (vectors.empty() || vectors.back().size() + wanted.size() > lanes)
    vectors.emplace_back();
  llvm::append_range(vectors.back(), wanted);
  return vectors.size() - 1;
}

Vals permute(ArrayRef<Val> sources, ArrayRef<Picks> picks) {
  int64_t lanes = sources.front().lanes();
  Vals results;
  if (sources.size() <= 2) {
    for (Picks wanted : picks) {
      wanted.resize(lanes, wanted.front());
      results.push_back(kiln::shuffle(sources.front(), sources.back(), wanted));
    }
    return results;
  }

  size_t half = (sources.size() + 1) / 2;
  int64_t middle = static_cast<int64_t>(half) * lanes;
  std::array<SmallVector<Picks>, 2> gathered;
  SmallVector<std::array<std::optional<size_t>, 2>> homes;
  for (const Picks &wanted : picks) {
    std::array<Picks, 2> parts;
    for (int64_t pick : wanted)
      parts[pick >= middle].push_back(pick % middle);
    homes.emplace_back();
    for (int side : {0, 1})
      if (!parts[side].empty())
        homes.back()[side] = placeAmong(gathered[side], parts[side], lanes);
  }
  // In order, most shuffles stay within the halves of a register.
  for (SmallVector<Picks> &side : gathered)
    for (Picks &vector : side)
      llvm::sort(vector);
  std::array<Vals, 2> halves{permute(sources.take_front(half), gathered[0]),
                             permute(sources.drop_front(half), gathered[1])};
  for (auto [wanted, home] : llvm::zip_equal(picks, homes)) {
    Picks joined;
    for (int64_t pick : wanted) {
      int side = pick >= middle;
      const Picks &vector = gathered[side][*home[side]];
      joined.push_back(side * lanes +
                       (llvm::find(vector, pick % middle) - vector.begin()));
    }
    joined.resize(lanes, joined.front());
    Val first = home[0] ? halves[0][*home[0]] : halves[1][*home[1]];
    results.push_back(
        kiln::shuffle(first, home[1] ? halves[1][*home[1]] : first, joined));
  }
  return results;
}

} // namespace kiln
