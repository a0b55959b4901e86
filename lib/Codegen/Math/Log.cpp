// log, log1p and xlogy.
#include "Log.h"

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
  int64_t lowest = format.encode(format.smallestNormal());
  Val usual =
      lessUnsigned(toBits(x) - lowest, format.encode(infinity) - lowest);
  auto general = [&] {
    Val tiny = x < format.smallestNormal();
    auto [rest, exponent] = ofNormal(select(tiny, x / format.epsilon(), x));
    exponent = select(tiny, exponent - format.fraction, exponent);
    Val special = select(x == 0, -infinity, select(x < 0, notANumber, x));
    return Vals{rest, select((x > 0) & (x < infinity), exponent, special)};
  };
  Vals parts = x.emitter().ifElse(any(~usual), general, [&] {
    auto [rest, exponent] = ofNormal(x);
    return Vals{rest, exponent};
  });
  return {parts[0], parts[1]};
}

Val LogArgument::logarithm(Accuracy accuracy) const {
  Val series = choose(table::log1p, rest, accuracy)(rest);
  return fma(exponent, std::numbers::ln2, fma(series * rest, rest, rest));
}

Val log(Val x, Accuracy accuracy) {
  return LogArgument::of(x).logarithm(accuracy);
}

Val xlogy(Val x, Val y, Accuracy accuracy) {
  return select((x == 0) & ~isNaN(y), 0, x * log(y, accuracy));
}

} // namespace kiln::elementary
