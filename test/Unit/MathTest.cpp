// The elementary functions against MPFR, and their stated bounds.
#include "Functions.h"
#include "Samples.h"
#include "kiln/Codegen/Elements.h"

#include <catch2/catch.hpp>

using namespace kiln;
using enum DType;

namespace {

const TrueFunction &functionNamed(StringRef name) {
  return *llvm::find_if(trueFunctions(),
                        [&](const TrueFunction &f) { return f.name == name; });
}

/// In f32, this adds the cheaper form too.
void addForms(OpBatch &batch, StringRef name, ArrayRef<Tensor> operands) {
  batch.add(name, operands);
  if (operands[0].dtype() == F32)
    batch.add(name, operands, /*exact=*/false);
}

using Report = function_ref<void(const Device &, const OpBatch::Use &, double)>;

/// Holds every use to its bound on every device.
void checkBounds(const OpBatch &batch, Report report = nullptr) {
  auto results = llvm::map_to_vector(
      allDevices(), [&](const Device &device) { return batch.run(device); });
  Numbers truths;
  for (auto [number, use] : llvm::enumerate(batch.uses())) {
    const TrueFunction &function =
        functionNamed(use.op->getName().stripDialect());
    // A cheaper form follows the exact one.
    if (use.exact)
      truths = function(use.operands, results[0][number].size());
    for (auto [device, result] : llvm::zip_equal(allDevices(), results)) {
      WorstError worst =
          worstError(function, use, result[number], truths, device.target);
      INFO(device.name << ": " << use.describe(worst.position) << " gave "
                       << result[number].get(worst.position));
      CHECK(worst.ulp <= ulpBoundOf(use.op, use.exact, device.target));
      if (report)
        report(device, use, worst.ulp);
    }
  }
}

/// Unary functions take every value of f16 and bf16.
void checkFunctions(DType dtype, int64_t samples, Report report = nullptr) {
  for (int arity : {1, 2}) {
    SmallVector<Tensor> operands = samplesOf(dtype, arity, samples);
    if (arity == 1 && isHalf(dtype))
      operands = {everyValueOf(dtype)};
    OpBatch batch(operands[0].size());
    for (const TrueFunction &function : trueFunctions())
      if (function.arity() == arity)
        addForms(batch, function.name, operands);
    checkBounds(batch, report);
  }
}

void checkKnownOperands(DType dtype, int64_t samples, Report report = nullptr) {
  Tensor x = samplesOf(dtype, 1, samples)[0];
  OpBatch batch(x.size());
  for (double known :
       {-3.0, -1.5, -1.0, 0.0, 0.1, 0.5, 1.0, 1.8, 2.0, 3.0, 7.0, HUGE_VAL})
    for (StringRef name : {"pow", "div"})
      addForms(batch, name, {x, scalarOf(dtype, known)});
  for (double base : {2, 10000})
    addForms(batch, "pow", {scalarOf(dtype, base), x});
  checkBounds(batch, report);
}

} // namespace

TEST_CASE("Functions keep their bounds, ranges and special values", "[math]") {
  checkFunctions(GENERATE(F16, BF16, F32, F64), 20000);
}

TEST_CASE("Functions keep their bounds when an operand is known", "[math]") {
  checkKnownOperands(GENERATE(F32, F64), 4000);
}

TEST_CASE("Angles nearest to a multiple of pi / 2 keep their bits", "[math]") {
  auto [dtype, angles] = GENERATE(
      table<DType, Numbers>({{F32,
                              {16367173 * 0x1p72L, 0x1.f9cbe2p+7, 0x1.2d97c8p+2,
                               0x1p15, 0x1.000002p15}},
                             {F64,
                              {6381956970095103 * 0x1p797L,
                               6411027962775774 * 0x1p-47L, 0x1p30, 1e22}}}));
  Tensor x = tensorOf(dtype, angles);
  OpBatch batch(x.size());
  for (StringRef name : {"sin", "cos", "tan"})
    addForms(batch, name, x);
  checkBounds(batch);
}

TEST_CASE("tanh keeps its bound where its series ends", "[math]") {
  Numbers values{0.699415504932403564453};
  for (int i = 1; i < 1 << 16; ++i)
    values.push_back(0.5 + i * 0x1p-17);
  Tensor x = tensorOf(F32, values);
  OpBatch batch(x.size());
  addForms(batch, "tanh", x);
  checkBounds(batch);
}

