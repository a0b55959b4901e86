// log, log1p and xlogy.
#include "Log.h"

#include "Exp.h"

namespace kiln::elementary {

LogArgument LogArgument::ofNormal(Val x) {
  Format format(x);
  int64_t lowest = format.encode(std::numbers::sqrt2 / 2);
  Val offset = toBits(x) - lowest;
  Val significand =
      bitcast((offset & format.fractionMask()) + lowest, format.type);
  // Not every processor converts 64-bit lanes, or shifts them with their sign.
  Val upper =
      convert(shiftRightUnsigned(offset, format.wide ? 32 : 0), Prim::I32);
  return {significand - 1, convert(upper >> format.fraction % 32, format.type)};
}

LogArgument LogArgument::of(Val x) {
  Format format(x);
  Val rare = isOutside(x, format.smallestNormal(), infinity);
  LogArgument usual = ofNormal(x);
  Vals parts = patch(Vals{usual.rest, usual.exponent}, rare, [&] {
    auto [rest, exponent] = ofNormal(x / format.epsilon());
    Val special = select(x == 0, -infinity, select(x < 0, notANumber, x));
    return Vals{rest, select((x > 0) & (x < infinity),
                             exponent - format.fraction, special)};
  });
  return {parts[0], parts[1]};
}

Val LogArgument::logarithm(Accuracy accuracy) const {
  Val series = choose(table::log1p, rest, accuracy)(rest);
  return fma(exponent, std::numbers::ln2, fma(series * rest, rest, rest));
}

Pair LogArgument::logarithmPair(Accuracy accuracy) const {
  Pair ln2 = ln2Like(rest), sum = orderedSum(exponent * ln2.high, rest);
  Val series = choose(table::log1p, rest, accuracy)(rest);
  return {sum.high, fma(series * rest, rest, fma(exponent, ln2.low, sum.low))};
}

Val logOfPair(const Pair &x, Val doublings, Accuracy accuracy) {
  LogArgument argument = LogArgument::ofNormal(x.high);
  argument.exponent = argument.exponent + doublings;
  Pair logarithm = argument.logarithmPair(accuracy);
  return logarithm.high + fma(x.low, roughInverse(x.high), logarithm.low);
}

/// The estimate's error is absolute near 1, so a series takes over there.
static Val estimateLog(Val x) {
  Format format(x);
  Val tiny = abs(x) < format.smallestNormal(), rest = x - 1;
  Val binary = estimate(Estimate::Log2, select(tiny, x / format.epsilon(), x));
  binary = select(tiny, binary - format.fraction, binary);
  return select(abs(rest) < 0x1p-5,
                fma(fma(rest, 1.0 / 3, -0.5), rest, 1) * rest,
                binary * std::numbers::ln2);
}

const Function<Val> log{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      if (isCheap(x, accuracy) && canEstimate(Estimate::Log2, x, 22))
        return estimateLog(x);
      return LogArgument::of(x).logarithm(accuracy);
    }};

const Function<Val> log1p{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      // The rounded sum gives only the exponent; the rest comes from x itself.
      Format format(x);
      Val sum = x + 1;
      LogArgument argument = LogArgument::ofNormal(sum);
      Val scale = Whole(argument.exponent, -1).powerOfTwo();
      argument.rest = fma(x, scale, scale - 1);
      return patch(copySign(argument.logarithm(accuracy), x),
                   isOutside(sum, format.smallestNormal(), 0x1p100),
                   [&] { return log(sum, accuracy); });
    }};

const Function<Val, Val> xlogy{
    {.fused = 2, .unfused = 3}, [](Val x, Val y, Accuracy accuracy) {
      Val vanishes = (x == 0) & ~isNaN(y);
      if (isCheap(x, accuracy))
        return select(vanishes, 0, x * log(y, accuracy));
      LogArgument argument = LogArgument::of(y);
      auto [high, low] = argument.logarithmPair(accuracy);
      Pair logarithm = orderedSum(high, low);
      Val finite = abs(argument.exponent) < infinity;
      Val plain = x * select(finite, logarithm.high, argument.exponent);
      return select((abs(plain) < infinity) & (plain != 0),
                    fma(x, logarithm.high, x * logarithm.low),
                    select(vanishes, 0, plain));
    }};

} // namespace kiln::elementary
