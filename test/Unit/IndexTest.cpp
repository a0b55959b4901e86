// The index algebra: soundness against enumeration of every variable's values,
// and the simplifications that code generation counts on.
#include "kiln/Index/Expr.h"
#include "kiln/Reference/Interpreter.h"
#include "llvm/Support/SaveAndRestore.h"

#include <catch2/catch.hpp>
#include <random>

using namespace kiln;

template <> struct Catch::StringMaker<Expr> {
  static std::string convert(const Expr &expr) { return expr.str(); }
};

namespace {

std::string show(ArrayRef<Expr> list) {
  return format("[{0}]", llvm::make_range(list.begin(), list.end()));
}

/// The same choices with every standard library. `--rng-seed` varies them.
class Dice {
public:
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine() % (high - low + 1));
  }
  template <typename T> const T &pick(const std::vector<T> &choices) {
    return choices[engine() % choices.size()];
  }

private:
  std::mt19937 engine{Catch::rngSeed()};
};

/// An expression, how it was built, and its true value at each point.
struct Sample {
  Expr expr;
  std::string text;
  std::vector<int64_t> values;
};

/// Some variables, and every way to give them values.
class Space {
public:
  /// Dimensions come before the indices whose extents use them.
  explicit Space(std::vector<Expr> all) : variables(std::move(all)), points(1) {
    for (const Expr &variable : variables) {
      const Atom &atom = *variable.asAtom();
      for (Sizes point : std::exchange(points, {})) {
        int64_t last =
            atom.kind == Atom::Dim ? atom.max : evaluate(atom.lhs, point) - 1;
        for (int64_t value = atom.min; value <= last; ++value) {
          point[atom.name] = value;
          points.push_back(point);
        }
      }
    }
  }

  Sample sample(const Expr &expr) const {
    Sample result{expr, expr.str(), {}};
    for (const Sizes &point : points)
      result.values.push_back(evaluate(expr, point));
    return result;
  }

  /// Requires `holds` of each point and its number.
  void require(StringRef claim,
               function_ref<bool(const Sizes &, size_t)> holds) const {
    for (auto [number, point] : llvm::enumerate(points)) {
      if (holds(point, number))
        continue;
      std::string where;
      for (const auto &[name, value] : point)
        where += format(" {0}={1}", name, value);
      FAIL(claim.str() << " is wrong at" << where);
    }
  }

  std::vector<Expr> variables;
  std::vector<Sizes> points;
};

struct Operator {
  const char *pattern;
  Expr (*onExprs)(const Expr &, const Expr &);
  int64_t (*onValues)(int64_t, int64_t);

  Sample operator()(const Sample &a, const Sample &b) const {
    Sample result{onExprs(a.expr, b.expr), format(pattern, a.text, b.text), {}};
    for (auto [x, y] : llvm::zip_equal(a.values, b.values))
      result.values.push_back(onValues(x, y));
    return result;
  }
};

const Operator plus{"({0} + {1})", operator+,
                    [](int64_t a, int64_t b) { return a + b; }};
const Operator minus{"({0} - {1})", operator-,
                     [](int64_t a, int64_t b) { return a - b; }};
const Operator times{"({0} * {1})", operator*,
                     [](int64_t a, int64_t b) { return a * b; }};
const Operator least{"min({0}, {1})", min,
                     [](int64_t a, int64_t b) { return std::min(a, b); }};
const Operator greatest{"max({0}, {1})", max,
                        [](int64_t a, int64_t b) { return std::max(a, b); }};
const Operator over{"floorDiv({0}, {1})", floorDiv, [](int64_t a, int64_t b) {
                      return llvm::divideFloorSigned(a, b);
                    }};
const Operator overUp{"ceilDiv({0}, {1})", ceilDiv, [](int64_t a, int64_t b) {
                        return llvm::divideCeilSigned(a, b);
                      }};
const Operator modulo{"mod({0}, {1})", mod,
                      [](int64_t a, int64_t b) { return llvm::mod(a, b); }};

class Generator {
public:
  Generator(const Space &space, Dice &dice) : space(space), dice(dice) {}

