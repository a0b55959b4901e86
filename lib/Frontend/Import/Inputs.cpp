#include "Inputs.h"

#include "../Elaborator.h"
#include "kiln/Tensor/MappedFile.h"

namespace kiln {

/// Whether `text` is arithmetic on other dims, as in "past + length".
static bool isFormula(StringRef text, ArrayRef<StringRef> names) {
  auto isKnown = [&](this const auto &self, const Phrase &node) -> bool {
    return (node.kind != Phrase::Name ||
            (node.token != text && llvm::is_contained(names, node.token))) &&
           llvm::all_of(node.children, self);
  };
  try {
    return isKnown(parseExpression(text));
  } catch (const Fault &) {
    return false;
  }
}

/// A dim has bounds from --dim, or else a formula from --param or from its
/// name.
static llvm::StringMap<Expr> declareDims(Builder &builder,
                                         ArrayRef<StringRef> names) {
  const Overrides &overrides = builder.overrides;
  llvm::StringMap<Expr> sizes;
  Elaborator evaluator(builder);
  SmallVector<std::pair<StringRef, StringRef>> formulas;
  std::string flags;
  for (StringRef name : names) {
    if (overrides.dims.contains(name.str()))
      evaluator.assign(name, sizes[name] = builder.declareDim(name, 0, 0));
    else if (overrides.params.contains(name.str()))
      formulas.emplace_back(name, overrides.params.at(name.str()));
    else if (isFormula(name, names))
      formulas.emplace_back(name, name);
    else
      flags += " --dim " + quote(name.str() + "=1..64");
  }
  if (!flags.empty())
    fail("the model leaves sizes open; give each a value or bounds, as in{0}",
         flags);
  for (auto [name, formula] : formulas) {
    try {
      sizes[name] = evaluator.evaluate(formula).toExtent("a dim");
    } catch (Fault &fault) {
      fail("in the size {0} of the dim {1}: {2}", quote(formula), quote(name),
           fault.message);
    }
    evaluator.assign(name, sizes[name]);
  }
  return sizes;
}

/// The constant that --param gives in place of an input.
static Value fixInput(Builder &builder, StringRef name, TensorType type) {
  Elaborator evaluator(builder);
  evaluator.declareParam(name, Datum());
  return builder.op("constant", {*evaluator.findVariable(name), type.getDType(),
                                 List::of(type.getShape())});
}

Builder::Values declareForeignInputs(Builder &builder,
                                     std::vector<ForeignInput> inputs,
                                     ArrayRef<StringRef> tensors) {
  llvm::SetVector<StringRef> dims;
  SmallVector<StringRef> params;
  for (ForeignInput &input : inputs) {
    params.push_back(input.name);
    for (auto [axis, extent] : llvm::enumerate(input.extents)) {
      if (extent.name.empty())
        extent.name = format("{0}_{1}", input.name, axis);
      if (extent.size < 0)
        dims.insert(extent.name);
    }
  }
  llvm::append_range(params, dims);
  builder.checkOverrides(
      llvm::to_vector(llvm::concat<const StringRef>(dims, tensors)), params);
  llvm::StringMap<Expr> sizes = declareDims(builder, dims.getArrayRef());
  return llvm::map_to_vector(inputs, [&](const ForeignInput &input) {
    Shape shape;
    for (const auto &[size, name] : input.extents)
      shape.push_back(size < 0 ? sizes.at(name) : Expr(size));
    TensorType type = builder.makeType(input.dtype, shape);
    return builder.overrides.params.contains(input.name)
               ? fixInput(builder, input.name, type)
               : builder.declareInput(input.name, type, Datum(), false);
  });
}

} // namespace kiln
