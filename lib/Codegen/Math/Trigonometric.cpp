// sin, cos and tan. All work on |x|, less the nearest multiple of pi / 2.
#include "Coefficients.h"
#include "Pair.h"

namespace kiln::elementary {
namespace {

/// x = quadrant pi / 2 + rest, with |rest| near or below pi / 4.
struct Angle {
  /// An integer as wide as x, of which the last two bits count.
  Val quadrant;
  Pair rest;
};

} // namespace

/// Long numbers are lists of 32-bit limbs, each in an i64.
constexpr int limbBits = 32;
constexpr int64_t limbMask = UINT32_MAX;

/// `count` limbs of the table of 2 / pi from bit `first`, the lowest limb
/// first. Each bit of the word's number moves the table, in place of a gather.
static Vals windowOfTwoOverPi(Val first, int count, int numberBits) {
  Emitter &e = first.emitter();
  Vals words;
  for (uint32_t word :
       ArrayRef(table::twoOverPi).take_front(count + (1 << numberBits)))
    words.push_back(e.integer(Prim::I32, word));
  for (int move = 1 << (numberBits - 1); move; move /= 2) {
    Val moves = (first & move * limbBits) != 0;
    for (int i = 0; i < count + move; ++i)
      words[i] = select(moves, words[i + move], words[i]);
  }
  Val shift = convert(limbBits - (first & (limbBits - 1)), Prim::I64);
  Vals limbs;
  for (int i = count - 1; i >= 0; --i) {
    Val both = convertUnsigned(words[i], Prim::I64) << limbBits |
               convertUnsigned(words[i + 1], Prim::I64);
    limbs.push_back(shiftRightUnsigned(both, shift) & limbMask);
  }
  return limbs;
}

/// 2 x / pi modulo 4, with two bits before the point, the lowest limb first.
/// It skips the bits of 2 / pi that only add multiples of 4, and takes enough
/// of the others for the float that is nearest to a multiple of pi / 2.
static Vals quarterTurnsOf(Val x) {
  Format format(x);
  Val bits = convert(toBits(x), Prim::I64);
  Val field = convert(shiftRightUnsigned(bits, format.fraction), Prim::I32);
  Val significand =
      (bits & format.fractionMask()) + (format.fractionMask() + 1);
  int count = format.wide ? 6 : 3;
  Vals window =
      windowOfTwoOverPi(field - (format.bias + format.fraction + 2 - limbBits),
                        count, format.wide ? 5 : 3);
  Val zero = x.emitter().zero(Prim::I64);
  Vals product(count, zero);
  for (int row = 0; row * limbBits <= format.fraction; ++row) {
    Val limb = shiftRightUnsigned(significand, row * limbBits) & limbMask;
    Val carry = zero;
    for (int i = row; i < count; ++i) {
      Val sum = limb * window[i - row] + product[i] + carry;
      product[i] = sum & limbMask;
      carry = shiftRightUnsigned(sum, limbBits);
    }
  }
  return product;
}

/// Payne and Hanek's reduction, for an x above 2^15.
static Angle reduceLarge(Val x) {
  Prim type = x.type();
  Vals limbs = quarterTurnsOf(x);
  Val top = convert(limbs.back(), Prim::I32);
  Val quadrant = shiftRightUnsigned(top + (1 << 29), 30);
  // The fraction is summed 16 bits at a time. Only the first piece has a sign,
  // and the sum is exact for as long as the others cancel it.
  double unit = 0x1p-14;
  Pair sum{convert((top << 2) >> 18, type) * unit, constantLike(x, 0)};
  for (int i = 2 * static_cast<int>(limbs.size()) - 2; i >= 0; --i) {
    Val piece =
        shiftRightUnsigned(convert(limbs[i / 2], Prim::I32), i % 2 * 16);
    unit *= 0x1p-16;
    Pair next = orderedSum(sum.high, convert(piece & 0xffff, type) * unit);
    sum = {next.high, sum.low + next.low};
  }
  Pair rest = sum * Pair::like(x, table::halfPiF32, table::halfPiF64);
  return {convert(quadrant, integerOf(bitsOf(type))),
          orderedSum(select(x < infinity, rest.high, notANumber), rest.low)};
}

/// Cody and Waite's reduction. The low part is zero unless `paired`.
static Angle reduceSmall(Val x, bool paired) {
  ArrayRef<double> halfPi =
      Format(x).wide ? table::halfPiF64 : table::halfPiF32;
  Whole whole(x, 2 / std::numbers::pi);
  Val n = whole.value(), first = residual(n, -halfPi[0], x);
  if (paired)
    return {whole.lowBits(),
            exactProduct(n, -halfPi[1]) + first + n * -halfPi[2]};
  Val rest = fma(n, -halfPi[2], residual(n, -halfPi[1], first));
  return {whole.lowBits(), {rest, constantLike(x, 0)}};
}

static Angle reduce(Val x, bool paired) {
  Angle small = reduceSmall(x, paired);
  Val rare = x > (Format(x).wide ? 0x1p30 : 0x1p15);
  auto listOf = [&](const Angle &angle) {
    Vals list{angle.quadrant, angle.rest.high};
    if (paired)
      list.push_back(angle.rest.low);
    return list;
  };
  Vals parts =
      patch(listOf(small), rare, [&] { return listOf(reduceLarge(x)); });
  return {parts[0], {parts[1], paired ? parts[2] : small.rest.low}};
}

/// sin(x + quadrants pi / 2) for a positive x.
static Val shiftedSine(Val x, int quadrants, Accuracy accuracy) {
  Angle angle = reduce(x, false);
  Val quadrant = angle.quadrant + quadrants, rest = angle.rest.high;
  Val square = rest * rest;
  Val sine = oddSeries(choose(table::sin, x, accuracy), rest);
  Val cosine = fma(choose(table::cos, x, accuracy)(square), square, 1);
  return flipSign(select((quadrant & 1) == 0, sine, cosine),
                  quadrant << (bitsOf(x.type()) - 2));
}

const Function<Val> sin{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      return flipSign(shiftedSine(abs(x), 0, accuracy), toBits(x));
    }};

const Function<Val> cos{
    {.fused = 2, .unfused = 3},
    [](Val x, Accuracy accuracy) { return shiftedSine(abs(x), 1, accuracy); }};

const Function<Val> tan{
    {.fused = 2, .unfused = 3}, [](Val x, Accuracy accuracy) {
      bool paired = !isCheap(x, accuracy);
      auto [quadrant, rest] = reduce(abs(x), paired);
      Val tail = oddTail(choose(table::tan, x, accuracy), rest.high);
      Val even = rest.high + tail, odd = -roughInverse(even);
      if (paired) {
        Pair tangent =
            orderedSum(rest.high, fma(rest.low, fma(even, even, 1), tail));
        even = tangent.high;
        odd =
            (Pair{constantLike(x, -1), constantLike(x, 0)} / tangent).rounded();
      }
      return flipSign(select((quadrant & 1) == 0, even, odd), toBits(x));
    }};

} // namespace kiln::elementary
