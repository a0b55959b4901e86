// An ONNX file. Its messages are parsed, and its weights stay where they lie.
#ifndef KILN_LIB_FRONTEND_ONNX_MODEL_H
#define KILN_LIB_FRONTEND_ONNX_MODEL_H

#include "../Fault.h"
#include "kiln/Tensor/MappedFile.h"
#include "onnx.pb.h"

namespace kiln {

/// The element type with this code; a fault that names `what` if Kiln lacks it.
DType toDType(int64_t code, StringRef what);

class ONNXModel {
public:
  explicit ONNXModel(StringRef path);

  /// The elements of any tensor of `proto`.
  Tensor load(const onnx::TensorProto &tensor);
  /// The external data files that `load` has opened.
  std::vector<std::string> dataFiles() const;

  /// Constant nodes of the main graph have become initializers.
  onnx::ModelProto proto;

private:
  Tensor loadExternal(const onnx::TensorProto &tensor, DType dtype,
                      ArrayRef<int64_t> shape, StringRef what);

  std::string path;
  MappedFile file;
  llvm::DenseMap<const onnx::TensorProto *, StringRef> rawData;
  std::map<std::string, MappedFile> external;
};

/// Fields of IR versions 9 and 10, which some packaged schemas predate.
std::string overloadOf(const onnx::NodeProto &node);
std::string overloadOf(const onnx::FunctionProto &function);
std::vector<onnx::AttributeProto>
defaultsOf(const onnx::FunctionProto &function);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_ONNX_MODEL_H
