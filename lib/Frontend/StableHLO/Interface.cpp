// The inputs and outputs of `main`: their names, and their dynamic dimensions.
#include "../Import/Inputs.h"
#include "Importer.h"
#include "kiln/Support/Names.h"

namespace kiln {

/// JAX's params['w'][0] becomes params_w_0.
static std::string tidy(StringRef path) {
  SmallVector<StringRef> words;
  llvm::SplitString(path, words, "[]'.");
  return llvm::join(words, "_");
}

/// jax.export records the names of dimensions only in its assertions' messages,
/// as in "args[1].shape = (b, 8)", for each argument that has a dynamic one.
static SmallVector<StringRef> findShapeTexts(Operation *main) {
  SmallVector<StringRef> pieces;
  main->walk([&](Operation *op) {
    auto message = op->getAttrOfType<mlir::StringAttr>("error_message");
    if (message && pieces.empty())
      message.getValue().split(pieces, ".shape = (");
  });
  return llvm::map_to_vector(
      llvm::drop_begin(pieces, pieces.empty() ? 0 : 1),
      [](StringRef piece) { return piece.split(")").first; });
}

Builder::Values StableHLOImporter::declareInputs(Operation *main) {
  SmallVector<StringRef> texts = findShapeTexts(main);
  ArrayRef<StringRef> unused = texts;
  UniqueNames names;
  std::vector<ForeignInput> inputs;
  if (auto attributes = main->getAttrOfType<mlir::ArrayAttr>("arg_attrs"))
    for (auto each : attributes.getAsRange<mlir::DictionaryAttr>())
      if (each.contains("jax.const"))
        fail("JAX left the arrays that the function closes over out of the "
             "text; export it after "
             "jax.config.update(\"jax_embedded_constants_max_bytes\", -1)");
  for (mlir::BlockArgument argument : main->getRegion(0).getArguments()) {
    auto named = dyn_cast<mlir::NameLoc>(argument.getLoc());
    std::string name = named ? tidy(named.getName()) : "";
    mlir::RankedTensorType type = asTensor(argument.getType());
    ForeignInput &input = inputs.emplace_back(ForeignInput{
        names.claim(name.empty() ? format("arg{0}", argument.getArgNumber())
                                 : name),
        toDType(type)});
    SmallVector<StringRef> dims;
    if (!type.hasStaticShape() && !unused.empty())
      unused.consume_front().split(dims, ',');
    dims.resize(type.getRank());
    for (auto [size, dim] : llvm::zip_equal(type.getShape(), dims))
      input.extents.push_back({size, dim.trim().str()});
  }
  return declareForeignInputs(builder, inputs);
}

void StableHLOImporter::declareOutputs(Operation *main,
                                       ArrayRef<Value> results) {
  auto attributes = main->getAttrOfType<mlir::ArrayAttr>("res_attrs");
  UniqueNames names;
  for (auto [position, result] : llvm::enumerate(results)) {
    auto path = attributes ? cast<mlir::DictionaryAttr>(attributes[position])
                                 .getAs<mlir::StringAttr>("jax.result_info")
                           : nullptr;
    std::string name = path && path.getValue().starts_with("result")
                           ? tidy(path)
                       : results.size() == 1 ? "result"
                                             : format("result_{0}", position);
    builder.declareOutput(names.claim(name), result, false);
  }
}

} // namespace kiln
