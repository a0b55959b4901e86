// Loads and stores at offsets that are expressions, each by the widest access
// that the index algebra can justify.
#ifndef KILN_LIB_CODEGEN_BUFFERS_H
#define KILN_LIB_CODEGEN_BUFFERS_H

#include "Indices.h"

namespace kiln {

/// A kernel's argument, or an array in shared memory.
struct Array {
  Val base;
  Prim type;
  /// See `Address::bypass`.
  bool bypass = false;
};

class Buffers {
public:
  Buffers(Emitter &e, Indices &indices) : e(e), indices(indices) {}

  Array allocate(Prim type, int64_t count) {
    return {e.allocateShared(type, count), type};
  }

  /// Zero where a condition is negative. A scalar if nothing varies.
  Val load(const Array &array, const Expr &offset, int lanes,
           ArrayRef<Expr> conditions = {});
  void store(const Array &array, const Expr &offset, int lanes, Val value,
             ArrayRef<Expr> conditions = {});

  /// Scattered vectors, by way of whole runs and shuffles. These do nothing if
  /// the offsets form no such block. All lanes must agree on the conditions.
  Vals loadBlock(const Array &array, ArrayRef<Expr> offsets, int lanes,
                 ArrayRef<Expr> conditions = {});
  bool storeBlock(const Array &array, ArrayRef<Expr> offsets, int lanes,
                  ArrayRef<Val> values);

private:
  Address addressOf(const Array &array, const Expr &offset, int lanes,
                    ArrayRef<Expr> conditions);
  bool isContiguous(const Expr &offset, int lanes) const;
  bool goesLaneByLane(const Expr &offset, int lanes,
                      ArrayRef<Expr> conditions) const;

  Emitter &e;
  Indices &indices;
};

} // namespace kiln

#endif // KILN_LIB_CODEGEN_BUFFERS_H
