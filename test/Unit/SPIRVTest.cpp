// Builds kernels with the emitter, validates their SPIR-V, and runs them on the
// first Vulkan device.

#include "kiln/Target/SPIRV.h"
#include "Launch.h"
#include "kiln/Codegen/Emitter.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"

#include <catch2/catch.hpp>

#include <cmath>
#include <future>
#include <numeric>

using namespace kiln;

namespace {

using Body = function_ref<void(Emitter &)>;

mlir::MLIRContext &sharedContext() {
  static mlir::MLIRContext context;
  static std::once_flag prepared;
  std::call_once(prepared, [] { prepareForSPIRV(context); });
  return context;
}

SPIRVKernel compile(int threads, Body body, raw_ostream *listing = nullptr) {
  Target target = llvm::cantFail(Target::parse("vulkan"));
  Emitter e(sharedContext(), target, "kernel");
  body(e);
  return lowerForSPIRV(*e.finish(), threads, e.target(), listing);
}

std::string listingOf(Body body) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  compile(1, body, &stream);
  return text;
}

bool isValid(const SPIRVKernel &kernel) {
  llvm::SmallString<128> path;
  int file = 0;
  REQUIRE(!llvm::sys::fs::createTemporaryFile("kernel", "spv", file, path));
  llvm::FileRemover remover(path);
  llvm::raw_fd_ostream(file, /*shouldClose=*/true)
      .write(reinterpret_cast<const char *>(kernel.words.data()),
             kernel.words.size_in_bytes());
  auto validator = llvm::sys::findProgramByName("spirv-val");
  REQUIRE(validator);
  return llvm::sys::ExecuteAndWait(
             *validator, {*validator, "--target-env", "vulkan1.2", path}) == 0;
}

/// A kernel whose slots are an input, an output, and any integers that it adds.
class Kernel {
public:
  Kernel(int threads, function_ref<void(Emitter &, Val in, Val out)> body)
      : code(compile(threads,
                     [&](Emitter &e) {
                       Val in = e.addBuffer(false);
                       body(e, in, e.addBuffer(true));
                     })),
        threads(threads) {
    REQUIRE(isValid(code));
  }

  uint64_t features() const { return code.features; }

  /// Gives the first `count` elements of the output, which starts as zeros.
  template <typename Out, typename In>
  std::vector<Out> run(const std::vector<In> &input, size_t count,
                       uint64_t groups = 1,
                       ArrayRef<uint64_t> integers = {}) const {
    std::vector<In> copy = input;
    std::vector<Out> output(count);
    launch(code, threads, groups,
           {std::as_writable_bytes(std::span(copy)),
            std::as_writable_bytes(std::span(output))},
           integers);
    return output;
  }

private:
  SPIRVKernel code;
  uint64_t threads;
};

template <typename T> Prim primOf() {
  if (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? Prim::F32 : Prim::F64;
  return integerOf(8 * sizeof(T));
}

template <typename T> std::vector<T> countUp(size_t count) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), T{1});
  return values;
}

/// Runs `emitted` on every pair of `values`, four lanes at a time, and compares
/// its results with those of `expected`, bit for bit apart from NaNs.
template <typename T>
uint64_t checkPairs(const std::vector<T> &values,
                    function_ref<Vals(Val, Val)> emitted,
                    function_ref<std::vector<T>(T, T)> expected) {
  size_t pairs = values.size() * values.size(), results = 0;
  std::vector<T> input(2 * pairs);
  for (size_t i = 0; i < pairs; ++i) {
    input[i] = values[i / values.size()];
    input[pairs + i] = values[i % values.size()];
  }
  Kernel kernel(1, [&](Emitter &e, Val in, Val out) {
    auto row = [&](Val base, size_t number) {
      return Address{base, e.groupId() * 4,
                     static_cast<int64_t>(number * pairs), 4 * sizeof(T)};
    };
    for (Val result : emitted(e.load(row(in, 0), primOf<T>(), 4),
                              e.load(row(in, 1), primOf<T>(), 4)))
      e.store(row(out, results++), convert(result, primOf<T>()));
  });
  std::vector<T> output = kernel.run<T>(input, results * pairs, pairs / 4);
  for (size_t i = 0; i < pairs; ++i) {
    T a = input[i], b = input[pairs + i];
    std::vector<T> wanted = expected(a, b);
    REQUIRE(wanted.size() == results);
    for (size_t number = 0; number < results; ++number) {
      T want = wanted[number], got = output[number * pairs + i];
      CAPTURE(number, +a, +b, +want, +got);
      CHECK((std::isnan(want)
                 ? std::isnan(got)
                 : got == want && std::signbit(got) == std::signbit(want)));
    }
  }
  return kernel.features();
}

