#include "Model.h"

#include "kiln/Frontend/Frontend.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <google/protobuf/wire_format_lite.h>

using google::protobuf::MessageLite;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;
using onnx::TensorProto;
namespace fs = llvm::sys::fs;

namespace kiln {

template <typename T> static T orFail(Expected<T> value) {
  if (!value)
    throw Fault{llvm::toString(value.takeError())};
  return std::move(*value);
}

static void checkParsed(bool parsed) {
  if (!parsed)
    fail("this is not an ONNX model, or it is truncated or damaged");
}

static CodedInputStream openStream(StringRef bytes) {
  return CodedInputStream(bytes.bytes_begin(),
                          std::min<size_t>(bytes.size(), INT_MAX));
}

/// Gives `take` the contents of each field of this number, in place. The other
/// fields are parsed into `message`, if there is one.
static void splitFields(StringRef bytes, int number, MessageLite *message,
                        function_ref<void(StringRef)> take) {
  while (!bytes.empty()) {
    CodedInputStream stream = openStream(bytes);
    uint32_t tag = stream.ReadTag();
    if (tag == WireFormatLite::MakeTag(
                   number, WireFormatLite::WIRETYPE_LENGTH_DELIMITED)) {
      uint64_t length = 0;
      checkParsed(stream.ReadVarint64(&length));
      bytes = bytes.drop_front(stream.CurrentPosition());
      checkParsed(length <= bytes.size());
      take(bytes.take_front(length));
      bytes = bytes.drop_front(length);
      continue;
    }
    checkParsed(WireFormatLite::SkipField(&stream, tag));
    CodedInputStream field =
        openStream(bytes.take_front(stream.CurrentPosition()));
    checkParsed(!message || message->MergeFromCodedStream(&field));
    bytes = bytes.drop_front(stream.CurrentPosition());
  }
}

static std::string findText(StringRef fields, int number) {
  std::string text;
  splitFields(fields, number, nullptr, [&](StringRef found) { text = found; });
  return text;
}

std::string overloadOf(const onnx::NodeProto &node) {
  return findText(node.SerializeAsString(), 8);
}

std::string overloadOf(const onnx::FunctionProto &function) {
  return findText(function.SerializeAsString(), 13);
}

std::vector<onnx::AttributeProto>
defaultsOf(const onnx::FunctionProto &function) {
  std::vector<onnx::AttributeProto> defaults;
  splitFields(function.SerializeAsString(), 11, nullptr, [&](StringRef bytes) {
    checkParsed(defaults.emplace_back().ParseFromString(bytes.str()));
  });
  return defaults;
}

DType toDType(int64_t code, StringRef what) {
  static constexpr StringRef names[] = {"undefined",
                                        "f32",
                                        "u8",
                                        "i8",
                                        "u16",
                                        "i16",
                                        "i32",
                                        "i64",
                                        "string",
                                        "bool",
                                        "f16",
                                        "f64",
                                        "u32",
                                        "u64",
                                        "c64",
                                        "c128",
                                        "bf16",
                                        "float8e4m3fn",
                                        "float8e4m3fnuz",
                                        "float8e5m2",
                                        "float8e5m2fnuz",
                                        "uint4",
                                        "int4",
                                        "float4e2m1",
                                        "float8e8m0",
                                        "uint2",
                                        "int2"};
  std::string name = code >= 0 && code < std::ssize(names)
                         ? names[code].str()
                         : format("number {0}", code);
  if (std::optional<DType> dtype = parseDType(name))
    return *dtype;
  fail("the type {0} of {1} is not supported", name, what);
}

/// Some converters store every weight in a Constant node.
static void hoistConstants(onnx::GraphProto &graph) {
  google::protobuf::RepeatedPtrField<onnx::NodeProto> others;
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    if (node.op_type() != "Constant" || !node.domain().empty() ||
        node.output_size() != 1 || node.attribute_size() != 1 ||
        !node.attribute(0).has_t()) {
      others.Add(std::move(node));
      continue;
    }
    TensorProto *tensor = graph.add_initializer();
    tensor->Swap(node.mutable_attribute(0)->mutable_t());
    tensor->set_name(node.output(0));
  }
  graph.mutable_node()->Swap(&others);
}

ONNXModel::ONNXModel(StringRef path)
    : path(path), file(orFail(MappedFile::open(path))) {
  auto readInitializer = [&](StringRef bytes) {
    TensorProto *tensor = proto.mutable_graph()->add_initializer();
    splitFields(bytes, TensorProto::kRawDataFieldNumber, tensor,
                [&](StringRef data) { rawData[tensor] = data; });
  };
  splitFields(file.contents(), onnx::ModelProto::kGraphFieldNumber, &proto,
              [&](StringRef graph) {
                splitFields(graph, onnx::GraphProto::kInitializerFieldNumber,
                            proto.mutable_graph(), readInitializer);
              });
  checkParsed(proto.has_graph());
  hoistConstants(*proto.mutable_graph());
}

