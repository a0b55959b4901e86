// The exactly rounded elementwise ops, against the reference interpreter.
#include "Functions.h"
#include "Samples.h"

#include <catch2/catch.hpp>

using namespace kiln;

namespace {

struct ExactOp {
  StringRef name;
  int arity;
  TypeClass accepts;
};

// clang-format off
constexpr ExactOp exactOps[] = {
    {"neg", 1, Real}, {"conj", 1, Real}, {"abs", 1, Real}, {"sign", 1, Real},
    {"ceil", 1, Float}, {"floor", 1, Float}, {"round", 1, Float},
    {"is_finite", 1, Float}, {"real", 1, Float}, {"imag", 1, Float},
    {"not", 1, Logical}, {"add", 2, Real}, {"sub", 2, Real}, {"mul", 2, Real},
    {"div", 2, Integer}, {"rem", 2, Real}, {"pow", 2, Integer},
    {"maximum", 2, Ordered}, {"minimum", 2, Ordered},
    {"and", 2, Logical}, {"or", 2, Logical}, {"xor", 2, Logical},
    {"shift_left", 2, Integer}, {"shift_right_logical", 2, Integer},
    {"shift_right_arithmetic", 2, Integer},
    {"fma", 3, Float}, {"clamp", 3, Ordered}};
// clang-format on

std::vector<DType> realTypes() {
  std::vector<DType> types;
  llvm::copy_if(allDTypes(), std::back_inserter(types),
                [](DType dtype) { return belongsTo(dtype, Ordered); });
  return types;
}

mlir::NamedAttribute targetType(DType dtype) {
  return {"to", DTypeAttr::get(&kernelContext(), dtype)};
}

void addExactOps(OpBatch &batch, ArrayRef<Tensor> operands, int fewest = 1) {
  for (const ExactOp &op : exactOps)
    if (belongsTo(operands[0].dtype(), op.accepts) && op.arity >= fewest &&
        op.arity <= std::ssize(operands))
      batch.add(op.name, operands.take_front(op.arity));
}

void addChoices(OpBatch &batch, const Tensor &a, const Tensor &b) {
  for (StringRef direction : {"eq", "ne", "lt", "le", "gt", "ge"})
    batch.add("compare", {a, b}, true,
              {{"dir", mlir::StringAttr::get(&kernelContext(), direction)}});
  Numbers flags(a.size());
  for (size_t i = 0; i < flags.size(); i += 3)
    flags[i] = 1;
  batch.add("select", {tensorOf(DType::Bool, flags), a, b});
}

void addConversions(OpBatch &batch, const Tensor &x) {
  for (DType to : realTypes()) {
    batch.add("convert", x, true, targetType(to));
    if (belongsTo(x.dtype(), Real) && belongsTo(to, Real) &&
        bytesOf(to) == bytesOf(x.dtype()))
      batch.add("bitcast", x, true, targetType(to));
  }
}

/// What Vulkan may give in place of a fused multiply-add.
long double unfused(DType dtype, long double a, long double b, long double c) {
  auto inType = [&](auto type) -> long double {
    using T = decltype(type);
    return scalarOf(dtype,
                    static_cast<T>(a) * static_cast<T>(b) + static_cast<T>(c))
        .get(0);
  };
  return dtype == DType::F64 ? inType(0.0) : inType(0.0F);
}

bool isSame(long double a, long double b) {
  return std::isnan(a) ? std::isnan(b)
                       : a == b && std::signbit(a) == std::signbit(b);
}

/// Whether Vulkan's looser rules allow `result` at `position`.
bool isExcused(const OpBatch::Use &use, int64_t position, long double result,
               long double expected) {
  DType from = use.operands.back().dtype(), to = dtypeOf(use.op->getResult(0));
  auto x = llvm::map_to_vector(use.operands, [&](const Tensor &operand) {
    return operand.get(operand.shape().empty() ? 0 : position);
  });
  if (llvm::any_of(x, [&](double value) { return mayFlush(from, value); }) ||
      (mayFlush(to, expected) && result == 0))
    return true;
  return isa<FmaOp>(use.op) &&
         (mayFlush(to, static_cast<long double>(x[0]) * x[1]) ||
          isSame(result, unfused(to, x[0], x[1], x[2])));
}

void checkAgainstReference(const OpBatch &batch) {
  SmallVector<Tensor> reference = batch.interpret();
  for (const Device &device : allDevices()) {
    for (auto [use, got, wanted] :
         llvm::zip_equal(batch.uses(), batch.run(device), reference)) {
      std::string fault;
      for (const auto &[i, result, expected] : llvm::enumerate(
               numbersOf(got, got.size()), numbersOf(wanted, got.size()))) {
        if (isSame(result, expected) || (!device.target.ieeeArithmetic &&
                                         isExcused(use, i, result, expected)))
          continue;
        fault = format("{0}: {1} gave {2:e17}, not {3:e17}", device.name,
                       use.describe(i), got.get(i), wanted.get(i));
        break;
      }
      INFO(fault);
      CHECK(fault.empty());
    }
  }
}

} // namespace

