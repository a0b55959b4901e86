// Drives the runtime with modules written by hand, so that its faults show up
// apart from the compiler's.

#include "kiln_abi.h"

#include <catch2/catch.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include <unistd.h>

namespace {

using Context = std::unique_ptr<kiln_context, decltype(&kiln_destroy)>;
using Values = std::vector<uint64_t>;

constexpr uint64_t MaxSize = 5000;
constexpr uint64_t ScratchBytes = 200;

uint64_t addressOf(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

uint64_t *valuesAt(uint64_t address) {
  return reinterpret_cast<uint64_t *>(address);
}

/// Slots: size, source, destination, addend. Reversing makes each step read
/// what other threads wrote in the step before.
void reverseAndAdd(const uint64_t *slots, uint64_t group, void *) {
  valuesAt(slots[2])[group] =
      valuesAt(slots[1])[slots[0] - 1 - group] + *valuesAt(slots[3]);
}

/// Slots: a counter for each workgroup, which goes up by one if the scratch is
/// aligned and no other thread touches it.
void countVisit(const uint64_t *slots, uint64_t group, void *scratch) {
  auto *words = static_cast<volatile uint64_t *>(scratch);
  bool intact = addressOf(scratch) % 64 == 0;
  for (uint64_t i = 0; i < ScratchBytes / 8; ++i)
    words[i] = group;
  for (uint64_t i = 0; i < ScratchBytes / 8; ++i)
    intact &= words[i] == group;
  std::atomic_ref(valuesAt(slots[0])[group]) += intact;
}

/// Slots: a count of finished workgroups, their total, and a result. The first
/// workgroup waits for all the rest, and reports whether they finished.
void awaitOthers(const uint64_t *slots, uint64_t group, void *) {
  std::atomic_ref finished(*valuesAt(slots[0]));
  if (group == 0) {
    auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (finished < slots[1] - 1 &&
           std::chrono::steady_clock::now() < deadline)
      std::this_thread::yield();
    *valuesAt(slots[2]) = finished == slots[1] - 1;
  }
  ++finished;
}

kiln_kernel cpuKernel(const char *name, kiln_cpu_kernel *code, uint64_t slots,
                      uint64_t scratch = 0) {
  kiln_kernel kernel{};
  kernel.name = name;
  kernel.code = reinterpret_cast<const void *>(code);
  kernel.slots = slots;
  kernel.shared_bytes = scratch;
  kernel.threads = kernel.cluster = 1;
  return kernel;
}

enum { ReverseAndAdd, CountVisit, AwaitOthers };
const std::array Kernels = {cpuKernel("reverse", reverseAndAdd, 4),
                            cpuKernel("count", countVisit, 1, ScratchBytes),
                            cpuKernel("await", awaitOthers, 3)};

const std::array<kiln_argument, 3> Arguments = {{{"N", 0, 0, MaxSize},
                                                 {.name = "x",
                                                  .alignment = 8,
                                                  .max = 8 * MaxSize,
                                                  .element_bytes = 8,
                                                  .rank = 1},
                                                 {"y", 8, 8, 8 * MaxSize}}};

alignas(256) const std::array<uint64_t, 2> Weights = {10, 200};

/// y = x + both weights, by way of the workspace.
kiln_status addWeights(const uint64_t *args, uint64_t workspace,
                       uint64_t addends, kiln_launch_fn *launch, void *user) {
  const uint64_t first[] = {args[0], args[1], workspace, addends};
  const uint64_t second[] = {args[0], workspace, args[2], addends + 8};
  if (kiln_status status = launch(user, ReverseAndAdd, args[0], first))
    return status;
  return launch(user, ReverseAndAdd, args[0], second);
}

kiln_module cpuModule() {
  kiln_module module{};
  module.abi_version = KILN_ABI_VERSION;
  module.name = "adder";
  module.backend = &kiln_backend_cpu;
  module.program = addWeights;
  module.shapes = [](const uint64_t *args, int64_t *extents) {
    extents[0] = static_cast<int64_t>(args[0]);
  };
  module.kernels = Kernels.data();
  module.kernel_count = Kernels.size();
  module.arguments = Arguments.data();
  module.argument_count = Arguments.size();
  module.workspace_bytes = 8 * MaxSize;
  module.weights_bytes = sizeof Weights;
  module.embedded_weights = Weights.data();
  return module;
}

kiln_options withThreads(int threads) { return {nullptr, threads, 0, nullptr}; }

Context create(const kiln_module &module, kiln_options options = {}) {
  kiln_context *created = nullptr;
  kiln_status status = kiln_create(&module, &options, &created);
  INFO(kiln_last_error());
  REQUIRE(status == KILN_OK);
  return {created, kiln_destroy};
}

kiln_status failToCreate(const kiln_module &module, kiln_options options = {}) {
  kiln_context *created = nullptr;
  kiln_status status = kiln_create(&module, &options, &created);
  CHECK(created == nullptr);
  return status;
}

void checkError(kiln_status actual, kiln_status expected,
                const std::string &text) {
  CHECK_THAT(kiln_last_error(), Catch::Contains(text));
  CHECK(actual == expected);
}

/// Free of assertions, so that any thread may call it.
bool addsCorrectly(kiln_context *adder, uint64_t size, uint64_t start = 0) {
  Values x(size), y(size + 1), expected(size + 1);
  std::iota(x.begin(), x.end(), start);
  std::iota(expected.begin(), expected.end() - 1,
            start + Weights[0] + Weights[1]);
  const uint64_t args[] = {size, addressOf(x.data()), addressOf(y.data())};
  return kiln_run(adder, args) == KILN_OK && y == expected;
}

/// A module whose weights are in a temporary file.
struct WeightsFile {
  WeightsFile() {
    module.embedded_weights = nullptr;
    module.weights_offset = 256;
    module.weights_file_bytes = 256 + module.weights_bytes;
    module.weights_prefix = prefix.data();
    module.weights_prefix_bytes = prefix.size();
    options.weights_path = path.c_str();
    contents.resize(256);
    contents.append(reinterpret_cast<const char *>(Weights.data()),
                    sizeof Weights);
  }
  ~WeightsFile() { std::filesystem::remove(path); }

  void write() const { std::ofstream(path, std::ios::binary) << contents; }

  const std::string prefix = "fingerprint";
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() /
      ("kiln-weights-" + std::to_string(getpid()));
  std::string contents = prefix;
  kiln_module module = cpuModule();
  kiln_options options{};
};

} // namespace

TEST_CASE("Steps see each other's results on any number of threads",
          "[runtime]") {
  kiln_module module = cpuModule();
  Context adder = create(module, withThreads(GENERATE(0, 1, 2, 5)));
  CHECK(std::strlen(kiln_device_name(adder.get())) > 0);
  // Sizes that need threads alternate with sizes that do not.
  for (uint64_t round = 0; round < 4; ++round)
    for (uint64_t size : Values{0, 1, 2, 3, MaxSize, 1, 97, 64}) {
      CAPTURE(round, size);
      REQUIRE(addsCorrectly(adder.get(), size, round * 1000));
    }
  CHECK(kiln_synchronize(adder.get()) == KILN_OK);
}

TEST_CASE("Each workgroup runs once, with scratch of its own", "[runtime]") {
  kiln_module module = cpuModule();
  Context counter = create(module, withThreads(GENERATE(1, 3)));
  Values visits(GENERATE(1, 2, 7, 1000));
  const uint64_t slot = addressOf(visits.data());
  const std::vector steps(20, kiln_step{CountVisit, visits.size(), &slot});
  std::vector<double> times(5, -1);
  REQUIRE(kiln_time_steps(counter.get(), steps.data(), steps.size(),
                          times.size(), times.data()) == KILN_OK);
  CHECK(visits == Values(visits.size(), steps.size() * times.size()));
  CHECK(std::ranges::min(times) > 0);
}

TEST_CASE("Other threads take over a busy thread's workgroups", "[runtime]") {
  kiln_module module = cpuModule();
  Context waiter = create(module, withThreads(2));
  uint64_t finished = 0, helped = 0;
  const uint64_t slots[] = {addressOf(&finished), 8, addressOf(&helped)};
  const kiln_step step{AwaitOthers, 8, slots};
  double time = 0;
  REQUIRE(kiln_time_steps(waiter.get(), &step, 1, 1, &time) == KILN_OK);
  CHECK(helped == 1);
}

TEST_CASE("Contexts run at the same time", "[runtime]") {
  kiln_module module = cpuModule();
  std::atomic<int> wrong = 0;
  auto use = [&](Context adder) {
    for (uint64_t round = 0; round < 20; ++round)
      wrong += !addsCorrectly(adder.get(), MaxSize, round);
  };
  {
    std::jthread first(use, create(module, withThreads(2)));
    std::jthread second(use, create(module, withThreads(2)));
  }
  CHECK(wrong == 0);
}

TEST_CASE("Bad arguments are named, and the context survives", "[runtime]") {
  kiln_module module = cpuModule();
  Context adder = create(module);
  Values tensor(4);
  const uint64_t good = addressOf(tensor.data());
  auto run = [&](Values args) { return kiln_run(adder.get(), args.data()); };

  checkError(run({MaxSize + 1, good, good}), KILN_SIZE_OUT_OF_BOUNDS,
             "adder: dimension 'N' is 5001, outside its bounds 0..5000");
  checkError(run({uint64_t(-3), good, good}), KILN_SIZE_OUT_OF_BOUNDS, "is -3");
  checkError(run({1, good, 0}), KILN_INVALID_ARGUMENT, "tensor 'y' is null");
  checkError(run({1, 0, good}), KILN_INVALID_ARGUMENT, "tensor 'x' is null");
  checkError(run({1, good + 4, good}), KILN_INVALID_ARGUMENT,
             "not aligned to 8 bytes");
  checkError(kiln_run(adder.get(), nullptr), KILN_INVALID_ARGUMENT,
             "'arguments' is null");
  checkError(kiln_run(nullptr, &good), KILN_INVALID_ARGUMENT,
             "'context' is null");
  const kiln_step unknown{Kernels.size(), 1, &good};
  double time = 0;
  checkError(kiln_time_steps(adder.get(), &unknown, 1, 1, &time),
             KILN_INVALID_ARGUMENT, "names kernel 3");

  CHECK(run({0, 0, good}) == KILN_OK);
  CHECK(addsCorrectly(adder.get(), 10));
}

TEST_CASE("Each thread has its own last error", "[runtime]") {
  REQUIRE(kiln_synchronize(nullptr) == KILN_INVALID_ARGUMENT);
  std::string elsewhere = "unset";
  std::thread([&] { elsewhere = kiln_last_error(); }).join();
  CHECK(elsewhere.empty());
}

TEST_CASE("Creation refuses bad modules and options", "[runtime]") {
  kiln_module module = cpuModule();
  kiln_context *created = nullptr;
  checkError(kiln_create(nullptr, nullptr, &created), KILN_INVALID_ARGUMENT,
             "'module' is null");
  checkError(kiln_create(&module, nullptr, nullptr), KILN_INVALID_ARGUMENT,
             "'context' is null");
  checkError(failToCreate(module, withThreads(-1)), KILN_INVALID_ARGUMENT,
             "'threads' option is -1");
  module.workspace_bytes = UINT64_MAX;
  checkError(failToCreate(module), KILN_OUT_OF_MEMORY, "cannot allocate");
  module.abi_version = 99;
  checkError(failToCreate(module), KILN_INVALID_ARGUMENT, "ABI version 99");
  kiln_destroy(nullptr);
}

#ifdef __x86_64__
TEST_CASE("A processor is refused exactly when it lacks the instructions",
          "[runtime]") {
  kiln_module module = cpuModule();
  module.features = KILN_CPU_X86_64_V4;
  if (__builtin_cpu_supports("avx512vl"))
    create(module);
  else
    checkError(failToCreate(module), KILN_UNSUPPORTED_DEVICE, "x86-64-v4");
}
#endif

TEST_CASE("Tracing lists the steps without running them", "[runtime]") {
  kiln_module module = cpuModule();
  Context adder = create(module);
  Values x(3), y(3), destinations;
  const uint64_t args[] = {3, addressOf(x.data()), addressOf(y.data())};
  auto note = [](void *user, uint64_t, uint64_t, const uint64_t *slots) {
    static_cast<Values *>(user)->push_back(slots[2]);
    return KILN_OK;
  };
  REQUIRE(kiln_trace(adder.get(), args, note, &destinations) == KILN_OK);
  REQUIRE(destinations.size() == 2);
  CHECK(destinations[0] % 256 == 0);
  CHECK(destinations[1] == args[2]);
  CHECK(y == Values(3));
}

TEST_CASE("Buffers are aligned, and copies stay inside them", "[runtime]") {
  kiln_module module = cpuModule();
  Context owner = create(module);
  const size_t bytes = GENERATE(4, 1000, 3 << 20);
  void *buffer = nullptr, *empty = nullptr;
  REQUIRE(kiln_alloc(owner.get(), bytes, &buffer) == KILN_OK);
  CHECK(addressOf(buffer) % 256 == 0);
  // This one is left for kiln_destroy to free.
  REQUIRE(kiln_alloc(owner.get(), 0, &empty) == KILN_OK);
  CHECK(empty != nullptr);

  char *tail = static_cast<char *>(buffer) + bytes - 3;
  std::string back = "...";
  CHECK(kiln_upload(owner.get(), tail, "abc", 3) == KILN_OK);
  CHECK(kiln_download(owner.get(), back.data(), tail, 3) == KILN_OK);
  CHECK(back == "abc");
  checkError(kiln_upload(owner.get(), tail, "abcd", 4), KILN_INVALID_ARGUMENT,
             "runs past the end");
  checkError(kiln_download(owner.get(), nullptr, tail, 1),
             KILN_INVALID_ARGUMENT, "'host' is null");
  kiln_free(owner.get(), buffer);
  kiln_free(owner.get(), nullptr);
}

TEST_CASE_METHOD(WeightsFile, "Only a module's own weights file loads",
                 "[runtime]") {
  SECTION("its own") {
    write();
    CHECK(addsCorrectly(create(module, options).get(), 10));
  }
  SECTION("none at the default path") {
    checkError(failToCreate(module), KILN_BAD_WEIGHTS,
               "'adder.weights.safetensors': No such file");
  }
  SECTION("a truncated one") {
    contents.pop_back();
    write();
    checkError(failToCreate(module, options), KILN_BAD_WEIGHTS,
               "has 271 bytes, but adder needs 272");
  }
  SECTION("another program's") {
    contents[prefix.size() - 1] ^= 1;
    write();
    checkError(failToCreate(module, options), KILN_BAD_WEIGHTS,
               "fingerprint differs");
  }
  SECTION("a folder") {
    std::filesystem::create_directory(path);
    checkError(failToCreate(module, options), KILN_BAD_WEIGHTS,
               "not a regular file");
  }
}

TEST_CASE("CUDA says why it cannot run a module", "[runtime]") {
  kiln_module module = cpuModule();
  module.backend = &kiln_backend_cuda;
  module.cuda_arch = 9990;
  int arch = 0;
  if (kiln_cuda_arch(0, &arch) == KILN_NO_DRIVER)
    checkError(failToCreate(module), KILN_NO_DRIVER, "CUDA driver");
  else
    checkError(failToCreate(module), KILN_UNSUPPORTED_DEVICE,
               "is sm_" + std::to_string(arch));
}
