// Loads and stores. An access is cut into pieces of up to 16 bytes, each as
// wide as its alignment allows. Within a piece of four bytes or more, i8 and
// i16 lanes are packed into 32-bit words.
#ifndef KILN_LIB_TARGET_SPIRV_MEMORY_H
#define KILN_LIB_TARGET_SPIRV_MEMORY_H

#include "Shader.h"

namespace kiln::spirv {

struct Access {
  /// The kernel's own value: an argument or a `machine.shared`.
  Value base;
  /// The kernel's type for all that is read or written.
  Type type;
  /// The rest is as in `machine.load`, with `offset` translated.
  Value offset;
  int64_t displacement, align;
};

class Memory {
public:
  explicit Memory(Shader &shader) : shader(shader) {}

  /// The slot at `position` of a kernel that has `count`.
  Value readSlot(unsigned position, unsigned count);
  /// Says that the kernel's argument `base` is the device address `address`.
  void addBuffer(Value base, Value address, bool isReadOnly);

  Lanes load(const Access &access);
  void store(const Access &access, ArrayRef<Value> lanes);
  /// A pointer to the four words from `offset` on, in the shared array `base`.
  Value matrixAt(Value base, Value offset);

private:
  struct Buffer {
    Value address;
    bool isReadOnly;
  };
  /// A workgroup variable has one type, so every access to it is cut into the
  /// same pieces: the widest that suit them all. An array that holds matrices
  /// has the widest of all, and narrower accesses take their words one by one.
  struct SharedArray {
    Value variable;
    int64_t pieceBytes;
  };
  struct Piece {
    Value pointer;
    Type type;
    int64_t lanes;
    /// As `Shader::load` takes it.
    int64_t align;
  };

  SmallVector<Piece> cut(const Access &access);
  SmallVector<Piece> cutBuffer(const Access &access, const Buffer &buffer);
  SmallVector<Piece> cutShared(const Access &access);
  SharedArray sharedArray(Value base);

  Shader &shader;
  llvm::DenseMap<Value, Buffer> buffers;
  llvm::DenseMap<Value, SharedArray> arrays;
};

} // namespace kiln::spirv

#endif // KILN_LIB_TARGET_SPIRV_MEMORY_H
