#include "kiln/Codegen/Emitter.h"
#include "kiln/Codegen/Machine.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace arith = mlir::arith;
namespace math = mlir::math;
namespace vector = mlir::vector;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

namespace kiln {

int bitsOf(Prim type) {
  return std::array{1, 8, 16, 32, 64, 16, 16, 32, 64}[static_cast<int>(type)];
}

Prim integerOf(int bits) {
  return static_cast<Prim>(bits == 1 ? 0 : llvm::Log2_32(bits) - 2);
}

template <typename Op, typename... Args>
static Val emit(Emitter &e, Args &&...args) {
  return {e, e.builder().createOrFold<Op>(e.location(),
                                          std::forward<Args>(args)...)};
}

Prim Val::type() const {
  mlir::Type element = mlir::getElementTypeOrSelf(ssa.getType());
  if (element.isInteger())
    return integerOf(static_cast<int>(element.getIntOrFloatBitWidth()));
  if (element.isF16() || element.isBF16())
    return element.isF16() ? Prim::F16 : Prim::BF16;
  return element.isF32() ? Prim::F32 : Prim::F64;
}

int Val::lanes() const {
  auto type = ssa ? dyn_cast<mlir::VectorType>(ssa.getType()) : nullptr;
  return type ? static_cast<int>(type.getNumElements()) : 1;
}

std::optional<int64_t> Val::asInteger() const {
  llvm::APInt value;
  if (!mlir::matchPattern(ssa, mlir::m_ConstantInt(&value)))
    return std::nullopt;
  return value.getBitWidth() == 1 ? value.getBoolValue() : value.getSExtValue();
}

std::optional<double> Val::asFloat() const {
  llvm::APFloat value(0.0);
  if (!mlir::matchPattern(ssa, mlir::m_ConstantFloat(&value)))
    return std::nullopt;
  return value.convertToDouble();
}

Val Val::operator[](int lane) const {
  if (lanes() == 1)
    return *this;
  return emit<vector::ExtractOp>(*owner, ssa, int64_t{lane});
}

Val Val::typedLike(const Val &other) const {
  if (isEmitted())
    return *this;
  Prim wanted = other.type();
  if (!isFloat(wanted))
    return other.emitter().integer(wanted, std::get<int64_t>(literal));
  return other.emitter().real(
      wanted,
      std::visit([](auto x) { return static_cast<double>(x); }, literal));
}

Val splat(Val x, int lanes) {
  if (x.lanes() == lanes)
    return x;
  assert(x.lanes() == 1 && "vectors of different lengths");
  Emitter &e = x.emitter();
  return emit<vector::BroadcastOp>(e, e.typeOf(x.type(), lanes), x.value());
}

/// Gives the operands one type and one number of lanes.
static void unify(std::initializer_list<Val *> operands) {
  Val typed = **llvm::find_if(operands, [](Val *x) { return x->isEmitted(); });
  int lanes = 1;
  for (Val *operand : operands)
    lanes = std::max(lanes, operand->lanes());
  for (Val *operand : operands) {
    *operand = splat(operand->typedLike(typed), lanes);
    assert(operand->type() == typed.type() && "operands of different types");
  }
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
static Val binary(Val a, Val b) {
  unify({&a, &b});
  return isFloat(a.type()) ? emit<FloatOp>(a.emitter(), a.value(), b.value())
                           : emit<IntegerOp>(a.emitter(), a.value(), b.value());
}

Val operator+(Val a, Val b) {
  return binary<arith::AddIOp, arith::AddFOp>(a, b);
}
Val operator-(Val a, Val b) {
  return binary<arith::SubIOp, arith::SubFOp>(a, b);
}
Val operator*(Val a, Val b) {
  return binary<arith::MulIOp, arith::MulFOp>(a, b);
}
Val operator/(Val a, Val b) {
  return binary<arith::DivSIOp, arith::DivFOp>(a, b);
}
Val divUnsigned(Val a, Val b) { return binary<arith::DivUIOp>(a, b); }
Val remUnsigned(Val a, Val b) { return binary<arith::RemUIOp>(a, b); }
Val operator&(Val a, Val b) { return binary<arith::AndIOp>(a, b); }
Val operator|(Val a, Val b) { return binary<arith::OrIOp>(a, b); }
Val operator^(Val a, Val b) { return binary<arith::XOrIOp>(a, b); }
Val operator~(Val a) { return a ^ -1; }
Val operator<<(Val a, Val b) { return binary<arith::ShLIOp>(a, b); }
Val operator>>(Val a, Val b) { return binary<arith::ShRSIOp>(a, b); }
Val shiftRightUnsigned(Val a, Val b) { return binary<arith::ShRUIOp>(a, b); }

Val operator-(Val a) {
  return isFloat(a.type()) ? emit<arith::NegFOp>(a.emitter(), a.value())
                           : 0 - a;
}

Val mulHighUnsigned(Val a, Val b) {
  unify({&a, &b});
  Emitter &e = a.emitter();
  return {e, arith::MulUIExtendedOp::create(e.builder(), e.location(),
                                            a.value(), b.value())
                 .getHigh()};
}

static Val compare(CmpIPredicate integers, CmpFPredicate floats, Val a, Val b) {
  unify({&a, &b});
  return isFloat(a.type())
             ? emit<arith::CmpFOp>(a.emitter(), floats, a.value(), b.value())
             : emit<arith::CmpIOp>(a.emitter(), integers, a.value(), b.value());
}

Val operator==(Val a, Val b) {
  return compare(CmpIPredicate::eq, CmpFPredicate::OEQ, a, b);
}
Val operator!=(Val a, Val b) {
  return compare(CmpIPredicate::ne, CmpFPredicate::UNE, a, b);
}
Val operator<(Val a, Val b) {
  return compare(CmpIPredicate::slt, CmpFPredicate::OLT, a, b);
}
Val operator<=(Val a, Val b) {
  return compare(CmpIPredicate::sle, CmpFPredicate::OLE, a, b);
}
Val operator>(Val a, Val b) {
  return compare(CmpIPredicate::sgt, CmpFPredicate::OGT, a, b);
}
Val operator>=(Val a, Val b) {
  return compare(CmpIPredicate::sge, CmpFPredicate::OGE, a, b);
}
Val lessUnsigned(Val a, Val b) {
  return compare(CmpIPredicate::ult, CmpFPredicate::OLT, a, b);
}
Val isNaN(Val x) { return x != x; } // NOLINT(misc-redundant-expression)

Val select(Val condition, Val a, Val b) {
  unify({&a, &b});
  int lanes = std::max(condition.lanes(), a.lanes());
  return emit<arith::SelectOp>(a.emitter(), condition.value(),
                               splat(a, lanes).value(),
                               splat(b, lanes).value());
}

Val min(Val a, Val b) { return select(a < b, a, b); }
Val max(Val a, Val b) { return select(a > b, a, b); }

/// Whether a bound is known and no NaN, which saves most of the comparisons.
static bool isKnownNumber(const Val &x) {
  std::optional<double> known = x.asFloat();
  return known && !std::isnan(*known);
}

/// Equal values differ at most in the sign of a zero, which `ties` settles.
static Val extremum(Val a, Val b, Val chosen, Val ties) {
  return select(isNaN(a), a, select(a == b, bitcast(ties, a.type()), chosen));
}

Val minimum(Val a, Val b) {
  unify({&a, &b});
  if (a.emitter().target().nativeMaximum)
    return binary<arith::MinimumFOp>(a, b);
  if (isKnownNumber(a))
    std::swap(a, b);
  if (isKnownNumber(b))
    return toBits(b).asInteger() == llvm::minIntN(bitsOf(b.type()))
               ? select(b <= a, b, a)
               : min(b, a);
  return extremum(a, b, min(a, b), toBits(a) | toBits(b));
}

Val maximum(Val a, Val b) {
  unify({&a, &b});
  if (a.emitter().target().nativeMaximum)
    return binary<arith::MaximumFOp>(a, b);
  if (isKnownNumber(a))
    std::swap(a, b);
  if (isKnownNumber(b))
    return toBits(b).asInteger() == 0 ? select(b >= a, b, a) : max(b, a);
  return extremum(a, b, max(a, b), toBits(a) & toBits(b));
}

bool isNeverSubnormal(const Val &x) {
  mlir::Operation *op = x.value().getDefiningOp();
  if (!llvm::isa_and_present<arith::AddFOp, math::FmaOp>(op))
    return false;
  Val addend(x.emitter(), op->getOperands().back());
  return std::abs(addend.asFloat().value_or(0)) >= 0x1p-70;
}

Val fma(Val a, Val b, Val c) {
  unify({&a, &b, &c});
  // LLVM would call the C library on a processor that has no such instruction.
  if (const Target &target = a.emitter().target();
      !target.isThreaded() && !target.ieeeArithmetic)
    return a * b + c;
  return emit<math::FmaOp>(a.emitter(), a.value(), b.value(), c.value());
}

Val sqrt(Val x) { return emit<math::SqrtOp>(x.emitter(), x.value()); }
Val floor(Val x) { return emit<math::FloorOp>(x.emitter(), x.value()); }
Val ceil(Val x) { return emit<math::CeilOp>(x.emitter(), x.value()); }
Val roundEven(Val x) {
  if (x.type() != Prim::F64 || x.emitter().target().ieeeArithmetic)
    return emit<math::RoundEvenOp>(x.emitter(), x.value());
  // Without AVX-512, Mesa 22 rounds an f64 as if it were an f32.
  Val size = abs(x);
  return select(size < 0x1p52, copySign((size + 0x1p52) - 0x1p52, x), x);
}
Val copySign(Val magnitude, Val sign) {
  return binary<math::CopySignOp>(magnitude, sign);
}

Val abs(Val x) {
  return isFloat(x.type()) ? emit<math::AbsFOp>(x.emitter(), x.value())
                           : max(x, -x);
}

Val ldexp(Val x, Val n) {
  // The dialect's own op for this intrinsic refuses vectors.
  Emitter &e = x.emitter();
  return {e, mlir::LLVM::CallIntrinsicOp::create(
                 e.builder(), e.location(), x.value().getType(),
                 e.builder().getStringAttr("llvm.ldexp"),
                 {x.value(), splat(n, x.lanes()).value()})
                 .getResult(0)};
}

Val estimate(Estimate function, Val x) {
  return emit<machine::EstimateOp>(x.emitter(), x.value().getType(), x.value(),
                                   static_cast<uint32_t>(function));
}

template <typename Op> static Val castTo(Val x, Prim to) {
  return emit<Op>(x.emitter(), x.emitter().typeOf(to, x.lanes()), x.value());
}

template <typename Extend, typename ToFloat, typename FromFloat>
static Val convertBy(Val x, Prim to) {
  Prim from = x.type();
  if (from == to)
    return x;
  if (isFloat(from) != isFloat(to))
    return isFloat(to) ? castTo<ToFloat>(x, to) : castTo<FromFloat>(x, to);
  if (bitsOf(to) > bitsOf(from))
    return isFloat(to) ? castTo<arith::ExtFOp>(x, to) : castTo<Extend>(x, to);
  return isFloat(to) ? castTo<arith::TruncFOp>(x, to)
                     : castTo<arith::TruncIOp>(x, to);
}

Val convertUnsigned(Val x, Prim to) {
  return convertBy<arith::ExtUIOp, arith::UIToFPOp, arith::FPToUIOp>(x, to);
}

Val convert(Val x, Prim to) {
  if (x.type() == Prim::I1)
    return convertUnsigned(x, to);
  return convertBy<arith::ExtSIOp, arith::SIToFPOp, arith::FPToSIOp>(x, to);
}

Val bitcast(Val x, Prim to) {
  return x.type() == to ? x : castTo<arith::BitcastOp>(x, to);
}

Val toBits(Val x) { return bitcast(x, integerOf(bitsOf(x.type()))); }

Val pack(ArrayRef<Val> scalars) {
  Val first = scalars.front();
  if (scalars.size() == 1)
    return first;
  Emitter &e = first.emitter();
  auto values = llvm::map_to_vector(scalars, [](Val x) { return x.value(); });
  return emit<vector::FromElementsOp>(
      e, e.typeOf(first.type(), static_cast<int>(values.size())), values);
}

Val shuffle(Val a, Val b, ArrayRef<int64_t> picks) {
  unify({&a, &b});
  int lanes = a.lanes();
  if (lanes > 1 && picks.size() > 1)
    return emit<vector::ShuffleOp>(a.emitter(), a.value(), b.value(), picks);
  return pack(llvm::map_to_vector(picks, [&](int64_t pick) {
    return (pick < lanes ? a : b)[static_cast<int>(pick % lanes)];
  }));
}

Val any(Val mask) {
  if (mask.lanes() == 1)
    return mask;
  // A GPU has no register for a mask, and would pack its bits one by one.
  if (mask.emitter().target().isThreaded()) {
    Val found = mask[0];
    for (int lane = 1; lane < mask.lanes(); ++lane)
      found = found | mask[lane];
    return found;
  }
  return emit<vector::ReductionOp>(mask.emitter(), vector::CombiningKind::OR,
                                   mask.value());
}

Val unlikely(Val condition) {
  if (condition.asInteger())
    return condition;
  Emitter &e = condition.emitter();
  return emit<mlir::LLVM::ExpectOp>(e, condition.value(),
                                    e.zero(Prim::I1).value());
}

} // namespace kiln
