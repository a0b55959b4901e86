#include "Importer.h"

#include "../Constants.h"
#include "../Import/Inputs.h"
#include "../Readers.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SaveAndRestore.h"

using onnx::AttributeProto;
using onnx::NodeProto;

namespace kiln {

constexpr int64_t oldestOpset = 7, newestOpset = 29;

static bool isStandard(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

/// The version of the standard ops among `imports`.
template <typename Imports>
static int64_t findOpset(const Imports &imports, int64_t otherwise) {
  for (const onnx::OperatorSetIdProto &import : imports) {
    if (!isStandard(import.domain()))
      continue;
    if (import.version() < oldestOpset || import.version() > newestOpset)
      fail("opset {0} is not supported; expected {1} to {2}", import.version(),
           oldestOpset, newestOpset);
    return import.version();
  }
  return otherwise;
}

/// A node need not have a name, but its outputs do.
static std::string labelOf(const NodeProto &node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0)
                                                       : node.name();
}

ONNXImporter::ONNXImporter(StringRef path, Builder &builder)
    : builder(builder), path(path), wholeFile(builder.location), model(path),
      translator(builder, onnxDefinitions) {
  for (const onnx::FunctionProto &function : model.proto.functions())
    functions[{function.domain(), function.name(), overloadOf(function)}] =
        &function;
  translator.define({"element_type", {{"code"}}, "", [](ArrayRef<Datum> given) {
                       return toDType(given[0].toInt("a type"), "the result");
                     }});
}

const Datum &ONNXImporter::Scope::lookUp(StringRef name) const {
  for (const Scope *scope = this; scope; scope = scope->outer)
    if (auto found = scope->values.find(name); found != scope->values.end())
      return found->second;
  fail("nothing before this defines {0}", quote(name));
}

const onnx::FunctionProto *
ONNXImporter::findFunction(const NodeProto &node) const {
  auto found =
      functions.find({node.domain(), node.op_type(), overloadOf(node)});
  return found == functions.end() ? nullptr : found->second;
}

void ONNXImporter::findMissing(const Nodes &nodes) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  checkImportDepth(depth);
  for (const NodeProto &node : nodes) {
    for (const AttributeProto &attribute : node.attribute())
      findMissing(attribute.g().node());
    const std::string &op = node.op_type();
    bool standard = isStandard(node.domain());
    if (const onnx::FunctionProto *function = findFunction(node)) {
      if (searched.insert(function).second)
        findMissing(function->node());
    } else if (!standard || !(translator.find(op) || op == "If" ||
                              op == "Loop" || op == "Scan")) {
      translator.noteMissing(quote(standard ? op : node.domain() + "." + op),
                             "the node " + quote(labelOf(node)));
    }
  }
}

Value ONNXImporter::makeConstant(const onnx::TensorProto &stored) {
  Tensor tensor = model.load(stored);
  return builder.createConstant(tensor.dtype(), tensor.shape(), tensor.bytes());
}

Value ONNXImporter::declareInitializer(const onnx::TensorProto &tensor) {
  DType dtype =
      toDType(tensor.data_type(), "the tensor " + quote(tensor.name()));
  TensorType type = builder.makeType(
      dtype, Shape(tensor.dims().begin(), tensor.dims().end()));
  // Shapes, indices and scales are needed while reading.
  if (type.getElementCount().constant() <=
      (belongsTo(dtype, Logical) ? 1024 : 16))
    return makeConstant(tensor);
  return builder.declareWeight(tensor.name(), type,
                               llvm::sys::path::filename(path), tensor.name());
}

Datum ONNXImporter::toDatum(const AttributeProto &attribute) {
  switch (attribute.type()) {
  case AttributeProto::FLOAT:
    return attribute.f();
  case AttributeProto::INT:
    return attribute.i();
  case AttributeProto::STRING:
    return attribute.s();
  case AttributeProto::TENSOR:
    return makeConstant(attribute.t());
  case AttributeProto::FLOATS:
    return List::of(attribute.floats());
  case AttributeProto::INTS:
    return List::of(attribute.ints());
  case AttributeProto::STRINGS:
    return List::of(attribute.strings());
  default:
    fail("the kind of value in the attribute {0} is not supported",
         quote(attribute.name()));
  }
}

ONNXImporter::Values ONNXImporter::callDefinition(const Call &call) {
  const std::string &op = call.node.op_type();
  const Function &function = *translator.find(op);
  std::vector<Argument> arguments;
  if (function.findParameter("inputs"))
    arguments.push_back({List(call.inputs), "inputs"});
  else if (call.inputs.size() > function.parameters.size())
    fail("{0} with {1} inputs is not supported", op, call.inputs.size());
  else
    for (auto [input, parameter] : llvm::zip(call.inputs, function.parameters))
      if (!input.is<None>())
        arguments.push_back({input, parameter.name});
  for (const auto &[name, attribute] : call.attributes) {
    if (!function.findParameter(name))
      fail("the attribute {0} of {1} is not supported", quote(name), op);
    arguments.push_back({toDatum(*attribute), name});
  }
  translator.set("opset", call.scope.opset);
  translator.set("outputs", call.node.output_size());
  return builder.call(function, arguments).entries().vec();
}

