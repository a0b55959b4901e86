// What programs mean, by the reference interpreter, and what only the library's
// API can reach. test/Frontend has the diagnostics and the round trips.
#include "kiln/Frontend/Frontend.h"
#include "kiln/Reference/Interpreter.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

#include <catch2/catch.hpp>
#include <random>

using namespace kiln;

namespace {

/// A program that has been read, or the error that it gave.
struct Reading {
  explicit Reading(StringRef text, const Overrides &overrides = {},
                   StringRef name = "test.kiln") {
    llvm::SourceMgr sources;
    sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(text, name),
                               {});
    mlir::ScopedDiagnosticHandler listen(
        &context, [&](mlir::Diagnostic &first) { error = first.str(); });
    program = readProgram(sources, context, overrides);
  }

  /// The program as text, or the error.
  std::string str() {
    llvm::raw_string_ostream os(error);
    if (program)
      writeText(*program, os);
    return error;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<ProgramOp> program;
  std::string error;
};

/// The two expressions have one type, and elements within `relative`.
void expectSame(StringRef given, StringRef expected, double relative = 0) {
  Reading reading(kiln::format(R"(
m = constant([[1, 2, 3], [4, 5, 6]], f32)
def count(shape):
    size = 1
    for extent in shape:
        size *= extent
    return reshape(iota(f32, [size]), shape)
output given, expected = {0}, {1})",
                               given, expected));
  INFO(given.str());
  REQUIRE(reading.error.empty());
  NamedTensors results = interpret(*reading.program, {}, {});
  const Tensor &a = results["given"], &b = results["expected"];
  REQUIRE(a.typeName() == b.typeName());
  for (int64_t i = 0; i < a.size(); ++i) {
    double x = a.get(i), y = b.get(i);
    CAPTURE(i, x, y);
    CHECK((x == y || (std::isnan(x) && std::isnan(y)) ||
           std::abs(x / y - 1) <= relative));
  }
}

/// Each operand's labels, and each label's extent. The result is a scalar.
struct Network {
  std::vector<std::vector<int>> operands;
  std::vector<int> extents;

  void link(int a, int b, int extent) {
    for (int end : {a, b})
      operands[end].push_back(static_cast<int>(extents.size()));
    extents.push_back(extent);
  }
};

/// A ring of tensors with `chords` more links. Extents are from 2 to `widest`.
Network makeRing(int count, int chords, int widest, unsigned seed) {
  std::minstd_rand random(seed);
  auto below = [&](int end) { return static_cast<int>(random() % end); };
  Network network{std::vector<std::vector<int>>(count)};
  for (int link = 0; link < count + chords; ++link) {
    int a = link < count ? link : below(count);
    int b = (a + 1 + (link < count ? 0 : below(count - 1))) % count;
    network.link(a, b, 2 + below(widest - 1));
  }
  return network;
}

/// The multiplications and additions in the order that `einsum` chooses.
double countOperations(const Network &network) {
  std::string text;
  std::vector<std::string> terms, names;
  for (const std::vector<int> &labels : network.operands) {
    std::vector<llvm::UTF32> letters;
    std::vector<std::string> shape;
    for (int label : labels) {
      letters.push_back(U'一' + label);
      shape.push_back(std::to_string(network.extents[label]));
    }
    llvm::convertUTF32ToUTF8String(letters, terms.emplace_back());
    names.push_back(kiln::format("t{0}", names.size()));
    text += kiln::format("input {0}: f32[{1}]\n", names.back(),
                         llvm::join(shape, ", "));
  }
  Reading reading(text + kiln::format("output y = einsum('{0}->', {1})",
                                      llvm::join(terms, ","),
                                      llvm::join(names, ", ")));
  INFO(reading.error);
  REQUIRE(reading.program);
  auto sizeOf = [](ArrayRef<Expr> shape) {
    return static_cast<double>(product(shape).constant());
  };
  double total = 0;
  for (DotGeneralOp dot : reading.program->getOps<DotGeneralOp>())
    total += 2 * sizeOf(shapeOf(dot)) * sizeOf(dot.getReducedShape());
  for (MulOp mul : reading.program->getOps<MulOp>())
    total += sizeOf(shapeOf(mul));
  return total;
}

