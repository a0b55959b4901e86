include "kiln/Dialect/OpClasses.td"

// `accepts` is a TypeClass. `result` is C++ for the result's element type,
// given `dtype`, the operands'. All operands have one shape.
class Pointwise<string mnemonic, list<string> operands, string accepts, int cost,
                string doc, string result = "dtype", list<Param> params = []>
    : Kiln_Op<mnemonic, !if(!eq(!size(operands), 1), Unary, Elementwise_),
              operands, params, doc, [ElementwiseOp]> {
  let members = "static int getCost() { return " # cost # "; }";
  let definitions = [{
    Inferred $cppClass::infer(Adaptor op, const Complain &complain) {
      return inferElementwise(op.getOperands(), getSignature(), }] # accepts # [{,
          complain, [&]([[maybe_unused]] DType dtype) -> FailureOr<DType> {
            return }] # result # [{;
          });
    }
  }];
}

class Function<string mnemonic, string doc, string accepts = "Inexact">
    : Pointwise<mnemonic, ["x"], accepts, 20, doc>;
class Simple<string mnemonic, string accepts, string doc, string result = "dtype">
    : Pointwise<mnemonic, ["x"], accepts, 1, doc, result>;
class Binary<string mnemonic, string accepts, string doc, int cost = 1>
    : Pointwise<mnemonic, ["a", "b"], accepts, cost, doc>;

def NegOp : Simple<"neg", "Number", "-x">;
def ConjOp : Simple<"conj", "Number", "The complex conjugate; a real number itself">;
def AbsOp : Simple<"abs", "Number", "The magnitude, as a real number", "realTypeOf(dtype)">;
def SignOp : Simple<"sign", "Number", "x / abs(x); zeros and NaN stay as they are">;
def CeilOp : Simple<"ceil", "Float", "Rounds up to a whole number">;
def FloorOp : Simple<"floor", "Float", "Rounds down to a whole number">;
def RoundOp : Simple<"round", "Float", "Rounds to the nearest whole number, ties to even">;
def IsFiniteOp : Simple<"is_finite", "Float", "Whether x is neither infinite nor NaN", "DType::Bool">;
def RealOp : Simple<"real", "Inexact", "The real part", "realTypeOf(dtype)">;
def ImagOp : Simple<"imag", "Inexact", "The imaginary part", "realTypeOf(dtype)">;
def NotOp : Simple<"not", "Logical", "Inverts a bool, or each bit of an integer">;
def ConvertOp : Pointwise<"convert", ["x"], "AnyClass", 1,
    "Changes the type: floats round to nearest, integers wrap, float to integer truncates and saturates with NaN giving 0, nonzero is true, and complex to real drops the imaginary part",
    "op.getTo()", [TypeName<"to">]>;
def BitcastOp : Pointwise<"bitcast", ["x"], "Real", 1,
    "The same bits as another type of the same width",
    "inferBitcast(dtype, op.getTo(), complain)", [TypeName<"to">]>;

def SqrtOp : Pointwise<"sqrt", ["x"], "Inexact", 8, "The square root">;
def RsqrtOp : Pointwise<"rsqrt", ["x"], "Inexact", 8, "1 / sqrt(x)">;
def ExpOp : Function<"exp", "e to the power x">;
def Expm1Op : Function<"expm1", "exp(x) - 1, accurate near zero">;
def LogOp : Function<"log", "The natural logarithm">;
def Log1pOp : Function<"log1p", "log(1 + x), accurate near zero">;
def SinOp : Function<"sin", "The sine">;
def CosOp : Function<"cos", "The cosine">;
def TanOp : Function<"tan", "The tangent">;
def AsinOp : Function<"asin", "The inverse sine">;
def AcosOp : Function<"acos", "The inverse cosine">;
def AtanOp : Function<"atan", "The inverse tangent">;
def SinhOp : Function<"sinh", "The hyperbolic sine">;
def CoshOp : Function<"cosh", "The hyperbolic cosine">;
def TanhOp : Function<"tanh", "The hyperbolic tangent">;
def AsinhOp : Function<"asinh", "The inverse hyperbolic sine">;
def AcoshOp : Function<"acosh", "The inverse hyperbolic cosine">;
def AtanhOp : Function<"atanh", "The inverse hyperbolic tangent">;
def ErfOp : Function<"erf", "The error function", "Float">;

def AddOp : Binary<"add", "Number", "a + b">;
def SubOp : Binary<"sub", "Number", "a - b">;
def MulOp : Binary<"mul", "Number", "a * b">;
def DivOp : Binary<"div", "Number", "a / b; integers truncate, x / 0 is all ones and MIN / -1 is MIN", 8>;
def RemOp : Binary<"rem", "Real", "The remainder, with the sign of a; an integer x % 0 is x", 20>;
def MaximumOp : Binary<"maximum", "Ordered", "The greater; NaN if either is">;
def MinimumOp : Binary<"minimum", "Ordered", "The lesser; NaN if either is">;
def PowOp : Binary<"pow", "Number", "a to the power b", 50>;
def XlogyOp : Pointwise<"xlogy", ["x", "y"], "Inexact", 22, "x * log(y), but 0 where x is 0 and y is not NaN">;
def Atan2Op : Pointwise<"atan2", ["y", "x"], "Float", 30, "The angle of the point (x, y)">;
def HypotOp : Binary<"hypot", "Float", "sqrt(a*a + b*b), without overflow on the way", 20>;
def AndOp : Binary<"and", "Logical", "Logical or bitwise and">;
def OrOp : Binary<"or", "Logical", "Logical or bitwise or">;
def XorOp : Binary<"xor", "Logical", "Logical or bitwise exclusive or">;
def ShiftLeftOp : Binary<"shift_left", "Integer", "Shifts left by b, read as unsigned; 0 once b reaches the width">;
def ShiftRightLogicalOp : Binary<"shift_right_logical", "Integer", "Shifts right, filling with zeros">;
def ShiftRightArithmeticOp : Binary<"shift_right_arithmetic", "Integer", "Shifts right, filling with the top bit">;
def ComplexOp : Pointwise<"complex", ["real", "imag"], "Float", 1,
    "The complex number with these f32 or f64 parts", "inferComplex(dtype, complain)">;
def CompareOp : Pointwise<"compare", ["a", "b"], "AnyClass", 1,
    "Compares; with a NaN only `ne` is true",
    "inferCompare(dtype, op.getDir(), complain)",
    [Choice<"dir", ["eq", "ne", "lt", "le", "gt", "ge"]>]>;

def FmaOp : Pointwise<"fma", ["a", "b", "c"], "Float", 1, "a * b + c, rounded once">;
def SelectOp : Pointwise<"select", ["pred", "a", "b"], "AnyClass", 1, "a where pred is true, else b">;
def ClampOp : Pointwise<"clamp", ["x", "lo", "hi"], "Ordered", 2, "minimum(maximum(x, lo), hi)">;
