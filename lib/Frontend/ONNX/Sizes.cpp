// Sizes that data decides. An integer of the graph that --dim gives bounds is
// measured at run time, and from there on known as a dim.
#include "../Limits.h"
#include "Importer.h"

namespace kiln {

SmallVector<StringRef> ONNXImporter::listBoundedTensors() const {
  SmallVector<StringRef> names;
  for (const onnx::NodeProto &node : model.proto.graph().node())
    for (const std::string &name : node.output())
      if (builder.overrides.dims.contains(name))
        names.push_back(name);
  return names;
}

static const std::string *
findOrigin(const llvm::DenseMap<Value, std::string> &origins,
           ArrayRef<Datum> operands) {
  for (const Datum &operand : operands)
    if (const auto *tensor = operand.getIf<Value>();
        tensor && origins.contains(*tensor))
      return &origins.find(*tensor)->second;
  return nullptr;
}

Value ONNXImporter::measureIfBounded(const std::string &name, Value tensor,
                                     ArrayRef<Datum> operands) {
  Expr count = typeOf(tensor).getElementCount();
  bool isInteger = belongsTo(dtypeOf(tensor), Integer);
  if (auto bounds = builder.overrides.dims.find(name);
      bounds != builder.overrides.dims.end() && isInteger && count == 1) {
    auto [low, high] = bounds->second;
    return *translator.call("_measure", {tensor, low, high}).getIf<Value>();
  }
  if (depth > 1 || !isInteger || count.max() > limits::rank ||
      translator.knowledge.find(tensor))
    return tensor;
  if (const std::string *origin = findOrigin(origins, operands))
    origins.try_emplace(tensor, std::string(*origin));
  else if (count == 1)
    origins.try_emplace(tensor, name);
  return tensor;
}

void ONNXImporter::suggestBounds(Fault &fault, ArrayRef<Datum> operands) const {
  if (const std::string *origin = findOrigin(origins, operands);
      origin && fault.message.ends_with("which is not supported"))
    fault.message +=
        " without bounds, as in --dim " + quote(*origin + "=1..64");
}

} // namespace kiln
