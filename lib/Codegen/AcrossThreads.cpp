#include "AcrossThreads.h"

namespace kiln {

std::function<Vals(const Expr &)>
AcrossThreads::publish(ArrayRef<Val> running) {
  int lanes = share.rows.spread.lanes;
  int threads = share.rows.spread.threads * share.columns.spread.threads;
  // An earlier merge may still be reading.
  if (!arrays.empty())
    e.barrier();
  SmallVector<std::pair<Array, Prim>> parts;
  for (auto [part, value] : llvm::enumerate(running)) {
    Prim wide = bitsOf(value.type()) < 32 ? Prim::I32 : value.type();
    auto [place, isNew] = arrays.try_emplace({part, wide});
    if (isNew)
      place->second = buffers.allocate(wide, int64_t{threads} * lanes);
    buffers.store(place->second, share.thread * lanes + laneVariable(lanes),
                  lanes, convert(value, wide));
    parts.emplace_back(place->second, value.type());
  }
  e.barrier();
  return [this, parts, lanes](const Expr &thread) {
    Vals values;
    for (const auto &[array, type] : parts) {
      Val value =
          buffers.load(array, thread * lanes + laneVariable(lanes), lanes);
      values.push_back(type == Prim::I1 ? value != 0 : convert(value, type));
    }
    return values;
  };
}

Vals AcrossThreads::mergeInSubgroup(const Reducer &reducer, Vals running,
                                    int threads) {
  for (int mask = 1; mask < std::min(threads, 128); mask *= 2) {
    auto exchange = [&] {
      return reducer.merge(running, llvm::map_to_vector(running, [&](Val x) {
                             return e.shuffleXor(x, mask);
                           }));
    };
    running =
        e.ifElse(e.subgroupSize() > mask, exchange, [&] { return running; });
  }
  return running;
}

Vals AcrossThreads::mergeSubgroups(const Reducer &reducer,
                                   ArrayRef<Val> running) {
  int threads = share.columns.spread.threads, size = e.target().subgroupSize;
  auto read = publish(running);
  Expr first = share.rows.thread * threads;
  if (size == 0) {
    Val step = e.subgroupSize();
    return e.loop(step, e.integer(Prim::I32, threads), step, read(first),
                  [&](Val i, ArrayRef<Val> total) {
                    return reducer.merge(
                        total, read(first + indices.name(i, threads)));
                  });
  }
  // Each subgroup's own threads hold the same, so read where no banks conflict.
  Expr subgroup = mod(share.thread, threads / size);
  return mergeInSubgroup(reducer, read(first + subgroup * (size + 1)),
                         threads / size);
}

Vals AcrossThreads::merge(const Reducer &reducer, Vals running) {
  int threads = share.columns.spread.threads;
  if (threads == 1)
    return running;
  if (share.columns.isFast) {
    running = mergeInSubgroup(reducer, running, threads);
    return e.ifElse(
        e.subgroupSize() < threads,
        [&] { return mergeSubgroups(reducer, running); },
        [&] { return running; });
  }
  auto read = publish(running);
  Vals total;
  for (int64_t thread = 0; thread < threads; ++thread)
    total = reducer.merge(
        total, read(share.rows.thread + thread * share.rows.spread.threads));
  return total;
}

} // namespace kiln
