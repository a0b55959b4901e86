// Known answers for the reference interpreter.
#include "kiln/Reference/Interpreter.h"
#include "kiln/Tensor/Elements.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Parser/Parser.h"

#include <catch2/catch.hpp>
#include <numbers>
#include <numeric>
#include <regex>

using namespace kiln;
using enum DType;
using std::numbers::pi;

namespace {

/// Wide enough for every integer. A complex element takes two.
using Numbers = std::vector<long double>;
constexpr long double inf = INFINITY, notANumber = NAN;

MLIRContext &context() {
  static MLIRContext shared(MLIRContext::Threading::DISABLED);
  shared.loadDialect<KilnDialect>();
  return shared;
}

Tensor make(DType dtype, const Tensor::Extents &shape, const Numbers &values) {
  Tensor tensor(dtype, shape);
  REQUIRE(tensor.parts().size() == std::ssize(values));
  store<long double>(tensor.parts(), 0, values);
  return tensor;
}

Tensor list(DType dtype, const Numbers &values) {
  return make(dtype, {std::ssize(values) / (belongsTo(dtype, Complex) ? 2 : 1)},
              values);
}

/// 1, 2, 3 and so on.
Tensor count(const Tensor::Extents &shape, DType dtype = F32) {
  Numbers values(llvm::product_of(shape));
  std::iota(values.begin(), values.end(), 1);
  return make(dtype, shape, values);
}

/// Every bit of `tensor`, except those of a NaN, in a form that can be read.
std::string show(const Tensor &tensor) {
  std::ostringstream os;
  os.precision(21);
  os << tensor.typeName();
  Tensor parts = tensor.parts();
  for (int64_t i = 0; i < parts.size(); ++i) {
    long double value = 0;
    load(parts, i, {0}, &value);
    os << ' ' << (std::isnan(value) ? notANumber : value);
  }
  return os.str();
}

/// The result of one op. In `attributes`, [1, 2] is a list of integers and
/// (1, 2) one of dimensions.
Tensor run(StringRef name, ArrayRef<Tensor> operands,
           std::string attributes = "") {
  attributes = std::regex_replace(attributes, std::regex(R"(\[(.+?)\])"),
                                  "array<i64: $1>");
  attributes = std::regex_replace(attributes, std::regex(R"(\((.*?)\))"),
                                  "#kiln.dims<[$1]>");
  attributes =
      std::regex_replace(attributes, std::regex("= none"), "= array<i64>");
  OpBuilder builder(&context());
  Location loc = builder.getUnknownLoc();
  mlir::OwningOpRef program = ProgramOp::create(builder, loc, Shape());
  builder.setInsertionPointToEnd(program->getBody());
  mlir::OperationState state(loc, format("kiln.{0}", name));
  llvm::DenseMap<Operation *, Tensor> inputs;
  for (const Tensor &operand : operands) {
    auto input = InputOp::create(
        builder, loc,
        TensorType::get(&context(), operand.dtype(), Shape(operand.shape())),
        format("x{0}", inputs.size()), nullptr);
    inputs[input] = operand;
    state.addOperands({input});
  }
  auto dictionary = llvm::cast_if_present<mlir::DictionaryAttr>(
      mlir::parseAttribute("{" + attributes + "}", &context()));
  REQUIRE(dictionary);
  state.addAttributes(dictionary.getValue());
  REQUIRE(succeeded(
      state.name.getInterface<mlir::InferTypeOpInterface>()->inferReturnTypes(
          &context(), loc, state.operands, dictionary, nullptr, {},
          state.types)));
  OutputOp::create(builder, loc, "y", builder.create(state)->getResult(0));
  return interpret(*program, {}, [&](Operation *op) { return inputs[op]; })
      .at("y");
}

void check(StringRef name, ArrayRef<Tensor> operands, const Tensor &expected,
           const std::string &attributes = "") {
  INFO(name.str() << ' ' << attributes);
  CHECK(show(run(name, operands, attributes)) == show(expected));
}

/// For an elementwise op whose operands and result have one type.
void check(StringRef name, DType dtype, const std::vector<Numbers> &operands,
           const Numbers &expected) {
  check(name,
        llvm::map_to_vector(operands,
                            [&](const Numbers &x) { return list(dtype, x); }),
        list(dtype, expected));
}

void checkConvert(const Tensor &x, const Tensor &expected) {
  check("convert", x, expected,
        format("to = #kiln.dtype<{0}>", expected.dtype()));
}

void checkReduce(StringRef name, DType dtype, const Numbers &terms,
                 const Numbers &expected) {
  check(name, list(dtype, terms), make(dtype, {}, expected), "axes = [0]");
}

const std::string matmul =
    "lhs_contracting_dims = [1], rhs_contracting_dims = [0], "
    "lhs_batch_dims = none, rhs_batch_dims = none";

} // namespace

