include "kiln/Dialect/OpClasses.td"

class View<string mnemonic, Tag tag, list<string> operands, list<Param> params,
           string doc, list<string> methods = []>
    : Kiln_Op<mnemonic, tag, operands, params, doc,
              [DeclareOpInterfaceMethods<ViewOp, methods>]>;

// A view that only moves its operand's elements about.
class Rearrangement<string mnemonic, list<Param> params, string doc>
    : View<mnemonic, Transpose, ["x"], params, doc, ["getDestination"]>;

class Generator<string mnemonic, list<string> operands, list<Param> params, string doc>
    : Kiln_Op<mnemonic, ArrayConstruct, operands, params, doc,
              [DeclareOpInterfaceMethods<GeneratorOp>]>;

def TransposeOp : Rearrangement<"transpose", [Axes<"perm">],
    "Axis i of the result is axis perm[i] of x">;
def ReshapeOp : Rearrangement<"reshape",
    [Dims<"to_shape">, Choice<"order", ["C", "F"], "\"C\"">],
    "The same elements in another shape, read and written in row-major (C) or column-major (F) order; one extent may be -1">;
def ReverseOp : Rearrangement<"reverse", [Axes<"axes">], "Reverses the given axes">;
def SliceOp : View<"slice", Transpose, ["x"],
    [Dims<"starts">, Dims<"limits">, Ints<"strides", "[]">],
    "Every strides[i]-th entry from starts[i] up to limits[i]; strides default to 1">;
def DynamicSliceOp : View<"dynamic_slice", Transpose, ["x", "starts"], [Dims<"slice_sizes">],
    "A slice at the run-time position `starts`, which is clamped so that the slice fits">;
def DynamicTruncateOp : View<"dynamic_truncate", Transpose, ["x", "size"],
    [Axis<"axis">, Text<"dim", "\"\"">],
    "The first `size` entries, `size` being a scalar that is rounded and clamped to the extent. The result's extent is a new dim, which the entry point reports; `dim` names it"> {
  let members = [{
    /// The dimension that the op's size decides.
    static Expr dimFor(Value x, int64_t axis, StringRef name) {
      return Expr::dim(name, 0, shapeOf(x)[axis].max());
    }
    Expr getMeasuredDim() { return dimFor(getX(), getAxis(), getDim()); }
  }];
}
def CheckOp : View<"check", Transpose, ["x", "pred"], [Text<"message">],
    "x itself; the call fails with `message` if any element of `pred` is false">;
def ExtractDiagOp : View<"extract_diag", Transpose, ["x"], [Axis<"axis_a">, Axis<"axis_b">],
    "Drops axis_b and leaves the diagonal where axis_a was">;

class Gather<string mnemonic, string doc>
    : View<mnemonic, Transpose, ["x", "indices"],
           [Ints<"offset_dims">, Axes<"collapsed_slice_dims">, Axes<"start_index_map">,
            Axis<"index_vector_dim", "", 1>, Dims<"slice_sizes">], doc> {
  let definitions = [{
    Inferred $cppClass::infer(Adaptor op, const Complain &complain) {
      return inferGather(op, complain);
    }
    Sources $cppClass::getSources(ArrayRef<Expr> index, ReadIndex read) {
      return getGatherSources(*this, index, read);
    }
  }];
}
def GatherOp : Gather<"gather",
    "Slices of x at the positions in `indices`, clamped to fit, as StableHLO defines it">;
def GatherDynamicSliceSizesOp : Gather<"gather_dynamic_slice_sizes",
    "`gather`, for slice sizes that are dimension expressions">;

def TrilOp : View<"tril", Elementwise_, ["x"], [Int<"k", "0">],
    "Keeps column - row <= k on the last two axes, and zeroes the rest">;
def TriuOp : View<"triu", Elementwise_, ["x"], [Int<"k", "0">],
    "Keeps column - row >= k on the last two axes, and zeroes the rest">;

def BroadcastInDimOp : View<"broadcast_in_dim", ArrayConstruct, ["x"],
    [Dims<"shape">, Axes<"dims", "", -1>],
    "Repeats x to fill `shape`; axis i of x becomes axis dims[i]">;
def ConcatenateOp : View<"concatenate", ArrayConstruct, ["parts..."], [Axis<"axis">],
    "Joins tensors along an axis">;
def PadOp : View<"pad", ArrayConstruct, ["x", "value?"],
    [Dims<"edge_padding_low">, Dims<"edge_padding_high">, Ints<"interior_padding", "[]">],
    "Surrounds and spaces x with a scalar, zero by default; negative edges cut">;
def PadToMatchOp : View<"pad_to_match", ArrayConstruct, ["x", "reference"], [Axis<"axis">],
    "Adds zeros at the end of an axis up to the reference's extent; never shortens">;
def EmbedDiagOp : View<"embed_diag", ArrayConstruct, ["x"], [Axis<"axis_a">, Axis<"axis_b", "", 0, 1>],
    "Inserts result axis axis_b, as long as input axis axis_a, with zeros off the diagonal">;
def DynamicUpdateSliceOp : View<"dynamic_update_slice", ArrayConstruct, ["x", "update", "starts"], [],
    "x with `update` written at the run-time position `starts`, which is clamped so that it fits">;

def IotaOp : Generator<"iota", [], [TypeName<"dtype">, Dims<"shape">, Axis<"axis", "0", -1>],
    "Each element is its own index along an axis">;
def ShapeOfOp : Generator<"shape_of", ["x"], [Axis<"axis">], "The extent of an axis, as an i64 scalar">;
def SizeOp : Generator<"size", [], [Dims<"value">],
    "One dimension expression, in a list, as an i64 scalar">;

// Integers are signed or unsigned; the signless i8 stands for bool.
def Kiln_ElementsAttr : ElementsAttrBase<
    CPred<"::llvm::isa<::mlir::DenseIntOrFPElementsAttr>($_self)">, "dense elements"> {
  let storageType = "::mlir::DenseElementsAttr";
  let returnType = "::mlir::DenseElementsAttr";
}

def ConstantOp : Kiln_Op<"constant", ArrayConstruct, [],
    [Param<"value", Kiln_ElementsAttr, "Elements", "">],
    "A tensor that the program spells out", []> {
  let builders = [
    OpBuilder<(ins "DType":$dtype, "ArrayRef<int64_t>":$shape, "ArrayRef<char>":$bytes)>,
    OpBuilder<(ins "DType":$dtype, "double":$scalar)>
  ];
  let members = [{
    /// The elements, row-major and little-endian; just one if `isSplat()`.
    ArrayRef<char> getBytes() { return getValue().getRawData(); }
    bool isSplat() { return getValue().isSplat(); }
  }];
}

let internal = 1 in
def MaterializeOp : Kiln_Op<"materialize", Transpose, ["x"], [],
    "x, stored in row-major order: fusion stops here", [ElementwiseOp]> {
  let members = "static int getCost() { return 0; }";
}

let internal = 1 in
def InPiecesOp : Kiln_Op<"in_pieces", Transpose, ["x", "high", "low", "scale", "limit"], [],
    "x, a factor of a product that matrix units may compute from the other operands instead. lib/Transforms/Pieces.cpp derives those from x",
    [ElementwiseOp]> {
  let members = [{
    static int getCost() { return 0; }
    /// x is about (high + low * 2^-lowShift) * scale.
    static constexpr int lowShift = 11;
  }];
}

let internal = 1 in
def AliasOp : Kiln_Op<"alias", Transpose, ["x"], [TypeName<"dtype">, Dims<"shape">],
    "The memory of x as a tensor of another type. It stays outside kernels", []>;