template <typename T, typename... Args> std::vector<T> listOf(Args... values) {
  return {static_cast<T>(values)...};
}

} // namespace

TEMPLATE_TEST_CASE("SPIR-V integers wrap and keep their signs", "[spirv]",
                   int8_t, int16_t, int32_t, int64_t) {
  using T = TestType;
  using U = std::make_unsigned_t<T>;
  constexpr T low = std::numeric_limits<T>::min();
  constexpr T high = std::numeric_limits<T>::max();
  uint64_t features = checkPairs<T>(
      {low, -100, -3, 0, 1, 6, 77, high},
      [](Val a, Val b) -> Vals {
        Val divisor = select(b == 0, 1, b), places = b & 7;
        return {shiftRightUnsigned(a + b, 1),
                a - b,
                a * b,
                a / divisor,
                divUnsigned(a, divisor),
                remUnsigned(a, divisor),
                mulHighUnsigned(a, b),
                ~a ^ (a | b),
                a << places,
                a >> places,
                a < b,
                a >= b,
                lessUnsigned(a, b),
                lessUnsigned(5, b),
                ((a <= b) ^ (a > 0)) | (~(a != b) & (b > 1)),
                (a < 0) == (b < 0),
                lessUnsigned(a < 0, b < 0),
                abs(a),
                convert(a, Prim::I64) >> 9,
                convertUnsigned(a, Prim::I64) >> 3,
                convert(convert(a, Prim::I8), Prim::F32) * 0.5};
      },
      [](T a, T b) {
        T divisor = b == 0 ? 1 : b;
        uint64_t x = static_cast<U>(a), y = static_cast<U>(b);
        return listOf<T>(
            static_cast<U>(x + y) >> 1, x - y, x * y, a / divisor,
            x / static_cast<U>(divisor), x % static_cast<U>(divisor),
            __uint128_t{x} * y >> 8 * sizeof(T), ~a ^ (a | b), x << (b & 7),
            a >> (b & 7), a < b, a >= b, x < y, 5 < y,
            (a <= b) != (a > 0) || (a == b && b > 1), (a < 0) == (b < 0),
            a >= 0 && b < 0, a < 0 ? -x : x, int64_t{a} >> 9,
            static_cast<int64_t>(x) >> 3, static_cast<int8_t>(a) / 2);
      });
  CHECK(features == 0);
}

TEMPLATE_TEST_CASE("SPIR-V floats follow IEEE 754", "[spirv]", float, double) {
  using T = TestType;
  using Limits = std::numeric_limits<T>;
  uint64_t features = checkPairs<T>(
      listOf<T>(-Limits::infinity(), -2.5, -0.0, 0, 0.1, 3.5, 1e9,
                Limits::quiet_NaN()),
      [](Val a, Val b) -> Vals {
        return {a + b,
                (a + b) - b,
                a * b,
                a / 4,
                -a,
                abs(a),
                floor(a),
                ceil(a),
                roundEven(a),
                copySign(a, b),
                min(a, b),
                a == b,
                a != b,
                a <= b,
                a > b,
                a >= b,
                isNaN(a),
                fma(a, 2, b),
                abs(sqrt(a * a) - abs(a)) < 1e-3 * abs(a),
                convert(a, Prim::F32)};
      },
      [](T a, T b) {
        return listOf<T>(a + b, (a + b) - b, a * b, a / 4, -a, std::abs(a),
                         std::floor(a), std::ceil(a), std::nearbyint(a),
                         std::copysign(a, b), a < b ? a : b, a == b, a != b,
                         a <= b, a > b, a >= b, std::isnan(a), a * 2 + b,
                         std::isfinite(a) && a != 0, static_cast<float>(a));
      });
  CHECK(features == (sizeof(T) == 8 ? KILN_VULKAN_FLOAT_64 : 0));
}