TEST_CASE("integer ops wrap and never trap") {
  check("div", I32, {{1, INT32_MIN, -7}, {0, -1, 2}}, {-1, INT32_MIN, -3});
  check("div", U64, {{1, UINT64_MAX}, {0, 2}}, {UINT64_MAX, INT64_MAX});
  check("rem", I64, {{7, INT64_MIN, -7}, {0, -1, 2}}, {7, 0, -1});
  check("add", I8, {{127}, {1}}, {-128});
  check("sub", U8, {{0}, {1}}, {255});
  check("mul", U64, {{UINT64_MAX}, {UINT64_MAX}}, {1});
  check("abs", I8, {{-128, -3}}, {-128, 3});
  check("sign", I16, {{-9, 0, 9}}, {-1, 0, 1});
  check("pow", I8, {{3, 2, -1, -1, 0}, {5, -1, -3, -2, 0}}, {-13, 0, -1, 1, 1});
  check("shift_left", I8, {{1, 1, 1}, {7, 8, -1}}, {-128, 0, 0});
  check("shift_left", U64, {{UINT64_MAX}, {64}}, {0});
  check("shift_right_logical", I8, {{-1, -1}, {1, 8}}, {127, 0});
  check("shift_right_arithmetic", U8, {{128, 128}, {1, 200}}, {192, 255});
  check("not", Bool, {{0, 1}}, {1, 0});
  check("not", U16, {{1}}, {65534});
  check("and", I8, {{-2}, {7}}, {6});
  check("or", Bool, {{0, 0}, {0, 1}}, {0, 1});
  check("xor", U8, {{5}, {6}}, {3});
}

TEST_CASE("float ops round once") {
  // In each, rounding to a wider type first would land on a tie.
  check("add", F64, {{1}, {0x1p-53 + 0x1p-100}}, {1 + 0x1p-52});
  check("add", C128, {{1, 0}, {0x1p-53 + 0x1p-100, 1}}, {1 + 0x1p-52, 1});
  check("fma", F32, {{1 + 0x1p-12}, {1 + 0x1p-12}, {0x1p-100}},
        {1 + 0x1p-11 + 0x1p-23});
  check("fma", BF16, {{1.0625}, {1.0625}, {0x1p-100}}, {1.1328125});
  check("fma", F64, {{1 + 0x1p-40}, {1 - 0x1p-40}, {-1}}, {-0x1p-80});
  checkConvert(list(F64, {1 + 0x1p-11 + 0x1p-50}), list(F16, {1 + 0x1p-10}));
  checkConvert(list(I64, {0x1p62L + 0x1p54L + 1}), list(BF16, {0x1.02p62}));
  checkConvert(list(U64, {0x1p63L + 0x1p39L + 1}),
               list(F32, {0x1p63 + 0x1p40}));
}