/// The same count for the best order, by trying every one.
double countFewest(const Network &network) {
  double fewest = network.operands.size() == 1 ? 0 : INFINITY;
  for (size_t a = 0; a < network.operands.size(); ++a)
    for (size_t b = 0; b < a; ++b) {
      std::vector<int> all, kept;
      std::ranges::set_union(network.operands[a], network.operands[b],
                             std::back_inserter(all));
      std::ranges::set_symmetric_difference(
          network.operands[a], network.operands[b], std::back_inserter(kept));
      double cost = all == kept ? 1 : 2;
      for (int label : all)
        cost *= network.extents[label];
      Network rest = network;
      rest.operands[b] = kept;
      rest.operands.erase(rest.operands.begin() + a);
      fewest = std::min(fewest, cost + countFewest(rest));
    }
  return fewest;
}

} // namespace

TEST_CASE("subscripts and operators follow NumPy", "[frontend]") {
  expectSame("m[-1, ::-2]", "[6.0, 4]");
  expectSame("m[:, 2:0:-1]", "[[3.0, 2], [6, 5]]");
  expectSame("m[..., None, 1]", "[[2.0], [5]]");
  expectSame("m[:, 5:]", "constant([], f32, [2, 0])");
  expectSame("m[:, :1] * [1, 10]", "[[1.0, 10], [4, 40]]");
  expectSame("m @ m[0]", "[14.0, 32]");
  expectSame("[1, 1] @ count([2, 2, 1])", "[[1.0], [5]]");
  expectSame("m @ count([2, 3, 1])", "[[[8.0], [17]], [[26], [62]]]");
  expectSame("[m[0, 0], 7]", "[1.0, 7]");
  expectSame("constant([-7, 7]) / 2", "[-3, 3]");
  expectSame("constant(128, u8) >> 7", "constant(1, u8)");
  expectSame("convert(0.1, to=f64)", "constant(1, f64) / 10");
}

TEST_CASE("activations keep the ends of their range", "[frontend]") {
  expectSame("relu([nan, -1, 2])", "[nan, 0, 2]");
  expectSame("sigmoid([-200, 0, 1, 200.0])", "[0, 0.5, 0.7310586, 1]", 1e-6);
  expectSame("silu([1, 200.0])", "[0.7310586, 200]", 1e-6);
  expectSame("softplus([250, -12.3392])", "[250, 4.37676e-6]", 2e-6);
  expectSame("gelu([1, -1.0])", "[0.8413447, -0.1586553]", 1e-6);
  expectSame("gelu([1, -5.0], 'tanh')", "[0.841192, -2.291796e-7]", 1e-5);
  expectSame("softmax([[-inf, 0], [-inf, -inf], [1e11, 0]])",
             "[[0, 1], [nan, nan], [1, 0]]");
  expectSame("log_softmax([0, -1000.0])", "[0, -1000.0]");
  expectSame("logsumexp([[1000, 1000], [-inf, -inf], [inf, 0], [nan, 0]])",
             "[1000.693147, -inf, inf, nan]", 1e-7);
}

TEST_CASE("moments and norms are accurate", "[frontend]") {
  expectSame("mean(m, axes=0, keepdims=true)", "[[2.5, 3.5, 4.5]]");
  expectSame("var(count([4]) + 4e6)", "1.25");
  expectSame("std(m, axes=[1], correction=1)", "[1.0, 1]");
  expectSame("var([1j, -1j])", "1.0");
  expectSame("var([3.0], correction=1)", "nan");
  expectSame("layer_norm(count([4]) + 40000)",
             "[-1.341635, -0.447212, 0.447212, 1.341635]", 1e-6);
  expectSame("layer_norm([1, 3.0], [2, 3.0], [10, 20.0], epsilon=0)",
             "[8, 23.0]");
  expectSame("rms_norm(constant(10000, f16, [1024]))",
             "constant(1, f16, [1024])");
  expectSame("reduce_modes(count([2, 2, 3]), 'abc', 'ca', 'mean')",
             "[[1.5, 7.5], [2.5, 8.5], [3.5, 9.5]]");
  expectSame("reduce_modes(m, [7, 9], [7], 'prod')", "[6.0, 120]");
  expectSame("reduce_modes(m, 'ab', 'b', 'var', correction=1)", "[4.5] * 3");
}

TEST_CASE("take, pooling and attention", "[frontend]") {
  expectSame("take(m, [[2], [9]], axis=-1)", "[[[3.0], [3]], [[6], [6]]]");
  expectSame("take(m, 1)", "m[1]");
  expectSame("max_pool(-count([1, 1, 3, 3]), 2, padding=[1, 0, 0, 1])",
             "-constant([[[[0.0, 2], [3, 5]]]])");
  expectSame("avg_pool(m[None], 2, padding=1)", "[[[0.5, 2.5], [2, 5.5]]]");
  expectSame("avg_pool(m[None], 2, padding=1, count_include_pad=false)",
             "[[[1, 2.5], [4, 5.5]]]");
  expectSame("attention(m * 0, m, m, causal=true)",
             "[[1, 2, 3], [2.5, 3.5, 4.5]]");
  expectSame("attention(m, m, m, mask=[false, true])", "[m[1], m[1]]");
  expectSame("attention(m / 9, m, m, mask=m[:, :2])",
             "softmax(m / 9 @ transpose(m, [1, 0]) / sqrt(3) + m[:, :2]) @ m",
             1e-6);
}

