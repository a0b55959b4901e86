#include "Arithmetic.h"

#include "kiln/Codegen/Machine.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

namespace arith = mlir::arith;
using mlir::getElementTypeOrSelf;

namespace kiln::spirv {
namespace {

/// How an op treats integers that are narrower than 32 bits.
enum Flags : uint8_t {
  None = 0,
  /// It needs its operands sign-extended.
  Signed = 1,
  /// It may set bits of the result above the type's width.
  Wraps = 2,
};

struct Rule {
  /// Empty for a change of width.
  StringRef name;
  int flags = None;
  /// The form for i1, where that is shorter than the way through i32.
  StringRef logicalName;
};

} // namespace

static bool isNarrow(Type type) {
  return type.isInteger() && type.getIntOrFloatBitWidth() < 32;
}

/// The type in which ops compute on a lane of `type`.
static Type wideOf(Type type) {
  return isNarrow(type) ? mlir::IntegerType::get(type.getContext(), 32) : type;
}

Type carrierOf(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isInteger(1) ? element : wideOf(element);
}

int64_t laneCount(Type type) {
  auto vector = dyn_cast<mlir::VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

Value emitConstant(Shader &shader, mlir::TypedAttr scalar) {
  if (auto integer = dyn_cast<mlir::IntegerAttr>(scalar))
    return shader.integer(carrierOf(scalar.getType()),
                          integer.getValue().getZExtValue());
  return shader.constant(scalar);
}

Value widen(Shader &shader, Value lane, Type type, bool isSigned) {
  Type wide = wideOf(type);
  if (type.isInteger(1))
    return shader.emit("Select", wide,
                       {lane, shader.integer(wide, isSigned ? UINT32_MAX : 1),
                        shader.integer(wide, 0)});
  if (!isNarrow(type) || !isSigned)
    return lane;
  return shader.emit("BitFieldSExtract", wide,
                     {lane, shader.integer(wide, 0),
                      shader.integer(wide, type.getIntOrFloatBitWidth())});
}

Value wrap(Shader &shader, Value wide, Type type) {
  if (!isNarrow(type))
    return wide;
  Value low = shader.binary("BitwiseAnd", wide,
                            llvm::maxUIntN(type.getIntOrFloatBitWidth()));
  if (!type.isInteger(1))
    return low;
  return shader.emit("INotEqual", type,
                     {low, shader.integer(low.getType(), 0)});
}

[[noreturn]] static void unsupported(mlir::Operation *op) {
  llvm::reportFatalInternalError("no SPIR-V for " +
                                 op->getName().getStringRef());
}

static const Rule &ruleFor(mlir::Operation *op) {
  static const llvm::StringMap<Rule> rules = {
      {"arith.addi", {"IAdd", Wraps}},
      {"arith.subi", {"ISub", Wraps}},
      {"arith.muli", {"IMul", Wraps}},
      {"arith.mului_extended", {"IMul", Wraps}},
      {"arith.divsi", {"SDiv", Signed | Wraps}},
      {"arith.divui", {"UDiv"}},
      {"arith.remui", {"UMod"}},
      {"arith.andi", {"BitwiseAnd", None, "LogicalAnd"}},
      {"arith.ori", {"BitwiseOr", None, "LogicalOr"}},
      {"arith.xori", {"BitwiseXor", None, "LogicalNotEqual"}},
      {"arith.shli", {"ShiftLeftLogical", Wraps}},
      {"arith.shrsi", {"ShiftRightArithmetic", Signed | Wraps}},
      {"arith.shrui", {"ShiftRightLogical"}},

      {"arith.addf", {"FAdd"}},
      {"arith.subf", {"FSub"}},
      {"arith.mulf", {"FMul"}},
      {"arith.divf", {"FDiv"}},
      {"arith.negf", {"FNegate"}},
      {"math.fma", {"GL.Fma"}},
      {"math.sqrt", {"GL.Sqrt"}},
      {"math.absf", {"GL.FAbs"}},
      {"math.floor", {"GL.Floor"}},
      {"math.ceil", {"GL.Ceil"}},
      {"math.roundeven", {"GL.RoundEven"}},

      {"arith.extsi", {"", Signed | Wraps}},
      {"arith.extui", {""}},
      {"arith.trunci", {"", Wraps}},
      {"arith.extf", {"FConvert"}},
      {"arith.truncf", {"FConvert"}},
      {"arith.sitofp", {"ConvertSToF", Signed}},
      {"arith.uitofp", {"ConvertUToF"}},
      {"arith.fptosi", {"ConvertFToS", Wraps}},
      {"arith.fptoui", {"ConvertFToU", Wraps}},
      {"arith.bitcast", {"Bitcast"}},

      // Comparisons go by their predicates: on integers, then on floats.
      {"eq", {"IEqual", None, "LogicalEqual"}},
      {"ne", {"INotEqual", None, "LogicalNotEqual"}},
      {"slt", {"SLessThan", Signed}},
      {"sle", {"SLessThanEqual", Signed}},
      {"sgt", {"SGreaterThan", Signed}},
      {"sge", {"SGreaterThanEqual", Signed}},
      {"ult", {"ULessThan"}},
      {"ugt", {"UGreaterThan"}},
      {"oeq", {"FOrdEqual"}},
      {"une", {"FUnordNotEqual"}},
      {"olt", {"FOrdLessThan"}},
      {"ole", {"FOrdLessThanEqual"}},
      {"ogt", {"FOrdGreaterThan"}},
      {"oge", {"FOrdGreaterThanEqual"}},
  };
  StringRef key = op->getName().getStringRef();
  if (auto integers = dyn_cast<arith::CmpIOp>(op))
    key = stringifyEnum(integers.getPredicate());
  else if (auto floats = dyn_cast<arith::CmpFOp>(op))
    key = stringifyEnum(floats.getPredicate());
  auto found = rules.find(key);
  if (found == rules.end())
    unsupported(op);
  return found->second;
}

static Value copySign(Shader &shader, Value magnitude, Value sign) {
  unsigned width = magnitude.getType().getIntOrFloatBitWidth();
  auto keep = [&](Value x, uint64_t mask) {
    return shader.binary("BitwiseAnd",
                         shader.emit("Bitcast", shader.integerType(width), x),
                         mask);
  };
  uint64_t signBit = uint64_t{1} << (width - 1);
  Value low = keep(magnitude, signBit - 1), high = keep(sign, signBit);
  return shader.emit("Bitcast", magnitude.getType(),
                     shader.binary("BitwiseOr", low, high));
}

/// Between an f16 and its bits, which are the low half of a word.
static Value castHalf(Shader &shader, Value x, Type to) {
  Type f16 = to.isF16() ? to : x.getType();
  auto pair = mlir::VectorType::get({2}, f16);
  if (to.isF16())
    return shader.extract(shader.emit("Bitcast", pair, x), 0);
  Value zero = shader.constant(mlir::FloatAttr::get(f16, 0));
  return shader.emit("Bitcast", wideOf(to),
                     shader.emit("CompositeConstruct", pair, {x, zero}));
}

static Value mulHigh(Shader &shader, Value a, Value b, Type type) {
  if (!isNarrow(type))
    return shader.mulHighUnsigned(a, b);
  return shader.binary("ShiftRightLogical", shader.binary("IMul", a, b),
                       type.getIntOrFloatBitWidth());
}

Value emitLane(Shader &shader, mlir::OpResult result, Lanes operands) {
  mlir::Operation *op = result.getOwner();
  Type to = getElementTypeOrSelf(result);
  if (isa<arith::SelectOp>(op))
    return shader.emit("Select", carrierOf(to), operands);
  if (op->getName().getStringRef() == "llvm.intr.expect")
    return operands[0];
  if (op->getName().getStringRef() == "math.copysign")
    return copySign(shader, operands[0], operands[1]);
  if (auto estimate = dyn_cast<machine::EstimateOp>(op))
    return shader.emit(estimate.getFunction() ==
                               std::to_underlying(Estimate::Exp2)
                           ? "GL.Exp2"
                           : "GL.InverseSqrt",
                       to, operands);
  if (isa<arith::BitcastOp>(op) && to.getIntOrFloatBitWidth() == 16)
    return castHalf(shader, operands[0], to);

  const Rule &rule = ruleFor(op);
  Type from = getElementTypeOrSelf(op->getOperand(0));
  if (from.isInteger(1) && !rule.logicalName.empty())
    return shader.emit(rule.logicalName, to, operands);
  for (Value &operand : operands)
    operand = widen(shader, operand, from, rule.flags & Signed);
  if (isa<arith::CmpIOp>(op) && from.isInteger(64) && rule.flags & Signed) {
    // Mesa 22 gets a signed comparison wrong if one side was widened. With the
    // sign bits flipped, an unsigned one has the same result.
    for (Value &operand : operands)
      operand = shader.binary("BitwiseXor", operand, uint64_t{1} << 63);
    return shader.emit(("U" + rule.name.drop_front()).str(), to, operands);
  }
  if (isa<arith::CmpIOp, arith::CmpFOp>(op))
    return shader.emit(rule.name, to, operands);

  Value wide;
  if (isa<arith::MulUIExtendedOp>(op) && result.getResultNumber() == 1)
    wide = mulHigh(shader, operands[0], operands[1], to);
  else if (rule.name.empty())
    wide = shader.resize(operands[0], wideOf(to), rule.flags & Signed);
  else
    wide = shader.emit(
        rule.name, from == to ? operands[0].getType() : wideOf(to), operands);
  if ((from == to && to.isFloat()) || from.isF16() || to.isF16())
    shader.forbidContraction(wide);
  return rule.flags & Wraps || to.isInteger(1) ? wrap(shader, wide, to) : wide;
}

} // namespace kiln::spirv