TEST_CASE("conversions saturate from floats and wrap from integers") {
  Tensor x = list(F32, {notANumber, -inf, 1e30, -2.9, 0});
  checkConvert(x, list(I64, {0, INT64_MIN, INT64_MAX, -2, 0}));
  checkConvert(x, list(U8, {0, 0, 255, 0, 0}));
  checkConvert(x, list(Bool, {1, 1, 1, 1, 0}));
  checkConvert(list(I32, {-1, 256}), list(U8, {255, 0}));
  checkConvert(list(C64, {1.5, 2}), list(F16, {1.5}));
  checkConvert(list(I8, {-3}), list(C128, {-3, 0}));
  check("bitcast", list(F16, {1}), list(U16, {0x3c00}),
        "to = #kiln.dtype<u16>");
}

TEST_CASE("NaN and the zeros keep their meaning") {
  Numbers a{notANumber, 1, -0.0, 0}, b{1, notANumber, 0, -0.0};
  check("maximum", F16, {a, b}, {notANumber, notANumber, 0, 0});
  check("minimum", F64, {a, b}, {notANumber, notANumber, -0.0, -0.0});
  check("clamp", F32, {{notANumber, 5}, {0, 0}, {1, 1}}, {notANumber, 1});
  check("sign", F32, {a}, a);
  check("round", F32, {{2.5, 3.5, -0.5}}, {2, 4, -0.0});
  check("ceil", F32, {{-0.5, 1.5}}, {-0.0, 2});
  check("floor", F32, {{-0.5, 1.5}}, {-1, 1});
  check("rem", F32, {{-7.5, 1}, {2, 0}}, {-1.5, notANumber});
  check("pow", F32, {{-2, -2, -2}, {3, 2, 0.5}}, {-8, 4, notANumber});
  check("xlogy", F32, {{0, 0}, {0, notANumber}}, {0, notANumber});
  check("is_finite", list(BF16, {inf, 1}), list(Bool, {0, 1}));
  std::vector operands{list(F32, {notANumber, 1, 2, 3}),
                       list(F32, {2, 2, 2, 2})};
  for (const auto &[dir, expected] :
       std::map<std::string, Numbers>{{"eq", {0, 0, 1, 0}},
                                      {"ne", {1, 1, 0, 1}},
                                      {"lt", {0, 1, 0, 0}},
                                      {"le", {0, 1, 1, 0}},
                                      {"gt", {0, 0, 0, 1}},
                                      {"ge", {0, 0, 1, 1}}})
    check("compare", operands, list(Bool, expected), "dir = \"" + dir + '"');
  check("select", {list(Bool, {1, 0}), list(I16, {1, 2}), list(I16, {3, 4})},
        list(I16, {1, 4}));
}

TEST_CASE("elementary functions, real and complex") {
  auto [name, x, y] = GENERATE(table<std::string, double, double>({
      {"sqrt", 2.25, 1.5},
      {"rsqrt", 4, 0.5},
      {"exp", 1, std::numbers::e},
      {"expm1", 1e-30, 1e-30},
      {"log", 2, std::numbers::ln2},
      {"log1p", 1e-30, 1e-30},
      {"sin", pi / 6, 0.5},
      {"cos", pi / 3, 0.5},
      {"tan", pi / 4, 1},
      {"asin", 0.5, pi / 6},
      {"acos", 0.5, pi / 3},
      {"atan", 1, pi / 4},
      {"sinh", std::numbers::ln2, 0.75},
      {"cosh", std::numbers::ln2, 1.25},
      {"tanh", std::numbers::ln2, 0.6},
      {"asinh", 0.75, std::numbers::ln2},
      {"acosh", 1.25, std::numbers::ln2},
      {"atanh", 0.6, std::numbers::ln2},
  }));
  for (DType dtype : {F32, F64, C64, C128}) {
    Tensor operand(dtype, {});
    operand.set(0, x);
    CHECK_THAT(run(name, operand).get(0),
               Catch::WithinRel(y, realTypeOf(dtype) == F32 ? 2e-7 : 4e-16));
  }
}

