// NumPy's format: a magic string, a version, the header's length, a Python
// dictionary that describes the array, and the elements.
#include "kiln/Tensor/MappedFile.h"

#include "kiln/Tensor/Files.h"
#include "kiln/Tensor/Strided.h"
#include "llvm/Support/MathExtras.h"

namespace kiln {
namespace {

constexpr StringRef magic = "\x93NUMPY";

/// NumPy's name for a type, without the byte order.
std::string codeOf(DType dtype) {
  // Apart from bf16, the first letters of the two names agree.
  return format("{0}{1}", dtype == DType::BF16 ? 'V' : nameOf(dtype).front(),
                bytesOf(dtype));
}

struct Header {
  std::optional<StringRef> descr;
  std::optional<bool> fortranOrder;
  std::optional<Tensor::Extents> shape;
};

/// Reads as much Python as a header holds. On failure, `rest` is at the fault.
struct HeaderParser {
  StringRef rest;

  bool eat(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  bool parseList(StringRef open, StringRef close, function_ref<bool()> item) {
    if (!eat(open))
      return false;
    do {
      if (eat(close))
        return true;
      if (!item())
        return false;
    } while (eat(","));
    return eat(close);
  }

  std::optional<StringRef> parseString() {
    for (StringRef mark : {"'", "\""})
      if (eat(mark)) {
        StringRef text;
        std::tie(text, rest) = rest.split(mark);
        return text;
      }
    return std::nullopt;
  }

  bool parseExtent(Tensor::Extents &shape) {
    rest = rest.ltrim();
    if (rest.starts_with("-") || rest.consumeInteger(10, shape.emplace_back()))
      return false;
    eat("L"); // Python 2 marks long integers.
    return true;
  }

  bool parseEntry(Header &header) {
    std::optional<StringRef> key = parseString();
    if (!key || !eat(":"))
      return false;
    if (key == "descr")
      return (header.descr = parseString()).has_value();
    if (key == "fortran_order")
      return header.fortranOrder.emplace(eat("True")) || eat("False");
    if (key != "shape")
      return false;
    Tensor::Extents &shape = header.shape.emplace();
    return parseList("(", ")", [&] { return parseExtent(shape); });
  }
};

Expected<Header> takeHeader(const MappedFile &file, StringRef &rest) {
  if (!rest.consume_front(magic))
    return file.complain(rest.starts_with("PK")
                             ? "expected a .npy file, got a zip archive such "
                               "as .npz; unpack it first"
                             : "not a .npy file: the magic string is missing");
  Expected<StringRef> version = file.take(rest, 2, "the version");
  if (!version)
    return version.takeError();
  int major = version->bytes_begin()[0], minor = version->bytes_begin()[1];
  if (major < 1 || major > 3 || minor != 0)
    return file.complain("expected .npy version 1.0, 2.0 or 3.0, got {0}.{1}",
                         major, minor);
  Expected<StringRef> text = file.takeHeader(rest, major == 1 ? 2 : 4);
  if (!text)
    return text.takeError();
  Header header;
  HeaderParser parser{*text};
  if (!parser.parseList("{", "}", [&] { return parser.parseEntry(header); }) ||
      !parser.rest.trim().empty()) {
    if (!header.descr && parser.rest.starts_with("["))
      return file.complain("expected an array of numbers, got one of records");
    return file.complain("the header is malformed at {0}",
                         quote(parser.rest.trim()));
  }
  if (!header.descr || !header.fortranOrder || !header.shape)
    return file.complain("the header lacks descr, fortran_order or shape");
  return header;
}

Tensor swapBytes(const Tensor &tensor) {
  Tensor swapped = Strided(tensor).copy();
  int width = bytesOf(realTypeOf(tensor.dtype()));
  llvm::MutableArrayRef<char> bytes = swapped.bytes();
  for (char *part = bytes.begin(); part != bytes.end(); part += width)
    std::reverse(part, part + width);
  return swapped;
}

Tensor fromColumnMajor(const Tensor &tensor) {
  Strided view = tensor.reinterpret(
      tensor.dtype(), Tensor::Extents(llvm::reverse(tensor.shape())));
  std::ranges::reverse(view.axes);
  return view.copy();
}

} // namespace

Expected<Tensor> readNpy(StringRef path) {
  Expected<MappedFile> file = MappedFile::open(path);
  if (!file)
    return file.takeError();
  StringRef rest = file->contents();
  Expected<Header> header = takeHeader(*file, rest);
  if (!header)
    return header.takeError();
  StringRef descr = *header->descr;
  const DType *dtype = llvm::find_if(allDTypes(), [&](DType candidate) {
    return codeOf(candidate) == descr.ltrim("<>|=");
  });
  if (dtype == allDTypes().end())
    return file->complain("the element type {0} is not supported",
                          quote(descr));
  Expected<Tensor> tensor =
      file->makeTensor(*dtype, *header->shape, rest, "the data");
  if (tensor && descr.starts_with(">"))
    *tensor = swapBytes(*tensor);
  if (tensor && *header->fortranOrder)
    *tensor = fromColumnMajor(*tensor);
  return tensor;
}

void writeNpy(const Tensor &tensor, raw_ostream &os) {
  constexpr size_t alignment = 64;
  ArrayRef<int64_t> shape = tensor.shape();
  std::string header = format(
      "{{'descr': '{0}{1}', 'fortran_order': False, 'shape': ({2}{3}), }",
      bytesOf(tensor.dtype()) == 1 ? '|' : '<', codeOf(tensor.dtype()),
      llvm::make_range(shape.begin(), shape.end()),
      shape.size() == 1 ? "," : "");
  char major = header.size() + alignment <= UINT16_MAX ? 1 : 2;
  size_t lengthBytes = major == 1 ? 2 : 4;
  size_t prefix = magic.size() + 2 + lengthBytes;
  size_t length = llvm::alignTo(prefix + header.size() + 1, alignment) - prefix;
  header.resize(length - 1, ' ');
  os << magic << major << '\0';
  os.write(reinterpret_cast<const char *>(&length), lengthBytes);
  os << header << '\n';
  os.write(tensor.bytes().data(), tensor.bytes().size());
}

} // namespace kiln
