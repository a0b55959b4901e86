// What passes may ask of an op. Interfaces.h explains the types used here.
#ifndef KILN_DIALECT_INTERFACES_TD
#define KILN_DIALECT_INTERFACES_TD

include "mlir/IR/Interfaces.td"

class Kiln_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::kiln";
}

def TensorOp : Kiln_Interface<"TensorOp"> {
  let description = "An op that computes one tensor from others.";
  let methods = [
    StaticInterfaceMethod<"How programs call the op.",
      "const ::kiln::Signature &", "getSignature">
  ];
}

def ElementwiseOp : Kiln_Interface<"ElementwiseOp"> {
  let description = "Each element depends on the operands' at the same index.";
  let methods = [
    StaticInterfaceMethod<"Roughly, the instructions that one element takes.",
      "int", "getCost">
  ];
}

def ViewOp : Kiln_Interface<"ViewOp"> {
  let description = "Each element is a copy of an operand's element, or zero.";
  let methods = [
    InterfaceMethod<[{
        The element at `index` is the first of these sources whose conditions
        hold, and zero if there is none.
      }], "::kiln::Sources", "getSources",
      (ins "::llvm::ArrayRef<::kiln::Expr>":$index, "::kiln::ReadIndex":$read)>,
    InterfaceMethod<[{
        Where the operand's element at `index` goes, if the view only
        rearranges its one operand.
      }], "std::optional<::kiln::Index>", "getDestination",
      (ins "::llvm::ArrayRef<::kiln::Expr>":$index), "", "return std::nullopt;">
  ];
}

def GeneratorOp : Kiln_Interface<"GeneratorOp"> {
  let description = "Each element is a number worked out from its index.";
  let methods = [
    InterfaceMethod<"", "::kiln::Expr", "getNumber",
      (ins "::llvm::ArrayRef<::kiln::Expr>":$index)>
  ];
}

def ReductionOp : Kiln_Interface<"ReductionOp"> {
  let description = "Each element combines one term for each reduced index.";
  let methods = [
    InterfaceMethod<"", "::kiln::Combiner", "getCombinerKind">,
    InterfaceMethod<"", "::kiln::Shape", "getReducedShape">,
    InterfaceMethod<[{
        A term is the product of these one or two elements. One whose
        conditions fail stands for the combiner's identity.
      }], "::kiln::Sources", "getFactors",
      (ins "::llvm::ArrayRef<::kiln::Expr>":$index,
           "::llvm::ArrayRef<::kiln::Expr>":$reduced)>
  ];
}

#endif // KILN_DIALECT_INTERFACES_TD