TEST_CASE("further functions and complex arithmetic") {
  check("erf", F32, {{1}}, {0.8427007929497149});
  check("atan2", F64, {{1}, {-1}}, {3 * std::numbers::pi_v<long double> / 4});
  check("hypot", F64, {{0x3p1000}, {0x4p1000}}, {0x5p1000});
  check("mul", C64, {{1, 2}, {3, 4}}, {-5, 10});
  check("div", C128, {{-5, 10}, {3, 4}}, {1, 2});
  check("neg", C64, {{1, 0}}, {-1, -0.0});
  check("conj", C64, {{1, 2}}, {1, -2});
  check("sign", C64, {{3, -4, 0, 0}}, {0.6, -0.8, 0, 0});
  check("sqrt", C64, {{-4, 0, -4, -0.0}}, {0, 2, 0, -2});
  check("pow", C64, {{1, 2, 0, 0}, {2, 0, 0, 0}}, {-3, 4, 1, 0});
  Tensor z = list(C128, {3, 4}), re = list(F64, {3}), im = list(F64, {4});
  check("abs", z, list(F64, {5}));
  check("real", z, re);
  check("imag", z, im);
  check("imag", re, list(F64, {0}));
  check("complex", {re, im}, z);
}

TEST_CASE("sums are exact and then rounded") {
  checkReduce("reduce_sum", F32, {1e30, 1, 1e10, -1e30, -1e10}, {1});
  checkReduce("reduce_sum", F32, {1, 0x1p-24, 0x1p-140}, {1 + 0x1p-23});
  checkReduce("reduce_sum", F64, {-1, -0x1p-53, -0x1p-1074}, {-1 - 0x1p-52});
  checkReduce("reduce_sum", F64, {1e308, 1e308, 0x1p-1074, -1e308, -1e308},
              {0x1p-1074});
  checkReduce("reduce_sum", F16, Numbers(4096, 1), {4096});
  checkReduce("reduce_sum", F32, {1, inf}, {inf});
  checkReduce("reduce_sum", F64, {-inf, 1, inf}, {notANumber});
  checkReduce("reduce_sum", C64, {inf, 1, 2, 3}, {inf, 4});
  checkReduce("reduce_sum", I8, {100, 100}, {-56});
  checkReduce("reduce_sum_squares", F64, {0x1p-537, 0x1p-537}, {0x1p-1073});
  check("reduce_sum_squares", make(C64, {2, 1}, {3, 4, 1, 2}),
        list(F32, {25, 5}), "axes = [1]");
  check("reduce_sum", count({2, 2, 2}), list(F32, {14, 22}), "axes = [2, 0]");
}

TEST_CASE("products, extremes and empty reductions") {
  Numbers farAndBack(20, 0x1p1000);
  farAndBack.insert(farAndBack.end(), 20, 0x1p-1000);
  checkReduce("reduce_prod", F64, farAndBack, {1});
  checkReduce("reduce_prod", C64, {0, 1, 0, 2}, {-2, 0});
  checkReduce("reduce_prod", U8, {16, 17}, {16});
  checkReduce("reduce_max", F32, {1, notANumber, 2}, {notANumber});
  checkReduce("reduce_min", U64, {UINT64_MAX, 0x1p63}, {0x1p63});
  checkReduce("reduce_sum", F32, {}, {0});
  checkReduce("reduce_prod", F32, {}, {1});
  checkReduce("reduce_max", Bool, {}, {0});
  checkReduce("reduce_max", I16, {}, {INT16_MIN});
  checkReduce("reduce_min", BF16, {}, {inf});
  Tensor x = make(F32, {2, 4}, {3, notANumber, 9, notANumber, 1, 5, 5, 1});
  check("argmax", x, list(I64, {1, 1}), "axis = 1");
  check("argmin", x, list(I64, {1, 0}), "axis = 1");
}

