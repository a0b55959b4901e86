#include "AcrossThreads.h"

namespace kiln {

/// Shared memory holds nothing narrower than 32 bits.
static Prim widenType(const Val &value) {
  return bitsOf(value.type()) < 32 ? Prim::I32 : value.type();
}

static Val narrow(Val value, Prim type) {
  return type == Prim::I1 ? value != 0 : convert(value, type);
}

std::function<Vals(const Expr &)>
AcrossThreads::publish(ArrayRef<Val> running) {
  int lanes = share.rows.spread.lanes;
  int threads = share.rows.spread.threads * localThreads();
  // An earlier merge may still be reading.
  if (!arrays.empty())
    e.barrier();
  SmallVector<std::pair<Array, Prim>> parts;
  for (auto [part, value] : llvm::enumerate(running)) {
    Prim wide = widenType(value);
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
      values.push_back(narrow(value, type));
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
  int threads = localThreads(), size = e.target().subgroupSize;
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
  int atOnce = std::min(threads / size, size);
  Expr lane = mod(share.thread, atOnce);
  Vals total;
  for (int done = 0; done < threads / size; done += atOnce)
    total = reducer.merge(total, read(first + (lane + done) * size + lane));
  return mergeInSubgroup(reducer, total, atOnce);
}

Vals AcrossThreads::mergeCluster(const Reducer &reducer, Vals running) {
  SmallVector<Array> places;
  for (const Val &value : running) {
    places.push_back(buffers.allocate(widenType(value), 1));
    buffers.store(places.back(), 0, 1, convert(value, places.back().type),
                  share.thread * -1);
  }
  e.assembly("barrier.cluster.arrive;\n\tbarrier.cluster.wait;");
  for (auto [value, place] : llvm::zip_equal(running, places))
    value = narrow(
        e.assemblyGiving(
            place.type,
            format("{{\n\t.reg .b32 far;\n\tmapa.shared::cluster.u32 far, $1, "
                   "$2;\n\tld.shared::cluster.b{0} $0, [far];\n\t}",
                   bitsOf(place.type)),
            {e.addressOf(place.base, Prim::I32),
             indices.emit(mod(share.thread, share.cluster), Prim::I32)})[0],
        value.type());
  return mergeInSubgroup(reducer, running, share.cluster);
}

void AcrossThreads::leave() {
  if (share.cluster > 1)
    e.assembly("barrier.cluster.arrive.relaxed;\n\tbarrier.cluster.wait;");
}

Vals AcrossThreads::merge(const Reducer &reducer, Vals running) {
  int threads = localThreads();
  if (threads == 1)
    return running;
  if (share.columns.isFast) {
    running = mergeInSubgroup(reducer, running, threads);
    running = e.ifElse(
        e.subgroupSize() < threads,
        [&] { return mergeSubgroups(reducer, running); },
        [&] { return running; });
    return share.cluster > 1 ? mergeCluster(reducer, running) : running;
  }
  // Many threads first merge in groups, and then merge the groups.
  auto gather = [&](const Expr &first, int count, int stride) {
    auto read = publish(running);
    running.clear();
    for (int64_t step = 0; step < count; ++step)
      running = reducer.merge(
          running, read(share.rows.thread +
                        (first + step * stride) * share.rows.spread.threads));
  };
  int group = threads > 16 ? 1 << (llvm::Log2_32(threads) + 1) / 2 : threads;
  gather(floorDiv(share.columns.thread, group) * group, group, 1);
  if (group < threads)
    gather(0, threads / group, group);
  return running;
}

} // namespace kiln
