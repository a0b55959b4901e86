// The ladder of base classes that makes an op's definition a line or two.
#ifndef KILN_DIALECT_OPCLASSES_TD
#define KILN_DIALECT_OPCLASSES_TD

include "kiln/Dialect/Interfaces.td"
include "kiln/Dialect/Types.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Tag<string name> : ParamNativeOpTrait<"Tagged", "::kiln::Tag::" # name> {
  let cppNamespace = "::kiln";
  string tag = name;
}
def Unary : Tag<"Unary">;
def Elementwise_ : Tag<"Elementwise">;
def Reduction : Tag<"Reduction">;
def MatMul : Tag<"MatMul">;
def Transpose : Tag<"Transpose">;
def ArrayConstruct : Tag<"ArrayConstruct">;

def Kiln_Tensors : Variadic<Kiln_Tensor>;
def Kiln_OptionalTensor : Optional<Kiln_Tensor>;
def Signed64 : SignlessIntegerAttrBase<I64, "64-bit integer attribute"> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

// An attribute, as Signature.h describes it. `default_` is in the text language.
class Param<string name_, Attr attr_, string kind_, string default_,
            int rankOf = 0, int extraRank = 0, string choices = ""> {
  string name = name_;
  Attr attr = attr_;
  string cpp = "{\"" # name_ # "\", ::kiln::Param::" # kind_ # ", R\"(" #
               default_ # ")\", " # rankOf # ", " # extraRank # ", \"" #
               choices # "\"}";
}
class Int<string name, string default = ""> : Param<name, Signed64, "Int", default>;
class Ints<string name, string default = "">
    : Param<name, DenseI64ArrayAttr, "Ints", default>;
class Axis<string name, string default = "", int rankOf = 0, int extraRank = 0>
    : Param<name, Signed64, "Axis", default, rankOf, extraRank>;
class Axes<string name, string default = "", int rankOf = 0>
    : Param<name, DenseI64ArrayAttr, "Axes", default, rankOf>;
class Dims<string name, string default = "">
    : Param<name, Kiln_DimsAttr, "Dims", default>;
class Flag<string name> : Param<name, BoolAttr, "Flag", "false">;
class TypeName<string name, string default = "">
    : Param<name, Kiln_DTypeAttr, "Type", default>;
class OptionalType<string name>
    : Param<name, OptionalAttr<Kiln_DTypeAttr>, "Type", "none">;
class Text<string name, string default = ""> : Param<name, StrAttr, "Text", default>;
class Choice<string name, list<string> choices, string default = "">
    : Param<name,
            StringBasedAttr<
                Or<!foreach(choice, choices,
                            CPred<"$_self == ::mlir::StringAttr::get($_self.getContext(), \"" #
                                  choice # "\")">)>,
                "one of " # !interleave(choices, ", ")>,
            "Text", default, 0, 0, !interleave(choices, " ")>;

// `operands` are names; the last may end in "..." (any number) or "?".
// Each op defines `infer`, which checks it and gives its result's type.
class Kiln_Op<string mnemonic, Tag tag, list<string> operands,
              list<Param> params, string doc, list<Trait> traits>
    : Op<Kiln_Dialect, mnemonic,
         traits # [Pure, tag, TensorOp, InferTypeOpAdaptor]> {
  defvar names = !foreach(name, operands, !subst("?", "", !subst("...", "", name)));
  defvar types = !foreach(name, operands,
      !cond(!ge(!find(name, "..."), 0): !cast<TypeConstraint>("Kiln_Tensors"),
            !ge(!find(name, "?"), 0): !cast<TypeConstraint>("Kiln_OptionalTensor"),
            true: !cast<TypeConstraint>("Kiln_Tensor")));
  let summary = doc;
  let arguments = !con(!dag(ins, types, names),
                       !dag(ins, !foreach(p, params, p.attr), !foreach(p, params, p.name)));
  let results = (outs Kiln_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";

  bit internal = 0;
  code members = "";
  code definitions = "";
  let extraClassDeclaration = [{
    static const Signature &getSignature();
    static Inferred infer(Adaptor op, const Complain &complain);
  }] # members;
  let extraClassDefinition = [{
    const Signature &$cppClass::getSignature() {
      static const Signature signature{"}] # mnemonic # [{", Tag::}] # tag.tag # [{,
        {}] # !interleave(!foreach(name, operands, "\"" # name # "\""), ", ") # [{},
        {}] # !interleave(!foreach(p, params, p.cpp), ", ") # [{},
        R"doc(}] # doc # [{)doc", }] # !if(internal, "true", "false") # [{};
      return signature;
    }
    ::llvm::LogicalResult $cppClass::inferReturnTypes(
        ::mlir::MLIRContext *context, std::optional<::mlir::Location> location,
        Adaptor op, ::llvm::SmallVectorImpl<::mlir::Type> &types) {
      if (failed(op.verify(location.value_or(::mlir::UnknownLoc::get(context)))))
        return failure();
      Complain complain{location, getSignature().name};
      return complain.accept(infer(op, complain), types);
    }
  }] # definitions;
}

#endif // KILN_DIALECT_OPCLASSES_TD