TEST_CASE("Exact ops agree with the reference", "[elements]") {
  SmallVector<Tensor> x = samplesOf(GENERATE(from_range(realTypes())), 3, 8000);
  OpBatch batch(x[0].size());
  addExactOps(batch, x);
  addChoices(batch, x[0], x[1]);
  checkAgainstReference(batch);
}

TEST_CASE("Exact ops agree with the reference on constants", "[elements]") {
  DType dtype = GENERATE(DType::I8, DType::U32, DType::BF16, DType::F32);
  Tensor x = samplesOf(dtype, 1, 200)[0];
  Numbers edges = belongsTo(dtype, Float)
                      ? Numbers{NAN, 0, -0.0, 2.5, -INFINITY}
                      : Numbers{0, 3, -1, -INFINITY, INFINITY};
  for (long double edge : edges) {
    OpBatch batch(x.size());
    Tensor known = scalarOf(dtype, edge);
    addExactOps(batch, {x, known}, 2);
    addExactOps(batch, {known, x}, 2);
    addExactOps(batch, {known, scalarOf(dtype, edges.back()), known});
    addConversions(batch, known);
    checkAgainstReference(batch);
  }
}

TEST_CASE("Conversions round once, wrap and saturate", "[elements]") {
  DType dtype = GENERATE(from_range(realTypes()));
  Tensor x = samplesOf(dtype, 1, 8000)[0];
  if (belongsTo(dtype, Real) && bytesOf(dtype) <= 2) {
    x = everyValueOf(dtype);
  } else if (dtype != DType::Bool) {
    // Each power of two, and the ties of f16, bf16 and f32 around it, with
    // their nearest neighbours.
    Numbers values = numbersOf(x, x.size());
    for (int exponent = -136; exponent <= 128; ++exponent)
      for (long double tie : {0.0, 0.5, 0x1p-8, 0x3p-8, -0x1p-9, 0x1p-11,
                              0x3p-11, -0x1p-12, 0x1p-24, 0x3p-24})
        for (long double nudge : {0.0, 0x1p-23, 0x1p-30, 0x1p-52, 0x1p-62})
          for (int signs = 0; signs < 4; ++signs)
            values.push_back(
                std::ldexp(1 + tie + (signs & 1 ? nudge : -nudge), exponent) *
                (signs & 2 ? 1 : -1));
    x = tensorOf(dtype, values);
  }
  OpBatch batch(x.size());
  addConversions(batch, x);
  checkAgainstReference(batch);
}

TEST_CASE("Integer division neither traps nor floors", "[elements]") {
  Tensor a = tensorOf(DType::I32, {1, 7, INT32_MIN, -7});
  Tensor b = tensorOf(DType::I32, {0, 0, -1, 2});
  OpBatch batch(a.size());
  batch.add("div", {a, b});
  batch.add("rem", {a, b});
  for (const Device &device : allDevices()) {
    SmallVector<Tensor> results = batch.run(device);
    CAPTURE(device.name);
    CHECK(numbersOf(results[0], 4) == Numbers{-1, -1, INT32_MIN, -3});
    CHECK(numbersOf(results[1], 4) == Numbers{1, 7, 0, -1});
  }
}

TEST_CASE("No op calls a library", "[elements]") {
  auto [name, lanes] = GENERATE(table<StringRef, int>({{"cpu:x86-64-v3", 1},
                                                       {"cpu:x86-64-v4", 1},
                                                       {"cpu:x86-64-v4", 3},
                                                       {"cpu:aarch64", 4},
                                                       {"cuda:sm_80", 1},
                                                       {"cuda:sm_90a", 2}}));
  OpBatch batch(elementsPerGroup);
  for (DType dtype : realTypes()) {
    SmallVector<Tensor> x;
    for (int i = 0; i < 3; ++i)
      x.push_back(tensorOf(dtype, {0}));
    addExactOps(batch, x);
    addChoices(batch, x[0], x[1]);
    addConversions(batch, x[0]);
    if (belongsTo(dtype, Float))
      for (const TrueFunction &function : trueFunctions())
        batch.add(function.name, ArrayRef(x).take_front(function.arity()));
  }
  std::string text = assemblyFor(llvm::cantFail(Target::parse(name)),
                                 [&](Emitter &e) { batch.emit(e, lanes, 1); });
  CAPTURE(name.str(), lanes);
  for (StringRef call : {"\tcall", "\tbl\t", "@PLT", ".extern"}) {
    size_t found = text.find(call);
    INFO(text.substr(std::min(found, text.size()), 60));
    CHECK(found == std::string::npos);
  }
}
