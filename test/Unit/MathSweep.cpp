// Every f32 input of each unary function. It takes minutes, so it runs only
// when asked for; docs/math.md has the command.
//
// A kernel compares each result with that of the f64 function, whose own error
// is 2^29 times smaller and is tested against MPFR. MPFR then measures the
// worst input of every block.
#include "Functions.h"
#include "Samples.h"
#include "kiln/Codegen/Elements.h"

#include <catch2/catch.hpp>

using namespace kiln;

namespace {

constexpr int64_t blockSize = 1 << 22, blocks = (int64_t{1} << 32) / blockSize;

/// Orders results as `worstError` does.
Val scoreOf(const TrueFunction &function, Val result, Val truth) {
  Val outside = (result < function.low) | (result > function.high);
  Val wide = convert(result, Prim::F64);
  auto held = [](Val x) { return min(abs(x), 0x1p128); };
  Val size = min(max(abs(truth), 0x1p-126), 0x1p127);
  Val power = bitcast(toBits(size) & int64_t{0x7ff} << 52, Prim::F64);
  Val ulp = abs(held(wide) - held(truth)) / power * 0x1p23;
  Val wrong = outside | ((toBits(wide) ^ toBits(truth)) < 0) | isNaN(wide);
  return select(select(isNaN(truth), ~isNaN(wide), wrong), INFINITY,
                select(isNaN(truth), 0, ulp));
}

/// For each lane of each block, the worst input of both forms.
Tensor findWorstInputs(const TrueFunction &function, const Device &device) {
  OpBatch ops(elementsPerGroup);
  for (DType dtype : {DType::F32, DType::F64})
    ops.add(function.name, scalarOf(dtype, 0));
  int lanes = device.target.vectorBytes / 4;
  Tensor inputs(DType::F32, {blocks * 2 * lanes});
  device.run(blocks, inputs, [&](Emitter &e) {
    Val out = e.addBuffer(true);
    Vals numbers;
    for (int lane = 0; lane < lanes; ++lane)
      numbers.push_back(e.integer(Prim::I32, lane));
    Val first = convert(e.groupId() * blockSize, Prim::I32) + pack(numbers);
    Val start = bitcast(first, Prim::F32),
        none = splat(e.zero(Prim::F64), lanes);
    Vals worst =
        e.loop(0, e.integer(Prim::I32, blockSize), lanes,
               {start, none, start, none}, [&](Val i, ArrayRef<Val> now) {
                 Val x = bitcast(first + i, Prim::F32);
                 Val truth = emitElementwise(ops.uses()[1].op,
                                             convert(x, Prim::F64), true);
                 Vals next;
                 for (int form : {0, 2}) {
                   Val result = emitElementwise(ops.uses()[0].op, x, form == 0);
                   Val score = scoreOf(function, result, truth);
                   next.append({select(score > now[form + 1], x, now[form]),
                                max(score, now[form + 1])});
                 }
                 return next;
               });
    e.store({out, e.groupId() * 2 * lanes}, worst[0]);
    e.store({out, e.groupId() * 2 * lanes, lanes}, worst[2]);
  });
  return inputs;
}

void sweep(const TrueFunction &function, const Device &device) {
  Tensor x = findWorstInputs(function, device);
  OpBatch batch(x.size());
  batch.add(function.name, x);
  batch.add(function.name, x, /*exact=*/false);
  Numbers truths = function(x, x.size());
  for (auto [use, results] : llvm::zip_equal(batch.uses(), batch.run(device))) {
    WorstError worst =
        worstError(function, use, results, truths, device.target);
    llvm::outs() << format("{0}: {1:f3} ULP for {2}\n", device.name, worst.ulp,
                           use.describe(worst.position));
    llvm::outs().flush();
    CHECK(worst.ulp <= ulpBoundOf(use.op, use.exact, device.target));
  }
}

} // namespace

TEST_CASE("Every f32 input keeps the bound", "[.sweep]") {
  for (const Device &device : allDevices()) {
    if (device.target.isThreaded())
      continue;
    DYNAMIC_SECTION(device.name) {
      for (const TrueFunction &function : trueFunctions()) {
        if (!function.unary)
          continue;
        DYNAMIC_SECTION(function.name.str()) { sweep(function, device); }
      }
    }
  }
}