ONNXImporter::Values
ONNXImporter::callFunction(const onnx::FunctionProto &function,
                           const Call &call) {
  std::vector<AttributeProto> defaults = defaultsOf(function);
  Attributes attributes = call.attributes;
  for (const AttributeProto &attribute : defaults)
    attributes.try_emplace(attribute.name(), &attribute);
  Scope scope{nullptr, &attributes,
              findOpset(function.opset_import(), call.scope.opset)};
  for (auto [position, name] : llvm::enumerate(function.input()))
    scope.values[name] =
        position < call.inputs.size() ? call.inputs[position] : Datum();
  runNodes(function.node(), scope);
  Values results;
  for (const std::string &name : function.output())
    results.push_back(scope.lookUp(name));
  return results;
}

ONNXImporter::Values ONNXImporter::runGraph(const onnx::GraphProto &graph,
                                            const Scope &outer,
                                            ArrayRef<Datum> inputs) {
  if (std::ssize(inputs) != graph.input_size())
    fail("expected a subgraph with {0} inputs, got one with {1}", inputs.size(),
         graph.input_size());
  Scope scope{&outer, outer.attributes, outer.opset};
  for (const onnx::TensorProto &tensor : graph.initializer())
    scope.values[tensor.name()] = makeConstant(tensor);
  for (auto [input, value] : llvm::zip_equal(graph.input(), inputs))
    scope.values[input.name()] = value;
  runNodes(graph.node(), scope);
  Values results;
  for (const onnx::ValueInfoProto &output : graph.output())
    results.push_back(scope.lookUp(output.name()));
  return results;
}

ONNXImporter::Values ONNXImporter::runNode(const Call &call) {
  if (const onnx::FunctionProto *function = findFunction(call.node))
    return callFunction(*function, call);
  const std::string &op = call.node.op_type();
  return op == "If"     ? runIf(call)
         : op == "Loop" ? runLoop(call)
         : op == "Scan" ? runScan(call)
                        : callDefinition(call);
}

void ONNXImporter::runNodes(const Nodes &nodes, Scope &scope) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  checkImportDepth(depth);
  Location site = builder.location;
  for (const NodeProto &node : nodes) {
    builder.spend(1);
    builder.location = mlir::NameLoc::get(
        mlir::StringAttr::get(site.getContext(), labelOf(node)), wholeFile);
    Call call{node, scope};
    for (const std::string &name : node.input())
      call.inputs.push_back(name.empty() ? Datum() : scope.lookUp(name));
    for (const AttributeProto &attribute : node.attribute())
      if (attribute.ref_attr_name().empty())
        call.attributes[attribute.name()] = &attribute;
      else if (scope.attributes &&
               scope.attributes->contains(attribute.ref_attr_name()))
        call.attributes[attribute.name()] =
            scope.attributes->at(attribute.ref_attr_name());
    Values results;
    try {
      results = runNode(call);
    } catch (Fault &fault) {
      suggestBounds(fault, call.inputs);
      throw;
    }
    for (auto [position, name] : llvm::enumerate(node.output())) {
      if (name.empty())
        continue;
      if (position >= results.size() || results[position].is<None>())
        fail("output {0} of {1} is not supported", position + 1,
             node.op_type());
      const auto *tensor = results[position].getIf<Value>();
      scope.values[name] =
          tensor
              ? measureIfBounded(name, translator.settle(*tensor), call.inputs)
              : results[position];
    }
  }
  builder.location = site;
}

static ForeignInput describe(const onnx::ValueInfoProto &info) {
  std::string what = "the input " + quote(info.name());
  if (!info.type().has_tensor_type())
    fail("{0} is not a tensor, which is not supported", what);
  const onnx::TypeProto::Tensor &type = info.type().tensor_type();
  if (!type.has_shape())
    fail("{0} has no shape; export the model with one", what);
  ForeignInput input{info.name(), toDType(type.elem_type(), what)};
  for (const auto &dim : type.shape().dim())
    input.extents.push_back(
        {dim.has_dim_value() ? dim.dim_value() : -1, dim.dim_param()});
  return input;
}

void ONNXImporter::declareInputs(Scope &scope) {
  // Older exporters list the initializers among the inputs.
  std::vector<ForeignInput> inputs;
  for (const onnx::ValueInfoProto &info : model.proto.graph().input())
    if (!scope.values.contains(info.name()))
      inputs.push_back(describe(info));
  for (auto [input, value] : llvm::zip_equal(
           inputs, declareForeignInputs(builder, inputs, listBoundedTensors())))
    scope.values[input.name] = value;
}

void ONNXImporter::run() {
  const onnx::GraphProto &graph = model.proto.graph();
  Scope scope{.opset = findOpset(model.proto.opset_import(), newestOpset)};
  findMissing(graph.node());
  translator.checkMissing();
  if (graph.sparse_initializer_size() > 0)
    fail("sparse initializers are not supported");
  for (const onnx::TensorProto &tensor : graph.initializer())
    scope.values[tensor.name()] = declareInitializer(tensor);
  declareInputs(scope);
  runNodes(graph.node(), scope);
  for (const onnx::ValueInfoProto &output : graph.output()) {
    const Datum &value = scope.lookUp(output.name());
    if (!value.is<Value>())
      fail("the output {0} is a sequence, which is not supported",
           quote(output.name()));
    builder.declareOutput(output.name(), value, false);
  }
}

OwnedProgram readONNX(const SourceFile &file, Builder &builder) {
  builder.location = mlir::FileLineColLoc::get(builder.location.getContext(),
                                               file.name(), 0, 0);
  ONNXImporter(file.name(), builder).run();
  OwnedProgram program = builder.finish();
  removeUnused(*program);
  program->getOperation()->setLoc(builder.location);
  return program;
}

} // namespace kiln