TEST_CASE("Stated bounds are within 2 ULP, or 1 in half precision", "[math]") {
  DType dtype = GENERATE(F16, BF16, F32, F64);
  Target target =
      llvm::cantFail(Target::parse(GENERATE("cpu:aarch64", "cuda")));
  OpBatch batch(elementsPerGroup);
  for (const TrueFunction &function : trueFunctions()) {
    batch.add(function.name,
              SmallVector<Tensor>(function.arity(), scalarOf(dtype, 1)));
    INFO(batch.uses().back().describe(0));
    bool rounds = function.name == "div" || function.name == "sqrt";
    double bound = ulpBoundOf(batch.uses().back().op, true, target);
    CHECK(bound <= (rounds ? 0.5 : isHalf(dtype) ? 1 : 2));
  }
}

TEST_CASE("Cheaper forms keep the distance of erf and tanh from 1", "[math]") {
  Numbers values;
  for (int i = 0; i < 4096; ++i)
    values.push_back(i / 512.0);
  Tensor x = tensorOf(F32, values);
  StringRef name = GENERATE("erf", "tanh");
  OpBatch batch(x.size());
  batch.add(name, x, /*exact=*/false);
  Numbers truths = functionNamed(name)(x, x.size());
  for (const Device &device : allDevices()) {
    long double worst = 0;
    for (auto [y, truth] :
         llvm::zip_equal(numbersOf(batch.run(device)[0], x.size()), truths))
      worst = std::max(worst,
                       std::abs(y - truth) / (0x1p-13 * (1 - truth) + 0x1p-23));
    CAPTURE(name.str(), device.name);
    CHECK(worst <= 1);
  }
}

TEST_CASE("Powers that programs expect to be exact are", "[math]") {
  DType dtype = GENERATE(F16, F32, F64);
  Numbers bases{-2, -2, 2, 4, 0.25}, powers{3, 2, -10, 0.5, 1.5};
  Numbers expected{-8, 4, 0x1p-10, 2, 0.125};
  if (dtype == F16) {
    bases.insert(bases.end(), 3, 10000);
    llvm::append_values(powers, 0, 0.25, 0.5);
    llvm::append_values(expected, 1, 10, 100);
  }
  OpBatch batch(elementsPerGroup);
  batch.add("pow", {tensorOf(dtype, bases), tensorOf(dtype, powers)});
  for (const Device &device : allDevices()) {
    CAPTURE(device.name);
    CHECK(numbersOf(batch.run(device)[0], std::ssize(expected)) == expected);
  }
}

TEST_CASE("Hot functions use the instructions made for them", "[math]") {
  auto [spelling, name, exact, instruction] =
      GENERATE(table<StringRef, StringRef, bool, std::string>(
          {{"cpu:x86-64-v4", "exp", true, "vscalefps"},
           {"cpu:x86-64-v4", "rsqrt", true, "vrsqrt14ps"},
           {"cuda", "rsqrt", true, "rsqrt.approx"},
           {"cuda", "exp", false, "ex2.approx"},
           {"cuda", "erf", false, "ex2.approx"},
           {"cuda", "tanh", false, "ex2.approx"},
           {"cuda", "log", false, "lg2.approx"},
           {"cuda", "pow", false, "lg2.approx"},
           {"cuda", "div", false, "rcp.approx"}}));
  Target target = llvm::cantFail(Target::parse(spelling));
  OpBatch batch(elementsPerGroup);
  batch.add(name, samplesOf(F32, functionNamed(name).arity(), 0), exact);
  CHECK_THAT(assemblyFor(
                 target,
                 [&](Emitter &e) { batch.emit(e, target.vectorBytes / 4, 1); }),
             Catch::Contains(instruction));
}

TEST_CASE("The worst errors of a large sample", "[.sample]") {
  DType dtype = GENERATE(F16, BF16, F32, F64);
  // By function and form, then by device.
  std::map<std::string, std::map<std::string, double>> table;
  auto note = [&](const Device &device, const OpBatch::Use &use, double ulp) {
    double &worst =
        table[format("{0} {1}{2}", dtype, use.op->getName().stripDialect(),
                     use.exact ? "" : " cheap")][device.name];
    worst = std::max(worst, ulp);
  };
  checkFunctions(dtype, 1 << 21, note);
  checkKnownOperands(dtype, 1 << 18, note);
  for (auto &[row, columns] : table) {
    llvm::outs() << row;
    for (auto &[device, ulp] : columns)
      llvm::outs() << format(" | {0} {1:f3}", device, ulp);
    llvm::outs() << '\n';
  }
  llvm::outs().flush();
}
