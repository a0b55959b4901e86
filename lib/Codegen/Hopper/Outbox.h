// Results leave through shared memory where they can, so that their stores
// overlap the next block's products.
#ifndef KILN_LIB_CODEGEN_HOPPER_OUTBOX_H
#define KILN_LIB_CODEGEN_HOPPER_OUTBOX_H

#include "Crew.h"

namespace kiln::hopper {

class Outbox {
public:
  /// For `stores`, which follow from tiles of `sum` that are `columns` wide.
  Outbox(Crew &crew, ArrayRef<Store> stores, const Node *sum,
         const Axis &across, int64_t columns);

  /// Has the producer ask for what the epilogue reads for each element, as a
  /// residual, so that the consumers find it in the L2 cache.
  void prefetch(const Corner &corner) const;
  /// `pairs` are the consumer thread's sums.
  void store(const Corner &corner, ArrayRef<Val> pairs) const;

private:
  struct Copied {
    Store store;
    /// If no copy can follow the store, the warp writes whole rows itself.
    std::optional<Copier> copier;
  };
  /// Stores a box that is `width` wide, from the byte `place` of the outbox.
  void drain(const Store &store, const Point &at, int64_t width,
             Val place) const;
  /// The address of an element in a warp's box.
  Address locateInBox(Val place, const Expr &row, const Expr &column,
                      int64_t bytes) const;
  /// Sends a warp's box number `box`, whose corner is `at`.
  void send(const Copied &copied, const Point &at, ArrayRef<Point> points,
            int64_t box, bool isOtherFree) const;

  const Crew &crew;
  Evaluator &evaluator;
  const Node *sum;
  Axis across;
  int64_t columns;
  Val memory;
  SmallVector<Copied, 1> copied;
  SmallVector<Store, 1> direct;
  SmallVector<std::pair<DType, Copier>, 1> read;
};

} // namespace kiln::hopper

#endif // KILN_LIB_CODEGEN_HOPPER_OUTBOX_H