TEST_CASE("contractions") {
  for (DType dtype : {I32, BF16, F32, F64})
    check("dot_general", {count({2, 3}, dtype), count({3, 2}, dtype)},
          make(dtype, {2, 2}, {22, 28, 49, 64}), matmul);
  check("dot_general", {count({2, 0}), count({0, 1})},
        make(F32, {2, 1}, {0, 0}), matmul);
  check("dot_general", {make(C64, {1, 1}, {1, 2}), make(C64, {1, 1}, {3, 4})},
        make(C64, {1, 1}, {-5, 10}), matmul);
  check("dot_general", {make(I8, {1, 1}, {-100}), make(I8, {1, 1}, {100})},
        make(I32, {1, 1}, {-10000}), matmul + ", out = #kiln.dtype<i32>");
  check("dot_general", {count({2, 2}), count({2, 1, 2})},
        make(F32, {2, 1}, {7, 22}),
        "lhs_contracting_dims = [0], rhs_contracting_dims = [2], "
        "lhs_batch_dims = [1], rhs_batch_dims = [0]");
  // Several tiles each way, against sums of integers.
  Tensor exact = run("dot_general",
                     {count({33, 300}, I64), count({300, 70}, I64)}, matmul);
  checkConvert(
      exact, run("dot_general", {count({33, 300}), count({300, 70})}, matmul));
}

TEST_CASE("sliding windows") {
  check("reduce_window", list(F32, {-1, -2, -3, -4, -5}),
        list(F32, {-2, -2, -4}),
        R"(combiner = "max", window = [2], strides = [2], padding = [1, 1],
           dilation = [2])");
  check("reduce_window", count({2, 3}), make(F32, {1, 2}, {12, 16}),
        R"(combiner = "add", window = [2, 2], strides = none, padding = none,
           dilation = none)");
  auto conv = [](StringRef lists, int groups, bool transposed) {
    return format("{0}, groups = {1}, transposed = {2}", lists, groups,
                  transposed);
  };
  StringRef plain = "strides = none, padding = none, dilation = none";
  check("conv", {count({1, 1, 2, 3}), count({1, 1, 2, 2})},
        make(F32, {1, 1, 1, 2}, {37, 47}), conv(plain, 1, false));
  check("conv", {count({2, 2, 1}), count({4, 1, 1})},
        make(F32, {2, 4, 1}, {1, 2, 6, 8, 3, 6, 12, 16}),
        conv(plain, 2, false));
  check("conv", {count({1, 4, 1}), count({4, 2, 1})},
        make(F32, {1, 4, 1}, {7, 10, 43, 50}), conv(plain, 2, true));
  check("conv", {count({1, 1, 5}), count({1, 1, 2})},
        make(F32, {1, 1, 2}, {4, 10}),
        conv("strides = [2], padding = [1, 0], dilation = [2]", 1, false));
  check("conv", {count({1, 1, 3}), count({1, 1, 3})},
        make(F32, {1, 1, 7}, {2, 5, 4, 9, 6, 9, 0}),
        conv("strides = [2], padding = [1, -1], dilation = none", 1, true));
}

