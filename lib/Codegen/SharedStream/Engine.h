// What multiplies for a Stream on a GPU without Hopper's engine. Sums come back
// by way of shared memory, so that each thread gets a part of one row, whatever
// thread computed them, and a link's factor leaves the same way.
#ifndef KILN_LIB_CODEGEN_SHAREDSTREAM_ENGINE_H
#define KILN_LIB_CODEGEN_SHAREDSTREAM_ENGINE_H

#include "../Skeletons.h"
#include "kiln/Plan/Streams.h"

namespace kiln::stream {

/// A workgroup's place: its batch, its first row and its threads.
struct Site {
  Point origin;
  Expr row, thread;
  int threads;
};

/// Products are numbered from 0, the first; link n is product n + 1.
class Engine {
public:
  virtual ~Engine() = default;

  /// What the engine loads ahead for the tile at `column`.
  virtual Vals fetch(const Expr &column) = 0;
  /// The sums of that tile. `fetched` becomes that of the tile at `next`.
  virtual Vals multiplyFirst(const Expr &column, const Expr &next,
                             Vals &fetched) = 0;

  /// The thread's part of a tile's worth of sums, which starts at `first` and
  /// is `width` wide: as vectors of `lanes`, from `part * width / parts` on.
  virtual Vals take(size_t product, ArrayRef<Val> sums, int64_t first,
                    int64_t width, int lanes) = 0;

  virtual Vals start(size_t product) = 0;
  /// Scales the thread's row of `sums`, if there is a `scale`, and adds the
  /// product of `factor`, laid out as `take` gives, with the link's stored
  /// factor from `k` on.
  virtual Vals multiplyLink(size_t product, const Expr &k, ArrayRef<Val> factor,
                            Val scale, ArrayRef<Val> sums) = 0;

  /// The thread's row in the block, and its part of that.
  Expr row, part;
  int parts = 1;
  /// The bits in which the numbers of a row's threads differ.
  unsigned sharers = 0;
  /// The most lanes that `take` should give.
  int widest = 1;
};

std::unique_ptr<Engine> makeOuterEngine(Evaluator &evaluator,
                                        const Tiling &tiling, const Site &site);
std::unique_ptr<Engine>
makeMatrixEngine(Evaluator &evaluator, const Tiling &tiling, const Site &site);

} // namespace kiln::stream

#endif // KILN_LIB_CODEGEN_SHAREDSTREAM_ENGINE_H