  Sample any(int depth) {
    if (depth == 0)
      return space.sample(dice.between(0, 4) ? dice.pick(space.variables)
                                             : dice.between(-6, 8));
    Sample a = any(depth - 1);
    switch (dice.between(0, 6)) {
    case 0:
      return dice.pick<Operator>({plus, minus, least, greatest})(
          a, any(depth - 1));
    case 1:
      return dice.pick<Operator>({plus, minus, times})(a, any(0));
    case 2:
    case 3: {
      Sample scaled = times(a, divisor());
      return plus(scaled, any(depth / 2));
    }
    case 4:
      return digits(a);
    default: {
      Sample d = divisor();
      return dice.pick<Operator>({over, over, overUp, modulo, modulo})(a, d);
    }
    }
  }

private:
  /// Positive at every point, though the algebra may not know it.
  Sample divisor() {
    // Each try may need divisors of its own, which need not ever end.
    llvm::SaveAndRestore deeper(nesting, nesting + 1);
    if (dice.between(0, 2) || nesting > 4)
      return space.sample(dice.pick<int64_t>({1, 2, 2, 3, 4, 4, 6, 8, 12}));
    while (true) {
      Sample candidate = any(static_cast<int>(dice.between(0, 1)));
      if (*llvm::min_element(candidate.values) > 0)
        return candidate;
    }
  }

  /// The quotient and remainder of `a`, put together rightly or nearly so.
  Sample digits(const Sample &a) {
    Sample d = divisor(), quotient = over(a, d);
    if (dice.between(0, 1))
      quotient = modulo(quotient, divisor());
    return plus(times(quotient, dice.between(0, 3) ? d : divisor()),
                modulo(a, d));
  }

  const Space &space;
  Dice &dice;
  int nesting = 0;
};

/// Calls `check` on random expressions over a few kinds of variable.
void forRandomExprs(
    function_ref<void(const Space &, Generator &, const Sample &)> check) {
  Expr m = Expr::dim("M", 1, 3), n = Expr::dim("N", 0, 4);
  Dice dice;
  for (const Space &space :
       {Space({Expr::index("i", 24), Expr::index("j", 4)}),
        Space({m, n, Expr::index("i", m), Expr::index("j", n)}),
        Space({m, n, Expr::index("i", m * (n + 1))}),
        Space({n, Expr::index("i", ceilDiv(n, 2)), Expr::index("j", 6 - n)})}) {
    Generator generator(space, dice);
    for (int trial = 0; trial < 600; ++trial) {
      Sample sample = generator.any(1 + trial % 4);
      INFO(sample.text << " became " << sample.expr.str());
      check(space, generator, sample);
    }
  }
}

/// One index variable for each axis.
Index indexInto(ArrayRef<Expr> shape) {
  Index index;
  for (auto [axis, extent] : llvm::enumerate(shape))
    index.push_back(Expr::index(format("i{0}", axis), extent));
  return index;
}

/// Up to five extents, which use dimensions only if `symbolic`.
Shape randomFactors(Dice &dice, bool symbolic) {
  Expr b = Expr::dim("B", 1, 64), s = Expr::dim("S", 0, 512),
       h = Expr::dim("H", 3, 40);
  Shape factors;
  for (int64_t count = dice.between(1, 5); count > 0; --count)
    factors.push_back(
        symbolic && dice.between(0, 1)
            ? dice.pick<Expr>({b, s, s + 1, h - 2, b + s, ceilDiv(s, 4)})
            : dice.pick<Expr>({1, 2, 2, 3, 4, 5, 12, 32}));
  return factors;
}

/// A shape with as many elements as `factors`, shuffled and partly merged.
Shape regroup(Dice &dice, Shape factors) {
  Shape shape;
  while (!factors.empty()) {
    Expr *factor = &factors[dice.between(0, std::ssize(factors) - 1)];
    if (shape.empty() || dice.between(0, 2))
      shape.push_back(1);
    shape.back() = shape.back() * *factor;
    factors.erase(factor);
  }
  return shape;
}

} // namespace

