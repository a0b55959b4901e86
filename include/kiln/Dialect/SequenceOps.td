// The ops whose elements depend on an order: scans, sorts and scatter. The pass
// expand-sequences leaves only the internal ones, each a kernel of its own.
include "kiln/Dialect/OpClasses.td"

class Scan<string mnemonic, string accepts, string doc>
    : Kiln_Op<mnemonic, Reduction, ["x"], [Axis<"axis">], doc, []> {
  let definitions = [{
    Inferred $cppClass::infer(Adaptor op, const Complain &complain) {
      return inferAlong(op, }] # accepts # [{, dtypeOf(op.getX()), complain);
    }
  }];
}

def CumSumOp : Scan<"cumsum", "Number", "The sum of each entry and all before it along the axis">;
def CumProdOp : Scan<"cumprod", "Number", "The product of each entry and all before it along the axis">;
def CumMaxOp : Scan<"cummax", "Ordered", "The maximum of each entry and all before it along the axis">;
def CumMinOp : Scan<"cummin", "Ordered", "The minimum of each entry and all before it along the axis">;

class Sorting<string mnemonic, string result, string doc>
    : Kiln_Op<mnemonic, Transpose, ["x"], [Axis<"axis", "-1">, Flag<"descending">], doc, []> {
  let definitions = [{
    Inferred $cppClass::infer(Adaptor op, const Complain &complain) {
      return inferAlong(op, Ordered, }] # result # [{, complain);
    }
  }];
}

def SortOp : Sorting<"sort", "dtypeOf(op.getX())",
    "The entries in order along the axis; NaN is greatest, and -0 is less than +0">;
def ArgSortOp : Sorting<"argsort", "DType::I64",
    "The i64 positions that put the axis in order; NaN is greatest, and equal entries keep their order">;

def ScatterCombiner : Choice<"combiner", ["add", "mul", "min", "max", "replace"], "\"add\"">;

def ScatterOp : Kiln_Op<"scatter", ArrayConstruct, ["x", "indices", "updates"],
    [Axes<"update_window_dims", "", 2>, Axes<"inserted_window_dims">,
     Axes<"scatter_dims_to_operand_dims">, Axis<"index_vector_dim", "", 1>,
     ScatterCombiner],
    "x with windows of `updates` combined in at the positions in `indices`, as StableHLO defines it. Elements that fall outside are dropped; those that meet are combined in the order of `indices`, f16 and bf16 in f32. CUDA may take a long f32 sum in fixed point instead", []>;

let internal = 1 in {
def ExchangeOp : Kiln_Op<"exchange", Transpose, ["x"], [Ints<"masks">],
    "Steps of a sorting network on each row of an unsigned matrix. For each mask in turn, each two entries whose positions differ by xor of it are put in order", []>;

def ScatterRowsOp : Kiln_Op<"scatter_rows", ArrayConstruct, ["x", "indices", "updates"], [ScatterCombiner],
    "The matrix x, with each row j of `updates` in turn combined into row indices[j], if there is one", []>;

def ScatterRunsOp : Kiln_Op<"scatter_runs", ArrayConstruct, ["x", "starts", "updates"], [ScatterCombiner],
    "The matrix x, with the rows of `updates` from starts[i] up to starts[i + 1] combined in turn into row i. The starts are clamped", []>;
}
