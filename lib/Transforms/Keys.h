#ifndef KILN_LIB_TRANSFORMS_KEYS_H
#define KILN_LIB_TRANSFORMS_KEYS_H

#include "Cells.h"
#include "kiln/Analysis/ElementGraph.h"

namespace kiln::cells {

/// Unsigned integers of the same width and in the same order.
class Keys {
public:
  Keys(DType dtype, bool descending)
      : dtype(dtype), descending(descending),
        sign(static_cast<int64_t>(uint64_t{1} << (8 * bytesOf(dtype) - 1))) {}

  Cell encode(const Cell &x, bool zerosAreEqual) const {
    DType type = unsignedOf(bytesOf(dtype));
    Cell key = belongsTo(dtype, Float) ? x.bitcast(type) : x.convert(type);
    if (belongsTo(dtype, Float)) {
      Cell magnitude = key & ~sign;
      key = select(zerosAreEqual ? key > sign : key >= sign, ~key, key | sign);
      key = select(magnitude > identityOf(Combiner::Min, dtype), -1, key);
    } else if (belongsTo(dtype, Signed)) {
      key = key ^ sign;
    }
    return descending ? ~key : key;
  }

  Cell decode(Cell key) const {
    key = key.convert(unsignedOf(bytesOf(dtype)));
    key = descending ? ~key : key;
    if (belongsTo(dtype, Float))
      return select(key >= sign, key ^ sign, ~key).bitcast(dtype);
    return (belongsTo(dtype, Signed) ? key ^ sign : key).convert(dtype);
  }

private:
  DType dtype;
  bool descending;
  int64_t sign;
};

} // namespace kiln::cells

#endif // KILN_LIB_TRANSFORMS_KEYS_H
