// A subgroup's matrix unit: NVIDIA's mma.sync, or Vulkan's cooperative
// matrices. Which thread holds which entry is the unit's own affair, so
// matrices come from shared memory and go back there.
#ifndef KILN_LIB_CODEGEN_SUBGROUPS_UNIT_H
#define KILN_LIB_CODEGEN_SUBGROUPS_UNIT_H

#include "../Evaluator.h"

namespace kiln::subgroups {

/// A block of a factor in shared memory, as `pitchOf` describes it.
struct Tile {
  /// In words of 32 bits, which an entry of f16 or bf16 must start.
  Expr offsetOf(const Expr &entry, const Expr &k) const;
  int64_t pitchInWords() const { return pitch * bytesOf(dtype) / 4; }

  Array words;
  DType dtype;
  Expr start;
  bool alongDepth;
  /// Of a line, in entries.
  int64_t length, pitch;
  /// Where the reader's part of the depth begins.
  Expr firstK = 0;
};

/// One thread's share of a matrix.
using Fragment = Vals;

class Unit {
public:
  virtual ~Unit() = default;

  /// The left or the right factor that starts at `entry` and `k`.
  virtual Fragment load(const Tile &tile, const Expr &entry, const Expr &k,
                        bool isRight) const = 0;
  /// Sums that all have this value.
  virtual Fragment filled(double value) const = 0;
  /// Sums whose columns all are the f32 from `offset` on.
  virtual Fragment repeatColumn(const Array &words,
                                const Expr &offset) const = 0;
  virtual Fragment multiplyAdd(const Fragment &left, const Fragment &right,
                               Fragment sums) const = 0;
  /// Writes rows of sums, `pitch` words apart.
  virtual void store(const Fragment &sums, const Array &words,
                     const Expr &offset, int64_t pitch) const = 0;
  /// Orders the subgroup's accesses to shared memory.
  virtual void synchronize() const = 0;

  int rows = 16, columns = 16, depth = 16;
};

/// For factors of `dtype`. `lane` is the thread's number in its subgroup.
std::unique_ptr<Unit> makeMmaSync(Evaluator &evaluator, DType dtype,
                                  const Expr &lane);
std::unique_ptr<Unit> makeCooperative(Evaluator &evaluator, DType dtype);

inline std::unique_ptr<Unit> makeUnit(Evaluator &evaluator, DType dtype,
                                      const Expr &lane) {
  return evaluator.e.target().subgroupMatrices
             ? makeMmaSync(evaluator, dtype, lane)
             : makeCooperative(evaluator, dtype);
}

} // namespace kiln::subgroups

#endif // KILN_LIB_CODEGEN_SUBGROUPS_UNIT_H
