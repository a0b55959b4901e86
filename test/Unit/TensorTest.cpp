#include "kiln/Tensor/Elements.h"
#include "kiln/Tensor/Files.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"

#include <catch2/catch.hpp>

using namespace kiln;
using namespace std::string_literals;
using Catch::Contains;

namespace {

/// What `read` makes of a file that holds `contents`.
template <typename Read> auto readFrom(StringRef contents, Read read) {
  llvm::SmallString<128> path;
  int descriptor = 0;
  REQUIRE(
      !llvm::sys::fs::createTemporaryFile("tensor", "data", descriptor, path));
  llvm::FileRemover remover(path);
  llvm::raw_fd_ostream(descriptor, /*shouldClose=*/true) << contents;
  return read(path);
}

template <typename Read> std::string errorOf(StringRef contents, Read read) {
  std::string message = toString(readFrom(contents, read).takeError());
  CHECK_THAT(message, Contains(".data: "));
  return message;
}

std::string withLength(const std::string &header, size_t width) {
  uint64_t length = header.size();
  return std::string(reinterpret_cast<char *>(&length), width) + header;
}

std::string npy(const std::string &header, char version = 1) {
  return "\x93NUMPY"s + version + '\0' +
         withLength(header, version == 1 ? 2 : 4);
}

std::string npyOf(StringRef descr, StringRef shape) {
  return npy(format("{{'descr': {0}, 'fortran_order': False, 'shape': {1}}",
                    descr, shape));
}

std::string entryOf(StringRef name, StringRef dtype, StringRef shape,
                    StringRef offsets) {
  return format(R"("{0}":{{"dtype":"{1}","shape":{2},"data_offsets":{3}})",
                name, dtype, shape, offsets);
}

std::string safetensors(const std::string &entries) {
  return withLength("{" + entries + "}", 8);
}

std::vector<double> valuesOf(const Tensor &tensor) {
  std::vector<double> values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i)
    values[i] = tensor.get(i);
  return values;
}

Tensor counting(DType dtype, ArrayRef<int64_t> shape) {
  Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set(i, static_cast<double>(i % 100));
  return tensor;
}

} // namespace

TEST_CASE("half types round as APFloat does, at and beside every tie") {
  DType dtype = GENERATE(DType::F16, DType::BF16);
  const llvm::fltSemantics &semantics =
      dtype == DType::F16 ? llvm::APFloat::IEEEhalf() : llvm::APFloat::BFloat();
  auto decode = [&](unsigned bits) {
    return llvm::APFloat(semantics, llvm::APInt(16, bits)).convertToDouble();
  };
  int wrong = 0;
  for (unsigned bits = 0; std::isfinite(decode(bits)); ++bits) {
    double value = decode(bits), next = decode(bits + 1);
    double step = std::isinf(next) ? value - decode(bits - 1) : next - value;
    double tie = value + step / 2;
    wrong += roundTo(dtype, -value) != -value;
    wrong += roundTo(dtype, std::nextafter(tie, 0)) != value;
    wrong += roundTo(dtype, tie) != (bits % 2 ? next : value);
    wrong += roundTo(dtype, std::nextafter(tie, INFINITY)) != next;
  }
  CHECK(wrong == 0);
  CHECK(std::isnan(roundTo(dtype, NAN)));
  CHECK(roundTo(dtype, -1e300) == -INFINITY);
}

TEST_CASE("setting an integer element rounds and saturates") {
  Tensor tensor(DType::I8, {4});
  for (auto [i, value] : llvm::enumerate(std::array{2.5, -3.6, 1e9, -1e9}))
    tensor.set(static_cast<int64_t>(i), value);
  CHECK(valuesOf(tensor) == std::vector<double>{2, -4, 127, -128});
  CHECK(tensor.typeName() == "i8[4]");
}

TEST_CASE("every type survives both file formats") {
  std::vector<std::pair<std::string, Tensor>> tensors;
  for (DType dtype : allDTypes())
    for (const Tensor::Extents &shape :
         {Tensor::Extents{}, {3}, {2, 0}, {70, 90}})
      tensors.emplace_back(format("\"é{0}", tensors.size()),
                           counting(dtype, shape));
  std::string packed = makeSafetensorsHeader(tensors, {{"key", "value"}}, 64);
  CHECK(packed.size() % 64 == 0);
  CHECK_THAT(packed.substr(8),
             Catch::StartsWith(R"({"__metadata__":{"key":"value"},)"));
  for (auto &[name, tensor] : tensors)
    packed.append(tensor.bytes().begin(), tensor.bytes().end());
  NamedTensors unpacked = cantFail(readFrom(packed, readSafetensors));
  for (auto &[name, tensor] : tensors) {
    std::string file;
    llvm::raw_string_ostream os(file);
    writeNpy(tensor, os);
    CHECK((file.size() - tensor.bytes().size()) % 64 == 0);
    for (const Tensor &back :
         {cantFail(readFrom(file, readNpy)), unpacked.at(name)}) {
      CHECK(back.typeName() == tensor.typeName());
      CHECK(llvm::equal(back.bytes(), tensor.bytes()));
      CHECK(llvm::isAddrAligned(llvm::Align(bytesOf(back.dtype())),
                                back.bytes().data()));
    }
  }
}