static bool isInside(StringRef file, StringRef folder) {
  llvm::SmallString<128> real(file);
  return llvm::sys::path::replace_path_prefix(
      real, folder.ends_with("/") ? folder.str() : folder.str() + "/", "");
}

/// A model must not be able to copy any file of the user's into its weights.
/// Hugging Face's cache links a model and its data into one other folder.
static std::string findBeside(StringRef location, StringRef model) {
  auto resolve = [](const llvm::Twine &path) {
    llvm::SmallString<128> real;
    if (std::error_code error = fs::real_path(path, real))
      fail("cannot read the external data {0}: {1}", quote(path.str()),
           error.message());
    return std::string(real);
  };
  StringRef folder = llvm::sys::path::parent_path(model);
  llvm::SmallString<128> data(folder);
  llvm::sys::path::append(data, location);
  if (location.starts_with("/") ||
      llvm::is_contained(llvm::split(location, '/'), "..") ||
      !(isInside(resolve(data), resolve(folder.empty() ? "." : folder)) ||
        isInside(resolve(data), llvm::sys::path::parent_path(resolve(model)))))
    fail("the external data {0} lies outside the model's folder",
         quote(location));
  if (!fs::is_regular_file(data))
    fail("the external data {0} is not a file", quote(location));
  return std::string(data);
}

Tensor ONNXModel::loadExternal(const TensorProto &tensor, DType dtype,
                               ArrayRef<int64_t> shape, StringRef what) {
  StringRef location;
  uint64_t offset = 0, length = bytesOf(dtype);
  for (int64_t extent : shape)
    length *= extent;
  for (const onnx::StringStringEntryProto &entry : tensor.external_data())
    if (entry.key() == "location")
      location = entry.value();
    else if ((entry.key() == "offset" || entry.key() == "length") &&
             StringRef(entry.value())
                 .getAsInteger(10, entry.key() == "offset" ? offset : length))
      fail("expected a number for the {0} of {1}, got {2}", entry.key(), what,
           quote(entry.value()));
  auto [entry, isNew] = external.try_emplace(findBeside(location, path));
  MappedFile &data = entry->second;
  if (isNew)
    data = orFail(MappedFile::open(entry->first));
  StringRef rest = data.contents().substr(offset);
  return orFail(data.makeTensor(dtype, shape,
                                orFail(data.take(rest, length, what)), what));
}

/// The low bytes of each number, which is how the typed fields hold narrow
/// ones.
template <typename Numbers>
static std::string packNumbers(const Numbers &numbers, size_t width) {
  std::string bytes;
  for (const auto &number : numbers)
    bytes.append(reinterpret_cast<const char *>(&number),
                 std::min(width, sizeof number));
  return bytes;
}

Tensor ONNXModel::load(const TensorProto &tensor) {
  std::string what = "the tensor " + quote(tensor.name());
  DType dtype = toDType(tensor.data_type(), what);
  ArrayRef<int64_t> shape(tensor.dims().data(), tensor.dims_size());
  if (tensor.data_location() == TensorProto::EXTERNAL)
    return loadExternal(tensor, dtype, shape, what);
  if (auto found = rawData.find(&tensor); found != rawData.end())
    return orFail(file.makeTensor(dtype, shape, found->second, what));
  size_t width = bytesOf(dtype);
  std::string bytes = tensor.raw_data() +
                      packNumbers(tensor.float_data(), width) +
                      packNumbers(tensor.double_data(), width) +
                      packNumbers(tensor.int32_data(), width) +
                      packNumbers(tensor.int64_data(), width) +
                      packNumbers(tensor.uint64_data(), width);
  Tensor borrowed = orFail(file.makeTensor(dtype, shape, bytes, what));
  Tensor owned(dtype, shape);
  llvm::copy(borrowed.bytes(), owned.bytes().begin());
  return owned;
}

std::vector<std::string> ONNXModel::dataFiles() const {
  auto paths = llvm::make_first_range(external);
  return {paths.begin(), paths.end()};
}

Expected<NamedTensors> readONNXWeights(StringRef path,
                                       std::set<std::string> &dataFiles) {
  try {
    ONNXModel model(path);
    NamedTensors weights;
    for (const TensorProto &tensor : model.proto.graph().initializer())
      weights[tensor.name()] = model.load(tensor);
    for (const std::string &data : model.dataFiles())
      dataFiles.insert(data);
    return weights;
  } catch (const Fault &fault) {
    return makeError("{0}", fault.message);
  }
}

} // namespace kiln