TEST_CASE("SPIR-V moves lanes and constants", "[spirv]") {
  Kernel kernel(1, [](Emitter &e, Val in, Val out) {
    Val zero = e.zero(Prim::I32), x = e.load({in, zero}, Prim::I32, 3);
    Val constants = pack({zero + 10, zero + 20, zero + 30});
    e.prefetch(in, zero);
    e.store({out, zero}, shuffle(x, constants, {5, 0, 2, 3}));
    e.store({out, zero, 4}, pack({x[1], convert(any(x > 2), Prim::I32),
                                  convert(any(x > 3), Prim::I32)}));
    e.store({out, x + 6, 0, 0, x != 2}, x + constants);
    e.store({out, zero, 10}, convert(e.real(Prim::F64, 7), Prim::I32));
  });
  CHECK(kernel.run<int>(countUp<int>(3), 11) ==
        std::vector{30, 1, 3, 10, 2, 1, 0, 11, 0, 33, 7});
  CHECK(kernel.features() == 0);
}

TEMPLATE_TEST_CASE("SPIR-V accesses any lanes at any alignment", "[spirv]",
                   int8_t, int16_t, float, int64_t) {
  using T = TestType;
  int lanes = GENERATE(1, 7, 16), alignLanes = GENERATE(1, 2, 16);
  CAPTURE(lanes, alignLanes);
  constexpr int threads = 4, stride = 16;
  // Each thread's lanes pass through shared memory to the opposite thread.
  Kernel kernel(threads, [&](Emitter &e, Val in, Val out) {
    Val shared = e.allocateShared(primOf<T>(), int64_t{threads} * stride);
    auto at = [&](Val base, Val thread) {
      return Address{base, thread * stride - 3, 3,
                     alignLanes * int64_t{sizeof(T)}};
    };
    Val t = e.threadId();
    e.store(at(shared, t), e.load(at(in, t), primOf<T>(), lanes));
    e.barrier();
    e.store(at(out, t),
            e.load(at(shared, threads - 1 - t), primOf<T>(), lanes));
  });
  std::vector<T> input = countUp<T>(size_t{threads} * stride);
  std::vector<T> expected(input.size());
  for (int t = 0; t < threads; ++t)
    for (int i = 0; i < lanes; ++i)
      expected[t * stride + i] = input[(threads - 1 - t) * stride + i];
  CHECK(kernel.run<T>(input, input.size()) == expected);

  bool inWords = lanes * sizeof(T) % 4 == 0 && alignLanes * sizeof(T) >= 4;
  uint64_t narrow =
      sizeof(T) == 1 ? KILN_VULKAN_STORAGE_8 : KILN_VULKAN_STORAGE_16;
  CHECK(kernel.features() == (inWords ? 0 : narrow));
}

TEST_CASE("SPIR-V accesses are wide, and floats are not fused", "[spirv]") {
  std::string text = listingOf([](Emitter &e) {
    Val in = e.addBuffer(false), shared = e.allocateShared(Prim::F32, 64);
    Val x = e.load({in, e.groupId() * 8, 0, 32}, Prim::F32, 8);
    e.store({shared, e.threadId() * 8, 0, 32}, x * x + x);
  });
  CHECK(StringRef(text).count("[\"Aligned\", 16] : vector<4xf32>") == 2);
  CHECK(StringRef(text).count("no_contraction") == 16);
  CHECK_THAT(text, Catch::Contains("array<16 x vector<4xf32>>, Workgroup") &&
                       Catch::Contains("\"RoundingModeRTE\", 32") &&
                       Catch::Contains("\"SignedZeroInfNanPreserve\", 32"));
}

TEST_CASE("SPIR-V loops and branches nest and carry values", "[spirv]") {
  constexpr int threads = 8;
  Kernel kernel(threads, [](Emitter &e, Val, Val out) {
    Val t = e.threadId(), zero = e.zero(Prim::I32);
    auto sumBelow = [&](Val end, Val from) {
      return e.loop(0, end, 1, from, [](Val i, ArrayRef<Val> sum) {
        return Vals{sum[0] + i};
      })[0];
    };
    Vals last = e.loop(
        -2, t, 2, {pack({t, zero}), zero + 1, t < 3},
        [&](Val i, ArrayRef<Val> now) -> Vals {
          Val next = e.ifElse(
              now[2], [&] { return Vals{sumBelow(t, sumBelow(i, now[0]))}; },
              [&] {
                return e.ifElse(
                    i > 0, [&] { return Vals{now[1]}; },
                    [&] { return Vals{now[0] * 3}; });
              })[0];
          return {next, sumBelow(i, now[0][0]), ~now[2]};
        });
    e.store({out, t * 3}, pack({last[0][0], last[0][1], last[1]}));
  });
  std::vector<int> expected;
  auto sumBelow = [](int end) { return end > 0 ? end * (end - 1) / 2 : 0; };
  for (int t = 0; t < threads; ++t) {
    std::array now{t, 0, 1};
    bool flag = t < 3;
    for (int i = -2; i < t; i += 2, flag = !flag) {
      auto next = [&](int x) {
        if (flag)
          return x + sumBelow(i) + sumBelow(t);
        return i > 0 ? now[2] : x * 3;
      };
      now = {next(now[0]), next(now[1]), now[0] + sumBelow(i)};
    }
    llvm::append_range(expected, now);
  }
  CHECK(kernel.run<int>(countUp<int>(1), expected.size()) == expected);
}

