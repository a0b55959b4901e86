// One factor's way to shared memory, where its blocks lie as they do in its
// tensor. The whole workgroup copies them, by cp.async or through registers.
#ifndef KILN_LIB_CODEGEN_SUBGROUPS_PANEL_H
#define KILN_LIB_CODEGEN_SUBGROUPS_PANEL_H

#include "Unit.h"
#include "kiln/Plan/Panels.h"

namespace kiln::subgroups {

/// The threads of a workgroup, and its shared memory.
struct Team {
  Expr thread;
  int threads;
  Array words;
};

class Panel {
public:
  /// For blocks of `size` by `depth` entries.
  Panel(Evaluator &evaluator, const Team &team, Route route, int64_t size,
        int64_t depth);

  /// Of a block, with all its planes.
  int64_t words() const { return planeWords * std::ssize(route.planes); }
  /// For a block that starts at the word `start`.
  Tile tileAt(const Expr &start, int plane = 0) const;

  /// Where a block starts in the factor. Past the depth there are zeros, and
  /// past the free axis any values.
  struct Corner {
    Point origin;
    Expr entry, k, tap = 0;
  };
  /// This thread's part of a block.
  Vals fetch(const Corner &corner) const;
  /// Stores what `fetch` gave, from the front of `values`.
  void put(ArrayRef<Val> &values, const Expr &start) const;
  /// Starts to do both by cp.async.
  void copy(const Corner &corner, const Expr &start) const;

  const Route route;

private:
  /// The first of the neighbours in a line that a thread copies at once.
  struct Place {
    Expr entry, k;
  };
  /// Where a copy reads, if its conditions hold, and how many of its entries
  /// exist then.
  struct Source {
    Point point;
    Index conditions;
    Expr count;
  };
  Source locate(const Node &plane, const Corner &corner,
                const Place &place) const;
  Val loadWords(const Node &plane, const Corner &corner,
                const Place &place) const;
  Val evaluateWords(const Node &plane, const Corner &corner,
                    const Place &place) const;

  Evaluator &evaluator;
  Emitter &e;
  Indices &indices;
  const Team &team;
  int64_t depth, length, pitch, planeWords;
  int lanes;
  SmallVector<Place> places;
};

} // namespace kiln::subgroups

#endif // KILN_LIB_CODEGEN_SUBGROUPS_PANEL_H
