include "kiln/Dialect/OpClasses.td"

class Reducing<string mnemonic, Tag tag, list<string> operands, list<Param> params, string doc>
    : Kiln_Op<mnemonic, tag, operands, params, doc,
              [DeclareOpInterfaceMethods<ReductionOp>]>;

// Drops the axes that the C++ expression `axes` lists. Each term is the product
// of `power` copies of an element.
class OverAxes<string mnemonic, string combiner, string accepts, string doc,
               Param param = Axes<"axes">, string axes = "op.getAxes()",
               string result = "dtype", int power = 1>
    : Reducing<mnemonic, Reduction, ["x"], [param], doc> {
  let definitions = [{
    Inferred $cppClass::infer(Adaptor op, const Complain &complain) {
      [[maybe_unused]] DType dtype = dtypeOf(op.getX());
      return inferReduce(op.getX(), }] # !interleave([axes, accepts, result], ", ") # [{, complain);
    }
    Combiner $cppClass::getCombinerKind() { return Combiner::}] # combiner # [{; }
    Shape $cppClass::getReducedShape() {
      auto op = *this;
      return takeAxes(shapeOf(getX()), }] # axes # [{);
    }
    Sources $cppClass::getFactors(ArrayRef<Expr> index, ArrayRef<Expr> reduced) {
      auto op = *this;
      return Sources(}] # power # [{, {getX(), insertAxes(index, }] # axes # [{, reduced), {}});
    }
  }];
}

class Position<string mnemonic, string combiner, string doc>
    : OverAxes<mnemonic, combiner, "Ordered", doc, Axis<"axis">, "{op.getAxis()}", "DType::I64">;

def ReduceSumOp : OverAxes<"reduce_sum", "Sum", "Number", "The sum over the axes">;
def ReduceSumSquaresOp : OverAxes<"reduce_sum_squares", "Sum", "Number",
    "The sum of squared magnitudes over the axes",
    Axes<"axes">, "op.getAxes()", "realTypeOf(dtype)", 2>;
def ReduceProdOp : OverAxes<"reduce_prod", "Prod", "Number", "The product over the axes">;
def ReduceMaxOp : OverAxes<"reduce_max", "Max", "Ordered", "The maximum over the axes; NaN if any element is">;
def ReduceMinOp : OverAxes<"reduce_min", "Min", "Ordered", "The minimum over the axes; NaN if any element is">;
def ArgMaxOp : Position<"argmax", "ArgMax", "The i64 position of the first maximum, NaN counting as greatest">;
def ArgMinOp : Position<"argmin", "ArgMin", "The i64 position of the first minimum, NaN counting as least">;

def ReduceWindowOp : Reducing<"reduce_window", Reduction, ["x"],
    [Choice<"combiner", ["add", "mul", "min", "max"]>, Ints<"window">,
     Ints<"strides", "[]">, Ints<"padding", "[]">, Ints<"dilation", "[]">],
    "Combines each sliding window. Each list covers every axis; `padding` gives low and high for each in turn, and holds the combiner's identity">;

def DotGeneralOp : Reducing<"dot_general", MatMul, ["a", "b"],
    [Axes<"lhs_contracting_dims">, Axes<"rhs_contracting_dims", "", 1>,
     Axes<"lhs_batch_dims", "[]">, Axes<"rhs_batch_dims", "[]", 1>, OptionalType<"out">],
    "A batched contraction. The result's axes are the batch axes, a's free axes, then b's; `out` may widen its type">;

def ConvOp : Reducing<"conv", MatMul, ["x", "w"],
    [Ints<"strides", "[]">, Ints<"padding", "[]">, Ints<"dilation", "[]">,
     Int<"groups", "1">, Flag<"transposed">, OptionalType<"out">],
    "Cross-correlates x[N, C, ...] with w[O, C/groups, ...] over 1 to 3 axes; `padding` gives low and high for each in turn. If transposed, w is [C, O/groups, ...] and `padding` cuts the result">;