TEST_CASE("operators keep values, and ranges and divisors hold") {
  forRandomExprs([](const Space &space, Generator &, const Sample &sample) {
    const Expr &expr = sample.expr;
    Expr lower = lowerBound(expr), upper = upperBound(expr);
    INFO("between " << lower.str() << " and " << upper.str());
    space.require("the value", [&](const Sizes &point, size_t i) {
      return evaluate(expr, point) == sample.values[i];
    });
    space.require("a bound", [&](const Sizes &point, size_t i) {
      int64_t value = sample.values[i];
      return std::max(expr.min(), evaluate(lower, point)) <= value &&
             value <= std::min(expr.max(), evaluate(upper, point));
    });
    space.require("the divisor", [&](const Sizes &, size_t i) {
      return std::gcd(sample.values[i], expr.divisor()) == expr.divisor();
    });
    auto [low, high] = std::ranges::minmax(sample.values);
    REQUIRE(!isNonNegative(expr - low - 1));
    REQUIRE(!isNonNegative(high - 1 - expr));
    for (const Expr &variable : space.variables)
      if (variable.asAtom()->kind == Atom::Index)
        REQUIRE(!(lower.uses(variable) || upper.uses(variable)));
  });
}

TEST_CASE("strides and substitution keep values") {
  forRandomExprs(
      [](const Space &space, Generator &generator, const Sample &sample) {
        const Expr &variable = space.variables.back();
        const Atom &atom = *variable.asAtom();
        auto valueWith = [&](Sizes point, int64_t value) {
          point[atom.name] = value;
          return evaluate(sample.expr, point);
        };
        if (std::optional<Expr> stride = sample.expr.strideOf(variable))
          space.require("the stride", [&](const Sizes &point, size_t i) {
            return sample.values[i] ==
                   valueWith(point, 0) + evaluate(*stride * variable, point);
          });
        Sample value = modulo(generator.any(2), space.sample(atom.lhs));
        Expr replaced = sample.expr.substitute(variable, value.expr);
        INFO("with " << value.expr.str() << " it is " << replaced.str());
        space.require("the substitution", [&](const Sizes &point, size_t i) {
          return evaluate(replaced, point) == valueWith(point, value.values[i]);
        });
      });
}

TEST_CASE("the worked example of the header") {
  Expr i = Expr::index("i", 128), j = Expr::index("j", 384);
  Expr v = Expr::index("v", 24), lane = Expr::index("lane", 16);
  CHECK(384 * i + 32 * floorDiv(j, 32) + mod(j, 32) == 384 * i + j);
  Expr transposed = 4096 * floorDiv(j, 32) + 32 * i + mod(j, 32);
  CHECK(!transposed.strideOf(j));
  Expr lanes = transposed.substitute(j, 16 * v + lane);
  CHECK(lanes == 4096 * floorDiv(v, 2) + 32 * i + 16 * mod(v, 2) + lane);
  CHECK(lanes.strideOf(lane) == Expr(1));
  CHECK((lanes - lane).divisor() == 16);
}

TEST_CASE("an index and its position are inside their tensor") {
  Dice dice;
  for (int trial = 0; trial < 300; ++trial) {
    Shape shape = regroup(dice, randomFactors(dice, trial % 3));
    INFO(show(shape));
    Expr count = product(shape);
    REQUIRE(isNonNegative(count - 1 - linearize(indexInto(shape), shape)));
    Index index = delinearize(Expr::index("p", count), shape);
    for (auto [entry, extent] : llvm::zip_equal(index, shape)) {
      INFO(entry.str());
      REQUIRE(isNonNegative(entry));
      REQUIRE(isNonNegative(extent - 1 - entry));
    }
  }
}

TEST_CASE("linearize and delinearize undo each other") {
  Dice dice;
  for (int trial = 0; trial < 600; ++trial) {
    Shape shape = regroup(dice, randomFactors(dice, trial % 3));
    INFO(show(shape));
    Expr position = Expr::index("p", product(shape));
    REQUIRE(linearize(delinearize(position, shape), shape) == position);
    Index index = indexInto(shape);
    REQUIRE(show(delinearize(linearize(index, shape), shape)) == show(index));
  }
}

TEST_CASE("a chain of reshapes that ends where it began changes nothing") {
  Dice dice;
  for (int trial = 0; trial < 600; ++trial) {
    Shape factors = randomFactors(dice, trial % 3);
    Shape first = regroup(dice, factors), shape = first;
    Index index = indexInto(first);
    std::string chain = show(first);
    for (int hops = 1 + trial % 4; hops >= 0; --hops) {
      Shape next = hops ? regroup(dice, factors) : first;
      index = delinearize(linearize(index, shape), next);
      shape = next;
      chain += " -> " + show(next);
    }
    INFO(chain);
    REQUIRE(show(index) == show(indexInto(first)));
  }
}
