// Products by the instructions that take two steps of the depth at once: for
// narrow integers x86's pmaddwd, and for bf16 AVX-512's dot products or AMX's
// tiles.
//
// The last two flush subnormals. Nothing subnormal can arise while each entry
// is zero or at least 2^-55, as every sum is then a multiple of 2^-124. Staging
// notes any smaller one, and such a block is multiplied plainly.
#ifndef KILN_LIB_CODEGEN_REGISTERPAIRS_H
#define KILN_LIB_CODEGEN_REGISTERPAIRS_H

#include "Registers.h"
#include "kiln/Plan/Registers.h"

namespace kiln {

class Pairs {
public:
  Pairs(Evaluator &evaluator, const Tiling &tiling, Pairing pairing);
  /// Ends a workgroup.
  void leave();

  /// The depth is staged in multiples of this, with zeros past its end.
  int64_t depthUnit() const { return usesTiles ? 32 : tiling.lanes; }

  /// Staging takes vectors of the sums' type, and starts by forgetting what was
  /// noted.
  void startRows() { buffers.store(areTiny, 0, 1, e.zero(Prim::I32)); }
  void startPanel() { buffers.store(areTiny, 1, 1, e.zero(Prim::I32)); }
  void stageRow(const Expr &row, const Expr &step, Val value);
  /// `step` is even.
  void stagePanel(const Expr &step, const Expr &column, Val even, Val odd);

  /// The sums of a tile over `depth` steps. Tiles must come in order.
  Vals multiply(const Expr &tile, const Expr &depth);

private:
  /// The 16 bits of each lane, which is of the factor with this number.
  Val narrow(int factor, Val value);
  Vals inVectors(const Expr &tile, const Expr &depth, bool plainly);
  Vals inTiles(const Expr &tile, const Expr &depth);
  Val pointTo(const Array &array, const Expr &offset);

  Emitter &e;
  Indices &indices;
  Buffers &buffers;
  const Tiling &tiling;
  bool usesTiles;
  /// Of a sum.
  Prim type;
  Expr lane;
  int64_t rowPitch;
  /// [row][step], [pair][column], and AMX's sums.
  Array rows, panel, sums{}, areTiny;
};

} // namespace kiln

#endif // KILN_LIB_CODEGEN_REGISTERPAIRS_H
