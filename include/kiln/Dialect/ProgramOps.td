// The ops that frame a computation.
include "kiln/Dialect/Types.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Kiln_Frame<string mnemonic, list<Trait> traits = []> : Op<Kiln_Dialect, mnemonic, traits>;
class Kiln_Declaration<string mnemonic> : Kiln_Frame<mnemonic, [HasParent<"ProgramOp">]>;

def ProgramOp : Kiln_Frame<"program", [IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "A whole program. `dims` lists its named dimensions, in the order that callers pass or receive them";
  let arguments = (ins Kiln_DimsAttr:$dims);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$dims attr-dict-with-keyword $region";
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "ArrayRef<Expr>":$dims)>];
  let hasRegionVerifier = 1;
}

// Every tensor is row-major. `column_major` on an input or an output says that
// the caller sees the same memory with the axes in reverse order.
def InputOp : Kiln_Declaration<"input"> {
  let summary = "A tensor that the caller passes, with the range of its values if one is declared";
  let arguments = (ins StrAttr:$name, OptionalAttr<DenseF64ArrayAttr>:$range,
                       UnitAttr:$column_major);
  let results = (outs Kiln_Tensor:$result);
  let assemblyFormat = "$name attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def WeightOp : Kiln_Frame<"weight", [HasParent<"ProgramOp">, Pure]> {
  let summary = "A tensor stored under `key` in `file`, which is relative to the program's folder";
  let arguments = (ins StrAttr:$name, StrAttr:$file, StrAttr:$key);
  let results = (outs Kiln_Tensor:$result);
  let assemblyFormat = "$name `from` $file `key` $key attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def OutputOp : Kiln_Declaration<"output"> {
  let summary = "A tensor that the caller receives";
  let arguments = (ins StrAttr:$name, Kiln_Tensor:$value, UnitAttr:$column_major);
  let assemblyFormat = "$name `=` $value attr-dict `:` qualified(type($value))";
}

def BlueprintOp : Kiln_Frame<"blueprint",
    [IsolatedFromAbove, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "One fused kernel. It reads its inputs from memory, and writes what it yields";
  let arguments = (ins Variadic<Kiln_Tensor>:$inputs, OptionalAttr<StrAttr>:$kind);
  let results = (outs Variadic<Kiln_Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    ($kind^)? `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs) $region
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::ValueRange getYielded() { return getBody()->back().getOperands(); }
  }];
}

// A region of these two sees nothing but its arguments, so passes can treat it
// as a program of its own.
class Kiln_Control<string mnemonic> : Kiln_Frame<mnemonic,
    [IsolatedFromAbove, ParentOneOf<["ProgramOp", "WhileOp", "IfOp"]>, Pure, SingleBlock]> {
  let hasRegionVerifier = 1;
}

def WhileOp : Kiln_Control<"while"> {
  let summary = "Replaces its state by what the body yields, for as long as the first part, a bool scalar, is true";
  let arguments = (ins Variadic<Kiln_Tensor>:$initial);
  let results = (outs Variadic<Kiln_Tensor>:$final);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$initial attr-dict `:` functional-type($initial, $final) $region";
}

def IfOp : Kiln_Control<"if"> {
  let summary = "What the first region yields if the first input, a bool scalar, is true, and else the second. Both take all the inputs";
  let arguments = (ins Variadic<Kiln_Tensor>:$inputs);
  let results = (outs Variadic<Kiln_Tensor>:$chosen);
  let regions = (region SizedRegion<1>:$then, SizedRegion<1>:$otherwise);
  let assemblyFormat = "$inputs attr-dict `:` functional-type($inputs, $chosen) $then `else` $otherwise";
}

def MeasureOp : Kiln_Declaration<"measure"> {
  let summary = "From here on, the one dimension in `dim` has the value of this i64 scalar";
  let arguments = (ins Kiln_Tensor:$value, Kiln_DimsAttr:$dim);
  let assemblyFormat = "$dim `=` $value attr-dict `:` qualified(type($value))";
}

def RequireOp : Kiln_Declaration<"require"> {
  let summary = "The call fails with `message` unless this bool scalar is true";
  let arguments = (ins Kiln_Tensor:$value, StrAttr:$message);
  let assemblyFormat = "$value `,` $message attr-dict `:` qualified(type($value))";
}

def YieldOp : Kiln_Frame<"yield",
    [ParentOneOf<["BlueprintOp", "WhileOp", "IfOp"]>, Pure, Terminator]> {
  let arguments = (ins Variadic<Kiln_Tensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