TEST_CASE("views") {
  Tensor x = count({2, 3});
  auto matrix = [](int64_t rows, const Numbers &values) {
    return make(F32, {rows, std::ssize(values) / rows}, values);
  };
  check("transpose", count({1, 2, 3}), make(F32, {3, 1, 2}, {1, 4, 2, 5, 3, 6}),
        "perm = [2, 0, 1]");
  check("reshape", x, count({3, 2}), R"(to_shape = (3, 2), order = "C")");
  check("reshape", x, matrix(3, {1, 5, 4, 3, 2, 6}),
        R"(to_shape = (3, 2), order = "F")");
  check("reverse", x, matrix(2, {3, 2, 1, 6, 5, 4}), "axes = [1]");
  check("slice", x, matrix(1, {4, 6}),
        "starts = (1, 0), limits = (2, 3), strides = [1, 2]");
  check("dynamic_slice", {x, list(U64, {0, UINT64_MAX})}, matrix(1, {2, 3}),
        "slice_sizes = (1, 2)");
  check("dynamic_update_slice", {x, matrix(1, {8, 9}), list(I8, {5, -5})},
        matrix(2, {1, 2, 3, 8, 9, 6}));
  check("dynamic_update_slice", {x, count({0, 2}), list(I8, {0, 0})}, x);
  check("extract_diag", count({2, 2, 2}), matrix(2, {1, 6, 3, 8}),
        "axis_a = 2, axis_b = 0");
  check("embed_diag", count({1, 2}), make(F32, {2, 1, 2}, {1, 0, 0, 2}),
        "axis_a = 1, axis_b = 0");
  check("tril", x, matrix(2, {1, 0, 0, 4, 5, 0}), "k = 0");
  check("triu", x, matrix(2, {0, 2, 3, 0, 0, 6}), "k = 1");
  check("broadcast_in_dim", count({1, 2}), matrix(2, {1, 1, 1, 2, 2, 2}),
        "shape = (2, 3), dims = [1, 0]");
  check("concatenate", {count({2, 1}), count({2, 0}), x},
        matrix(2, {1, 1, 2, 3, 2, 4, 5, 6}), "axis = 1");
  check("pad", count({4}), list(F32, {0, 2, 0, 3, 0, 4, 0}),
        "edge_padding_low = (-1), edge_padding_high = (1), "
        "interior_padding = [1]");
  check("pad", {count({0, 2}), make(F32, {}, {7})}, matrix(3, Numbers(9, 7)),
        "edge_padding_low = (1, 0), edge_padding_high = (2, 1), "
        "interior_padding = none");
  check("pad_to_match", {count({2}), count({3}, I8)}, list(F32, {1, 2, 0}),
        "axis = 0");
  check("gather", {x, list(I32, {2, -1})}, matrix(2, {4, 5, 6, 1, 2, 3}),
        "offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], "
        "index_vector_dim = 1, slice_sizes = (1, 3)");
  check("gather_dynamic_slice_sizes", {x, make(U8, {2, 2}, {9, 0, 0, 1})},
        matrix(2, {2, 4, 3, 5}),
        "offset_dims = [0], collapsed_slice_dims = [0], "
        "start_index_map = [1, 0], index_vector_dim = 0, slice_sizes = (1, 2)");
  check("iota", {}, make(F16, {2, 2}, {0, 0, 1, 1}),
        "dtype = #kiln.dtype<f16>, shape = (2, 2), axis = 0");
  check("shape_of", x, make(I64, {}, {3}), "axis = 1");
  check("constant", {}, list(I16, {7, 7}), "value = dense<7> : tensor<2xsi16>");
  check("constant", {}, list(Bool, {1, 0}),
        R"(value = dense<"0x0100"> : tensor<2xi8>)");
}

TEST_CASE("a program with a named dimension and a blueprint") {
  StringRef text = R"(
    !row = !kiln.tensor<i64[N<1, 8>]>
    !one = !kiln.tensor<i64[]>
    kiln.program <[N<1, 8>]> {
      %x = kiln.input "x" : !row
      %y = kiln.blueprint (%x) : (!row) -> !row {
      ^bb0(%a: !row):
        %square = kiln.mul %a, %a : (!row, !row) -> !row
        kiln.yield %square : !row
      }
      %z = kiln.sub %y, %x : (!row, !row) -> !row
      %n = kiln.size {value = #kiln.dims<[floordiv(N<1, 8> + 7, 2)]>} : () -> !one
      kiln.output "z" = %z : !row
      kiln.output "n" = %n : !one
    })";
  auto program = mlir::parseSourceString(text, &context());
  REQUIRE(program);
  NamedTensors outputs = interpret(cast<ProgramOp>(*program), {{"N", 3}},
                                   [](Operation *) { return count({3}, I64); });
  CHECK(show(outputs.at("z")) == "i64[3] 0 2 6");
  CHECK(show(outputs.at("n")) == "i64[] 5");
}
