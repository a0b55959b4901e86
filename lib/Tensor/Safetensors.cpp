// The safetensors format: the header's length, a JSON object that gives each
// tensor's type, shape and place, and then the elements with no gaps.
#include "kiln/Tensor/MappedFile.h"

#include "kiln/Support/Parsing.h"
#include "kiln/Tensor/Files.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>
#include <nlohmann/json.hpp>

namespace kiln {
namespace {

using nlohmann::json;

constexpr const char *metadataKey = "__metadata__";
constexpr int lengthBytes = 8;

/// Where a tensor's bytes begin and end, counted from the end of the header.
using Span = std::pair<int64_t, int64_t>;

/// The list of sizes under `key`, if `entry` has one.
std::optional<Tensor::Extents> readSizes(const json &entry, const char *key) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array())
    return std::nullopt;
  Tensor::Extents sizes;
  for (const json &size : *list) {
    if (!size.is_number_unsigned() || size.get<uint64_t>() > INT64_MAX)
      return std::nullopt;
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

Expected<Tensor> readEntry(const MappedFile &file, StringRef data,
                           StringRef name, const json &entry, Span &span) {
  std::string what = "the tensor " + quote(name);
  auto code = entry.find("dtype");
  if (code == entry.end() || !code->is_string())
    return file.complain("{0} has no dtype", what);
  StringRef typeName = code->get_ref<const std::string &>();
  std::optional<DType> dtype = parseDType(typeName.lower());
  if (!dtype)
    return file.complain("{0} has the type {1}, which is not supported", what,
                         quote(typeName));
  std::optional<Tensor::Extents> shape = readSizes(entry, "shape");
  if (!shape)
    return file.complain("expected a list of sizes as the shape of {0}", what);
  std::optional<Tensor::Extents> ends = readSizes(entry, "data_offsets");
  if (!ends || ends->size() != 2 || ends->front() > ends->back())
    return file.complain("expected [begin, end] as the data_offsets of {0}",
                         what);
  span = {ends->front(), ends->back()};
  Expected<StringRef> bytes =
      file.take(data, span.second, "the data up to the end of " + what);
  if (!bytes)
    return bytes.takeError();
  return file.makeTensor(*dtype, *shape, bytes->drop_front(span.first), what);
}

/// Each of the `size` bytes of data belongs to exactly one span.
Error checkCoverage(const MappedFile &file, std::vector<Span> spans,
                    int64_t size) {
  llvm::sort(spans);
  spans.emplace_back(size, size);
  int64_t covered = 0;
  for (auto [begin, end] : spans) {
    if (begin < covered)
      return file.complain("two tensors overlap at byte {0} of the data",
                           begin);
    if (begin > covered)
      return file.complain("bytes {0} to {1} of the data belong to no tensor",
                           covered, begin);
    covered = end;
  }
  return Error::success();
}

std::string dump(const json &value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

} // namespace

Expected<NamedTensors> readSafetensors(StringRef path) {
  Expected<MappedFile> file = MappedFile::open(path);
  if (!file)
    return file.takeError();
  StringRef data = file->contents();
  if (data.starts_with("PK\3\4") && !data.substr(lengthBytes).starts_with("{"))
    return file->complain("expected a .safetensors file, got a zip archive "
                          "such as torch.save and np.savez write");
  Expected<StringRef> text = file->takeHeader(data, lengthBytes);
  if (!text)
    return text.takeError();
  json header;
  if (Error error = parseJSONObject<json>(*text).moveInto(header))
    return file->complain("in the header, at {0}",
                          llvm::toString(std::move(error)));
  header.erase(metadataKey);
  NamedTensors tensors;
  std::vector<Span> spans;
  for (const auto &[name, entry] : header.get_ref<json::object_t &>())
    if (Error error = readEntry(*file, data, name, entry, spans.emplace_back())
                          .moveInto(tensors[name]))
      return error;
  if (Error error = checkCoverage(*file, std::move(spans),
                                  static_cast<int64_t>(data.size())))
    return error;
  return tensors;
}

std::string
makeSafetensorsHeader(ArrayRef<std::pair<std::string, Tensor>> tensors,
                      const std::map<std::string, std::string> &metadata,
                      int64_t alignment) {
  // Joined as text, since a JSON object would sort its keys.
  std::string header(lengthBytes, '\0');
  header += "{" + dump(metadataKey) + ":" + dump(metadata);
  size_t offset = 0;
  for (const auto &[name, tensor] : tensors) {
    size_t begin = std::exchange(offset, offset + tensor.bytes().size());
    header += "," + dump(name) + ":" +
              dump({{"dtype", nameOf(tensor.dtype()).upper()},
                    {"shape", tensor.shape().vec()},
                    {"data_offsets", {begin, offset}}});
  }
  header += '}';
  header.resize(llvm::alignTo(header.size(), alignment), ' ');
  uint64_t length = header.size() - lengthBytes;
  std::memcpy(header.data(), &length, lengthBytes);
  return header;
}

} // namespace kiln
