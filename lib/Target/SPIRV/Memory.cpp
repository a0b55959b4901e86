#include "Memory.h"

#include "Arithmetic.h"
#include "kiln/Codegen/Machine.h"
#include "kiln/Runtime/kiln_abi.h"
#include "mlir/IR/TypeUtilities.h"

using mlir::getElementTypeOrSelf;

namespace kiln::spirv {

constexpr int64_t wordBytes = 4, widestPieceBytes = 16;

static int64_t laneBytes(Type type) {
  int64_t bits = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  assert(bits >= 8 && "an i1 has no form in memory");
  return bits / 8;
}

static int64_t bytesOf(Type type) { return laneCount(type) * laneBytes(type); }

/// The largest power of two that divides both.
static int64_t commonAlign(int64_t a, int64_t b) {
  return static_cast<int64_t>(llvm::MinAlign(a, b));
}

/// The widest piece of `type`'s lanes within `limit` bytes.
static int64_t pieceBytes(Type type, int64_t limit) {
  int64_t bytes = int64_t{1}
                  << llvm::Log2_64(std::min(limit, widestPieceBytes));
  return bytes < wordBytes ? laneBytes(type) : std::max(bytes, laneBytes(type));
}

static Type pieceType(Type type, int64_t bytes) {
  Type part = bytes < wordBytes ? getElementTypeOrSelf(type) : carrierOf(type);
  int64_t parts = bytes / laneBytes(part);
  return parts == 1 ? part : mlir::VectorType::get({parts}, part);
}

static Value plus(Shader &shader, Value x, int64_t addend) {
  return addend ? shader.binary("IAdd", x, addend) : x;
}

static Value shift(Shader &shader, StringRef direction, Value x, int64_t bits) {
  return bits ? shader.binary(direction, x, bits) : x;
}

Value Memory::readSlot(unsigned position, unsigned count) {
  unsigned last = KILN_VULKAN_PUSH_SLOTS - 1;
  if (count <= KILN_VULKAN_PUSH_SLOTS || position < last)
    return shader.pushConstant(1 + position);
  Value address =
      plus(shader, shader.pushConstant(1 + last), 8 * int64_t{position - last});
  return shader.load(
      shader.pointerAt(address, address.getType(), /*isReadOnly=*/true), 8);
}

void Memory::addBuffer(Value base, Value address, bool isReadOnly) {
  buffers[base] = {address, isReadOnly};
}

SmallVector<Memory::Piece> Memory::cutBuffer(const Access &access,
                                             const Buffer &buffer) {
  int64_t lane = laneBytes(access.type), total = bytesOf(access.type);
  Value offset = shader.resize(access.offset, buffer.address.getType(),
                               /*isSigned=*/true);
  // Constants are added last, so that the driver can share the rest among
  // accesses and fold them into its instructions.
  Value start = shader.binary(
      "IAdd", buffer.address,
      shift(shader, "ShiftLeftLogical", offset, llvm::Log2_64(lane)));
  SmallVector<Piece> pieces;
  for (int64_t done = 0; done < total;) {
    int64_t bytes = pieceBytes(
        access.type, std::min(commonAlign(access.align, done), total - done));
    Type type = pieceType(access.type, bytes);
    Value address = plus(shader, start, access.displacement * lane + done);
    pieces.push_back({shader.pointerAt(address, type, buffer.isReadOnly), type,
                      bytes / lane, bytes});
    done += bytes;
  }
  return pieces;
}

Memory::SharedArray Memory::sharedArray(Value base) {
  SharedArray &array = arrays[base];
  if (array.variable)
    return array;
  auto shared = cast<machine::SharedOp>(base.getDefiningOp());
  int64_t limit =
      commonAlign(widestPieceBytes, shared.getOffsetAttr().getInt());
  for (mlir::Operation *user : base.getUsers()) {
    auto admit = [&](auto op, Value data) {
      limit = commonAlign(limit, commonAlign(op.getAlignAttr().getInt(),
                                             bytesOf(data.getType())));
    };
    if (auto load = dyn_cast<machine::LoadOp>(user))
      admit(load, load.getResult());
    else if (auto store = dyn_cast<machine::StoreOp>(user))
      admit(store, store.getValue());
  }
  if (llvm::any_of(base.getUsers(), llvm::IsaPred<machine::MatrixStoreOp>))
    limit = widestPieceBytes;
  Type element = shared.getElement();
  array.pieceBytes = pieceBytes(element, limit);
  int64_t count = llvm::divideCeilSigned(
      shared.getCountAttr().getInt() * laneBytes(element), array.pieceBytes);
  array.variable = shader.declareShared(pieceType(element, array.pieceBytes),
                                        std::max<int64_t>(count, 1));
  return array;
}

Value Memory::matrixAt(Value base, Value offset) {
  Value variable = sharedArray(base).variable;
  return shader.member(variable, shader.binary("ShiftRightLogical", offset, 2));
}

SmallVector<Memory::Piece> Memory::cutShared(const Access &access) {
  SharedArray array = sharedArray(access.base);
  int64_t lanes = array.pieceBytes / laneBytes(access.type);
  Value offset =
      shader.resize(access.offset, shader.integerType(32), /*isSigned=*/true);
  SmallVector<Piece> pieces;
  if (commonAlign(access.align, bytesOf(access.type)) < array.pieceBytes) {
    for (int64_t i = 0; i < laneCount(access.type); ++i) {
      Value word = plus(shader, offset, access.displacement + i);
      Value piece = matrixAt(access.base, word);
      pieces.push_back(
          {shader.member(piece, shader.binary("BitwiseAnd", word, lanes - 1)),
           word.getType(), 1, 0});
    }
    return pieces;
  }
  // Only the sum of offset and displacement need be a multiple of `lanes`.
  int64_t whole = llvm::divideFloorSigned(access.displacement, lanes);
  Value start = shift(shader, "ShiftRightArithmetic",
                      plus(shader, offset, access.displacement - whole * lanes),
                      llvm::Log2_64(lanes));
  Type type = pieceType(access.type, array.pieceBytes);
  for (int64_t i = 0; i < laneCount(access.type) / lanes; ++i)
    pieces.push_back(
        {shader.member(array.variable, plus(shader, start, whole + i)), type,
         lanes, 0});
  return pieces;
}

SmallVector<Memory::Piece> Memory::cut(const Access &access) {
  auto buffer = buffers.find(access.base);
  return buffer == buffers.end() ? cutShared(access)
                                 : cutBuffer(access, buffer->second);
}

Lanes Memory::load(const Access &access) {
  Type element = getElementTypeOrSelf(access.type);
  int64_t bits = element.getIntOrFloatBitWidth();
  Lanes lanes;
  for (const Piece &piece : cut(access)) {
    Value loaded = shader.load(piece.pointer, piece.align);
    int64_t parts = laneCount(piece.type), lanesPerPart = piece.lanes / parts;
    for (int i = 0; i < parts; ++i) {
      Value part = parts == 1 ? loaded : shader.extract(loaded, i);
      if (lanesPerPart == 1) {
        lanes.push_back(
            shader.resize(part, carrierOf(element), /*isSigned=*/false));
        continue;
      }
      for (int64_t j = 0; j < lanesPerPart; ++j)
        lanes.push_back(wrap(shader,
                             shift(shader, "ShiftRightLogical", part, j * bits),
                             element));
    }
  }
  return lanes;
}

void Memory::store(const Access &access, ArrayRef<Value> lanes) {
  int64_t bits = 8 * laneBytes(access.type);
  for (const Piece &piece : cut(access)) {
    int64_t count = laneCount(piece.type), lanesPerPart = piece.lanes / count;
    Lanes parts;
    for (int64_t i = 0; i < count; ++i) {
      Value part = lanes.consume_front();
      for (int64_t j = 1; j < lanesPerPart; ++j)
        part = shader.binary(
            "BitwiseOr", part,
            shader.binary("ShiftLeftLogical", lanes.consume_front(), j * bits));
      parts.push_back(part);
    }
    Value stored = count == 1
                       ? shader.resize(parts[0], piece.type, /*isSigned=*/false)
                       : shader.emit("CompositeConstruct", piece.type, parts);
    shader.store(piece.pointer, stored, piece.align);
  }
}

} // namespace kiln::spirv
