#include "Panel.h"

namespace kiln::subgroups {

Expr Tile::offsetOf(const Expr &entry, const Expr &k) const {
  Expr line = entry, place = firstK + k;
  if (!alongDepth)
    std::swap(line, place);
  if (pitch == length) {
    // Each run of 128 bytes is rotated, in steps of 16.
    int64_t steps = std::min<int64_t>(length / 8, 8);
    Index part = delinearize(place, {length / 8 / steps, steps, 8});
    place =
        (part[0] * steps + mod(part[1] + floorDiv(line, 8 / steps), steps)) *
            8 +
        part[2];
  }
  return start + floorDiv((line * pitch + place) * bytesOf(dtype), 4);
}

Panel::Panel(Evaluator &evaluator, const Team &team, Route way, int64_t size,
             int64_t depth)
    : route(std::move(way)), evaluator(evaluator), e(evaluator.e),
      indices(evaluator.indices), team(team), depth(depth),
      length(route.alongDepth ? depth : size),
      pitch(pitchOf(length, route.dtype(), e.target())),
      planeWords(bytesInShared(route, size, depth, route.dtype(), e.target()) /
                 4),
      lanes(route.lanes ? route.lanes : 8) {
  int64_t count = size * depth / lanes;
  for (int64_t done = 0; done < count; done += team.threads) {
    Index at = delinearize(mod(team.thread + done, count) * lanes,
                           {size * depth / length, length});
    places.push_back({at[!route.alongDepth], at[route.alongDepth]});
  }
}

Tile Panel::tileAt(const Expr &start, int plane) const {
  return {team.words,       route.dtype(), start + plane * planeWords,
          route.alongDepth, length,        pitch};
}

Panel::Source Panel::locate(const Node &plane, const Corner &corner,
                            const Place &place) const {
  const DepthOrder &order = route.depth;
  int64_t unit = route.alongDepth ? 1 : lanes;
  Expr entry = corner.entry + place.entry, k = corner.k + place.k;
  if (!isNonNegative(route.free.extent - 1 - entry))
    entry = min(floorDiv(entry, unit),
                max(ceilDiv(route.free.extent, unit) - 1, 0)) *
            unit;
  Source source{corner.origin.with(route.free, {entry, true})
                    .with(order.axis, {order.join(k, corner.tap), true}),
                {},
                lanes};
  const Expr &extent = order.inner.extent;
  if (mod(extent, depth) != 0 || extent.min() < 1)
    source.conditions.push_back(extent - 1 - k);
  if (route.alongDepth && mod(extent, lanes) != 0)
    source.count = min(extent - k, lanes);
  for (const Expr &condition :
       llvm::concat<const Expr>(route.conditions, plane.conditions))
    source.conditions.push_back(evaluator.resolve(condition, source.point));
  return source;
}

Val Panel::loadWords(const Node &plane, const Corner &corner,
                     const Place &place) const {
  Source source = locate(plane, corner, place);
  Val words = evaluator.loadWords(&plane, source.point, source.conditions);
  if (source.count == lanes)
    return words;
  Val rest = indices.emit(source.count - laneVariable(4) * 2, Prim::I32);
  return select(rest > 1, words, select(rest > 0, words & 0xffff, 0));
}

Val Panel::evaluateWords(const Node &plane, const Corner &corner,
                         const Place &place) const {
  const DepthOrder &order = route.depth;
  Vals words;
  for (int lane = 0; lane < lanes; ++lane) {
    Expr k = corner.k + place.k + (route.alongDepth ? lane : 0);
    Point point = corner.origin
                      .with(route.free, {corner.entry + place.entry +
                                         (route.alongDepth ? 0 : lane)})
                      .with(order.axis, {order.join(k, corner.tap)});
    Index conditions{point.guardOn(order.axis)};
    for (const Expr &condition : route.conditions)
      conditions.push_back(evaluator.resolve(condition, point));
    Val bits = convertUnsigned(
        toStorage(evaluator.get(&plane, point), plane.dtype), Prim::I32);
    if (Val exists = indices.holds(conditions); exists.isEmitted())
      bits = select(exists, bits, 0);
    if (lane % 2 == 0)
      words.push_back(bits);
    else
      words.back() = words.back() | bits << 16;
  }
  return pack(words);
}

Vals Panel::fetch(const Corner &corner) const {
  Vals values;
  for (const Node *plane : route.planes)
    for (const Place &place : places)
      values.push_back(splat(route.lanes ? loadWords(*plane, corner, place)
                                         : evaluateWords(*plane, corner, place),
                             4));
  return values;
}

void Panel::put(ArrayRef<Val> &values, const Expr &start) const {
  for (int plane = 0; plane < std::ssize(route.planes); ++plane)
    for (const auto &[entry, k] : places)
      evaluator.buffers.store(
          team.words, tileAt(start, plane).offsetOf(entry, k) + laneVariable(4),
          4, values.consume_front());
}

void Panel::copy(const Corner &corner, const Expr &start) const {
  int bytes = bytesOf(route.dtype());
  for (int number = 0; const Node *plane : route.planes) {
    Tile tile = tileAt(start, number++);
    for (const Place &place : places) {
      Source source = locate(*plane, corner, place);
      Val count = indices.emit(source.count * bytes, Prim::I32);
      if (Val exists = indices.holds(source.conditions); exists.isEmitted())
        count = select(exists, count, 0);
      e.assembly(
          format("cp.async.{0}.shared.global [$0], [$1], {1}, $2;",
                 lanes * bytes == 16 ? "cg" : "ca", lanes * bytes),
          {e.addressOf(team.words.base, Prim::I32) +
               indices.emit(tile.offsetOf(place.entry, place.k) * 4, Prim::I32),
           evaluator.addressOf(plane, source.point), count});
    }
  }
}

} // namespace kiln::subgroups