TEST_CASE(".npy is written as NumPy writes it") {
  std::string file;
  llvm::raw_string_ostream os(file);
  writeNpy(counting(DType::I16, {2}), os);
  std::string header =
      "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  CHECK(file == npy(header + '\n') + "\0\0\1\0"s);
}

TEST_CASE(".npy is read in every version, byte order and axis order") {
  char version = GENERATE(1, 2, 3);
  Tensor tensor = cantFail(readFrom(
      npy(R"({"shape":(2L,3L),"fortran_order":True,"descr":">i2"})", version) +
          "\0\1\0\4\0\2\0\5\0\3\1\0"s,
      readNpy));
  CHECK(tensor.typeName() == "i16[2, 3]");
  CHECK(valuesOf(tensor) == std::vector<double>{1, 2, 3, 4, 5, 256});
  Tensor complex = cantFail(
      readFrom(npyOf("'>c8'", "()") + "\x3f\x80\0\0\x40\0\0\0"s, readNpy));
  CHECK(valuesOf(complex.parts()) == std::vector<double>{1, 2});
}

TEST_CASE("a bad .npy file is refused with the cause") {
  auto [contents, cause] = GENERATE(table<std::string, std::string>({
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"PK\3\4", "zip archive"},
      {"1,2,3\n", "not a .npy file"},
      {npy("{}", 4), "got 4.0"},
      {npy("{'descr': '<f4'}"), "lacks"},
      {npyOf("'<f4'", "(-1,)"), "malformed at '-1,)}'"},
      {npyOf("'<f4'", "(99999999999999999999,)"), "malformed"},
      {npyOf("'<f4'", "(0, 4294967296, 4294967296)"), "too large"},
      {npyOf("'|O'", "()"), "'|O' is not supported"},
      {npyOf("[('a', '<f4')]", "()"), "records"},
      {npyOf("'<f4'", "(2,)") + "1234", "truncated: f32[2] takes 8 bytes"},
      {npyOf("'<f4'", "()") + "12345", "too long"},
      {npyOf("'|b1'", "()") + "\2", "neither 0 nor 1"},
  }));
  CHECK_THAT(errorOf(contents, readNpy), Contains(cause));
}

TEST_CASE("a bad .safetensors file is refused with the cause") {
  std::string a = entryOf("a", "U8", "[2]", "[0,2]");
  auto [contents, cause] = GENERATE_REF(table<std::string, std::string>({
      {"<!DOCTYPE html>", "another format"},
      {"PK\3\4 and so on", "a zip archive"},
      {withLength("[]", 8), "JSON object"},
      {withLength(std::string(100000, '['), 8), "at 1:101: the text is nested"},
      {safetensors(R"("a":3)"), "'a' has no dtype"},
      {safetensors(entryOf("a", "F8_E5M2", "[]", "[0,1]")), "'F8_E5M2'"},
      {safetensors(entryOf("a", "U8", "[-1]", "[0,1]")), "shape"},
      {safetensors(entryOf("a", "U8", "[]", "[1,0]")), "data_offsets"},
      {safetensors(entryOf("a", "F32", "[]", "[0,1]")) + "1", "takes 4 bytes"},
      {safetensors(a) + "1", "truncated"},
      {safetensors(a) + "123", "bytes 2 to 3"},
      {safetensors(a + "," + entryOf("b", "U8", "[2]", "[1,3]")) + "123",
       "overlap"},
  }));
  CHECK_THAT(errorOf(contents, readSafetensors), Contains(cause));
}

TEST_CASE("a file that is missing or cut at any byte is refused") {
  CHECK_THAT(toString(readNpy("no/such.npy").takeError()),
             Contains("no/such.npy: No such file"));
  std::string array = npyOf("'<i2'", "(2,)") + "1234";
  for (size_t length = 0; length < array.size(); ++length)
    errorOf(array.substr(0, length), readNpy);
  std::string packed = safetensors(entryOf("a", "I16", "[]", "[0,2]")) + "12";
  for (size_t length = 0; length < packed.size(); ++length)
    errorOf(packed.substr(0, length), readSafetensors);
}
