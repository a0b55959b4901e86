// Walks an ONNX graph. The .kiln files beside this one define the ops: inputs
// go by position and attributes by name, a parameter named `inputs` takes all
// the inputs, and a list is returned for several outputs.
#ifndef KILN_LIB_FRONTEND_ONNX_IMPORTER_H
#define KILN_LIB_FRONTEND_ONNX_IMPORTER_H

#include "../Import/Translator.h"
#include "Model.h"

namespace kiln {

class ONNXImporter {
public:
  ONNXImporter(StringRef path, Builder &builder);
  void run();

private:
  using Values = std::vector<Datum>;
  using Attributes = std::map<std::string, const onnx::AttributeProto *>;
  using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

  /// The names of a graph or of a function's body.
  struct Scope {
    /// A subgraph also sees the names around it.
    const Scope *outer = nullptr;
    /// Of the call of the enclosing function.
    const Attributes *attributes = nullptr;
    int64_t opset = 0;
    llvm::StringMap<Datum> values;

    const Datum &lookUp(StringRef name) const;
  };

  /// One use of an op.
  struct Call {
    const onnx::NodeProto &node;
    const Scope &scope;
    Values inputs;
    Attributes attributes;

    const onnx::GraphProto &graph(const std::string &attribute) const;
  };

  // Importer.cpp
  const onnx::FunctionProto *findFunction(const onnx::NodeProto &node) const;
  void findMissing(const Nodes &nodes);
  Value makeConstant(const onnx::TensorProto &tensor);
  Value declareInitializer(const onnx::TensorProto &tensor);
  Datum toDatum(const onnx::AttributeProto &attribute);
  void runNodes(const Nodes &nodes, Scope &scope);
  Values runNode(const Call &call);
  Values callDefinition(const Call &call);
  Values callFunction(const onnx::FunctionProto &function, const Call &call);
  Values runGraph(const onnx::GraphProto &graph, const Scope &outer,
                  ArrayRef<Datum> inputs);
  void declareInputs(Scope &scope);

  // Sizes.cpp
  SmallVector<StringRef> listBoundedTensors() const;
  Value measureIfBounded(const std::string &name, Value tensor,
                         ArrayRef<Datum> operands);
  void suggestBounds(Fault &fault, ArrayRef<Datum> operands) const;

  // ControlFlow.cpp
  Values runIf(const Call &call);
  Values runLoop(const Call &call);
  Values runLoopAtRunTime(const Call &call);
  Values runScan(const Call &call);

  Builder &builder;
  std::string path;
  Location wholeFile;
  ONNXModel model;
  Translator translator;
  std::map<std::array<std::string, 3>, const onnx::FunctionProto *> functions;
  llvm::DenseSet<const onnx::FunctionProto *> searched;
  /// For a few integers that data decides, the name of the one they come of.
  llvm::DenseMap<Value, std::string> origins;
  int depth = 0;
};

} // namespace kiln

#endif // KILN_LIB_FRONTEND_ONNX_IMPORTER_H
