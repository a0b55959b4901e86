#ifndef KILN_DIALECT_TYPES_TD
#define KILN_DIALECT_TYPES_TD

include "kiln/Dialect/Base.td"
include "mlir/IR/AttrTypeBase.td"

def Kiln_Tensor : TypeDef<Kiln_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "a tensor whose extents are expressions";
  let description = [{ `!kiln.tensor<f32[2 * B<1, 64>, 784]>` }];
  let parameters = (ins "::kiln::DType":$dtype, "::kiln::Shape":$extents);
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    DType getDType() const;
    const Shape &getShape() const;
    int getRank() const { return static_cast<int>(getShape().size()); }
    Expr getElementCount() const { return product(getShape()); }
    Expr getByteCount() const { return getElementCount() * bytesOf(getDType()); }
    TensorType with(DType dtype) const;
    TensorType with(::llvm::ArrayRef<Expr> shape) const;
    /// As a program spells it: f32[B, 784].
    std::string str() const;
  }];
}

def Kiln_DTypeAttr : AttrDef<Kiln_Dialect, "DType"> {
  let mnemonic = "dtype";
  let parameters = (ins "::kiln::DType":$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::kiln::DType";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::kiln::DTypeAttr::get($_builder.getContext(), $0)";
}

def Kiln_DimsAttr : AttrDef<Kiln_Dialect, "Dims"> {
  let mnemonic = "dims";
  let summary = "a list of dimension expressions";
  let parameters = (ins "::kiln::Shape":$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "::kiln::Shape";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::kiln::DimsAttr::get($_builder.getContext(), $0)";
}

#endif // KILN_DIALECT_TYPES_TD