TEST_CASE("einsum follows NumPy", "[frontend]") {
  expectSame("einsum('ba', m)", "transpose(m, [1, 0])");
  expectSame("einsum('ii', count([3, 3]))", "12.0");
  expectSame("einsum('iji->ij', count([2, 2, 2]))", "[[0.0, 2], [5, 7]]");
  expectSame("einsum('ab,ab->ba', m, m)", "transpose(m * m, [1, 0])");
  expectSame("einsum('ab,c->ca', m, [1, 2])", "[[6.0, 15], [12, 30]]");
  expectSame("einsum('ab,ab,ab->b', m, m, m)", "reduce_sum(m * m * m, 0)");
  expectSame("einsum('ab,ab->', m, m[:, :1])", "66.0");
  expectSame("einsum('é ü, -> ü é', m[:1], m[0, 1])", "[[2.0], [4], [6]]");
  expectSame("einsum('...ab,...bc', count([4, 1, 2, 3]), count([5, 3, 2]))",
             "count([4, 1, 2, 3]) @ count([5, 3, 2])");
  expectSame("einsum('ab,cb,cd,d->a', m, m, m, m[0])", "m @ (m @ m[0] @ m)");
  expectSame("einsum('ab,bc', m[:, :0], m[:0])", "constant(0, f32, [2, 3])");
  expectSame("einsum('a,a,b->', [constant(300, f16, [2])] * 3, out=f32)",
             "108e6");
}

TEST_CASE("einsum's order is the best for a few operands", "[frontend]") {
  unsigned seed = GENERATE(range(1U, 31U));
  Network network = makeRing(3 + seed % 4, seed % 3, 9, seed);
  CHECK(countOperations(network) == countFewest(network));
}

TEST_CASE("einsum's order for 200 operands beats a greedy one", "[frontend]") {
  // The costs that contract_path(optimize="greedy") reports in opt_einsum 3.4.
  CHECK(countOperations(makeRing(200, 80, 2, 1)) <= 645'447'213'968);
  CHECK(countOperations(makeRing(200, 40, 5, 2)) <= 65'979'384);
}

TEST_CASE("overrides replace dims and params in each format", "[frontend]") {
  StringRef text = "param T = f32\ndim N in 1..9\ndim K = 2\n"
                   "input x: T[N, K]\noutput x";
  StringRef json = R"({"format": 1, "params": {"T": "f32"},
      "dims": {"N": [1, 9], "K": 2}, "outputs": ["x"],
      "inputs": [{"name": "x", "dtype": "T", "shape": ["N", "K"]}]})";
  for (auto [source, name] : {std::pair{text, "a.kiln"}, {json, "a.json"}}) {
    auto read = [&](const Overrides &overrides) {
      return Reading(source, overrides, name).str();
    };
    CHECK(read({{{"N", {4, 4}}, {"K", {1, 3}}}, {{"T", "f16"}}}) ==
          "dim K in 1..3\ninput x: f16[4, K]\noutput x\n");
    CHECK(read({{{"M", {1, 1}}}}) ==
          "the program has no dim named 'M'; it has N, K");
    CHECK(read({{}, {{"U", "1"}}}) ==
          "the program has no param named 'U'; it has T");
    CHECK_THAT(read({{}, {{"T", "1 +"}}}),
               Catch::StartsWith(
                   "in the value '1 +' given for T: expected an expression"));
  }
  CHECK(Reading(R"(kiln.program <[N<1, 9>]> {
      %0 = kiln.input "x" : !kiln.tensor<f32[2 * N<1, 9>]>
      kiln.output "x" = %0 : !kiln.tensor<f32[2 * N<1, 9>]> })",
                {{{"N", {4, 4}}}}, "a.mlir")
            .str() == "input x: f32[8]\noutput x\n");
}

TEST_CASE("a program has a limited number of ops", "[frontend]") {
  CHECK(Reading("input x: f32[]\nfor i in 0..999999: x = ---x").error ==
        "neg: the program has more than 2000000 ops");
}