TEST_CASE("SPIR-V workgroups sum by shuffles and barriers", "[spirv]") {
  constexpr int threads = 128, rows = 3, groups = 2;
  Kernel kernel(threads, [](Emitter &e, Val in, Val out) {
    Val shared = e.allocateShared(Prim::F64, threads);
    Val t = e.threadId(), size = e.subgroupSize(), zero = e.zero(Prim::I32);
    e.loop(0, zero + rows, 1, {}, [&](Val i, ArrayRef<Val>) {
      Val row = convert(e.groupId(), Prim::I32) * rows + i;
      Val sum = e.load({in, row * threads + t}, Prim::F64);
      for (int mask = 1; mask < threads; mask *= 2)
        sum = e.ifElse(
            mask < size, [&] { return Vals{sum + e.shuffleXor(sum, mask)}; },
            [&] { return Vals{sum}; })[0];
      e.store({shared, t}, sum);
      e.barrier();
      e.ifThen(t == 0, [&] {
        e.store({out, row},
                e.loop(0, zero + threads, size, e.zero(Prim::F64),
                       [&](Val j, ArrayRef<Val> total) {
                         return Vals{total[0] + e.load({shared, j}, Prim::F64)};
                       })[0]);
      });
      e.barrier();
      return Vals();
    });
  });
  auto input = countUp<double>(size_t{groups} * rows * threads);
  std::vector<double> expected(size_t{groups} * rows);
  for (auto [i, x] : llvm::enumerate(input))
    expected[i / threads] += x;
  CHECK(kernel.run<double>(input, expected.size(), groups) == expected);
  CHECK(kernel.features() ==
        (KILN_VULKAN_FLOAT_64 | KILN_VULKAN_SUBGROUP_SHUFFLE));
}

TEST_CASE("SPIR-V reads slots beyond the push constants", "[spirv]") {
  int slots = GENERATE(15, 16, 40);
  std::vector<uint64_t> integers = countUp<uint64_t>(slots - 2);
  Kernel kernel(1, [&](Emitter &e, Val, Val out) {
    for (int i = 0; i < slots - 2; ++i)
      e.store({out, e.groupId(), i}, e.addInteger());
  });
  CHECK(kernel.run<uint64_t>(integers, integers.size(), 1, integers) ==
        integers);
}

TEST_CASE("SPIR-V numbers more workgroups than one dispatch has", "[spirv]") {
  Kernel kernel(1, [](Emitter &e, Val, Val out) {
    e.store({out, e.groupId()}, e.groupId() + 1);
  });
  std::vector<int64_t> expected = countUp<int64_t>(70000);
  CHECK((kernel.run<int64_t>(countUp<int>(1), expected.size(),
                             expected.size()) == expected));
}

TEST_CASE("SPIR-V is the same from every thread", "[spirv]") {
  auto large = [] {
    return compile(64, [](Emitter &e) {
      Val buffer = e.addBuffer(true), t = e.threadId();
      Val x = e.load({buffer, t}, Prim::F32);
      for (int i = 0; i < 2500; ++i)
        x = fma(x, x, i) + e.load({buffer, t, i, 0, t < i}, Prim::F32);
      e.store({buffer, t}, x);
    });
  };
  std::array<std::future<SPIRVKernel>, 4> others;
  for (auto &other : others)
    other = std::async(std::launch::async, large);
  SPIRVKernel first = large();
  for (auto &other : others)
    CHECK((other.get().words == first.words));
}
