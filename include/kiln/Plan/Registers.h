// What passes, the planner and a CPU's engines must agree on.
#ifndef KILN_PLAN_REGISTERS_H
#define KILN_PLAN_REGISTERS_H

#include "kiln/Plan/Schedule.h"

namespace kiln {

/// The load that most of a factor comes from, if the factor is decoded from
/// narrow weights; otherwise the factor itself.
const Node &bulkOf(const Node &factor);

/// A factor may move evenly along the depth only for a few steps at a time, as
/// the windows of an image do. This is the longest such run, up to `most`, in
/// which both can be read where they lie; 0 if there is none or no need.
int64_t findRun(const Frame &frame, int lanes, int64_t most);

/// Which instructions multiply the frame's factors as pairs of bf16 or of i16,
/// if any.
enum class Pairing : uint8_t { None, Vectors, Tiles, Integers };
Pairing choosePairing(const Frame &frame, const Target &target);
/// AMX sums this many rows and columns at once.
constexpr int64_t amxSide = 32;

/// A fast convolution's rows count tiles of 2 x 2 pixels, its columns filters,
/// and its depth channels.
Tiling tileFastConvolution(ConvOp conv, const Target &target);
/// The images, and the tiles down and across each.
Shape countTiles(ConvOp conv);

/// Whether a Contract would store many vectors a lane at a time, where a kernel
/// of its own transposes them in registers.
bool storesTransposed(const Frame &frame);

} // namespace kiln

#endif // KILN_PLAN_REGISTERS_H
