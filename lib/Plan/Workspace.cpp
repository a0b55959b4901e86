#include "Workspace.h"

#include <map>

namespace kiln {
namespace {

/// Gives out the gap that was freed last, since that one is still in cache.
class Arena {
public:
  int64_t allocate(int64_t bytes) {
    auto best = gaps.end();
    for (auto gap = gaps.begin(); gap != gaps.end(); ++gap)
      if (gap->second.bytes >= bytes &&
          (best == gaps.end() || gap->second.freedAt > best->second.freedAt))
        best = gap;
    if (best == gaps.end())
      return grow(bytes);
    auto [offset, gap] = *best;
    gaps.erase(best);
    if (gap.bytes > bytes)
      gaps[offset + bytes] = {gap.bytes - bytes, gap.freedAt};
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    if (auto next = gaps.find(offset + bytes); next != gaps.end()) {
      bytes += next->second.bytes;
      gaps.erase(next);
    }
    int64_t begin = beginOfGapEndingAt(offset);
    gaps[begin] = {offset + bytes - begin, ++clock};
  }

  int64_t size() const { return end; }

private:
  struct Gap {
    int64_t bytes, freedAt;
  };

  int64_t beginOfGapEndingAt(int64_t offset) const {
    auto gap = gaps.lower_bound(offset);
    if (gap == gaps.begin())
      return offset;
    --gap;
    return gap->first + gap->second.bytes == offset ? gap->first : offset;
  }

  int64_t grow(int64_t bytes) {
    int64_t offset = beginOfGapEndingAt(end);
    gaps.erase(offset);
    end = offset + bytes;
    return offset;
  }

  std::map<int64_t, Gap> gaps;
  int64_t end = 0, clock = 0;
};

/// Even an empty tensor has an address of its own.
int64_t reservedBytes(Value tensor) {
  return llvm::alignTo(
      std::max<int64_t>(typeOf(tensor).getByteCount().max(), 1),
      bufferAlignment);
}

} // namespace

void layOutWorkspace(Plan &plan, const Buffering &buffering) {
  std::vector<SmallVector<Value, 2>> born(plan.steps.size()), dying(born);
  for (auto [tensor, lifetime] : buffering.lifetimes)
    if (!plan.placements.contains(tensor)) {
      born[lifetime.first].push_back(tensor);
      dying[lifetime.second].push_back(tensor);
    }
  Arena arena;
  for (auto [first, last] : llvm::zip_equal(born, dying)) {
    for (Value tensor : first)
      plan.placements[tensor] = {Placement::Workspace,
                                 arena.allocate(reservedBytes(tensor))};
    for (Value tensor : last)
      arena.release(plan.placements.at(tensor).position, reservedBytes(tensor));
  }
  plan.workspaceBytes = arena.size();
}

} // namespace kiln
