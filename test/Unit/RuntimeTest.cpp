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

uint64_t addressOf(const void *Pointer) {
  return reinterpret_cast<uintptr_t>(Pointer);
}

uint64_t *valuesAt(uint64_t Address) {
  return reinterpret_cast<uint64_t *>(Address);
}

/// Slots: size, source, destination, addend. Reversing makes each step read
/// what other threads wrote in the step before.
void reverseAndAdd(const uint64_t *Slots, uint64_t Group, void *) {
  valuesAt(Slots[2])[Group] =
      valuesAt(Slots[1])[Slots[0] - 1 - Group] + *valuesAt(Slots[3]);
}

/// Slots: a counter for each workgroup, which goes up by one if the scratch is
/// aligned and no other thread touches it.
void countVisit(const uint64_t *Slots, uint64_t Group, void *Scratch) {
  auto *Words = static_cast<volatile uint64_t *>(Scratch);
  bool Intact = addressOf(Scratch) % 64 == 0;
  for (uint64_t I = 0; I < ScratchBytes / 8; ++I)
    Words[I] = Group;
  for (uint64_t I = 0; I < ScratchBytes / 8; ++I)
    Intact &= Words[I] == Group;
  std::atomic_ref(valuesAt(Slots[0])[Group]) += Intact;
}

/// Slots: a count of finished workgroups, their total, and a result. The first
/// workgroup waits for all the rest, and reports whether they finished.
void awaitOthers(const uint64_t *Slots, uint64_t Group, void *) {
  std::atomic_ref Finished(*valuesAt(Slots[0]));
  if (Group == 0) {
    auto Deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
    while (Finished < Slots[1] - 1 &&
           std::chrono::steady_clock::now() < Deadline)
      std::this_thread::yield();
    *valuesAt(Slots[2]) = Finished == Slots[1] - 1;
  }
  ++Finished;
}

kiln_kernel cpuKernel(const char *Name, kiln_cpu_kernel *Code, uint64_t Slots,
                      uint64_t Scratch = 0) {
  kiln_kernel Kernel{};
  Kernel.name = Name;
  Kernel.code = reinterpret_cast<const void *>(Code);
  Kernel.slots = Slots;
  Kernel.shared_bytes = Scratch;
  Kernel.threads = Kernel.cluster = 1;
  return Kernel;
}

enum { ReverseAndAdd, CountVisit, AwaitOthers };
const std::array Kernels = {cpuKernel("reverse", reverseAndAdd, 4),
                            cpuKernel("count", countVisit, 1, ScratchBytes),
                            cpuKernel("await", awaitOthers, 3)};

const std::array<kiln_argument, 3> Arguments = {
    {{"N", 0, 0, MaxSize}, {"x", 8, 0, 8 * MaxSize}, {"y", 8, 8, 8 * MaxSize}}};

alignas(256) const std::array<uint64_t, 2> Weights = {10, 200};

/// y = x + both weights, by way of the workspace.
kiln_status addWeights(const uint64_t *Args, uint64_t Workspace,
                       uint64_t Addends, kiln_launch_fn *Launch, void *User) {
  const uint64_t First[] = {Args[0], Args[1], Workspace, Addends};
  const uint64_t Second[] = {Args[0], Workspace, Args[2], Addends + 8};
  if (kiln_status Status = Launch(User, ReverseAndAdd, Args[0], First))
    return Status;
  return Launch(User, ReverseAndAdd, Args[0], Second);
}

kiln_module cpuModule() {
  kiln_module Module{};
  Module.abi_version = KILN_ABI_VERSION;
  Module.name = "adder";
  Module.backend = &kiln_backend_cpu;
  Module.program = addWeights;
  Module.kernels = Kernels.data();
  Module.kernel_count = Kernels.size();
  Module.arguments = Arguments.data();
  Module.argument_count = Arguments.size();
  Module.workspace_bytes = 8 * MaxSize;
  Module.weights_bytes = sizeof Weights;
  Module.embedded_weights = Weights.data();
  return Module;
}

kiln_options withThreads(int Threads) { return {nullptr, Threads, 0, nullptr}; }

Context create(const kiln_module &Module, kiln_options Options = {}) {
  kiln_context *Created = nullptr;
  kiln_status Status = kiln_create(&Module, &Options, &Created);
  INFO(kiln_last_error());
  REQUIRE(Status == KILN_OK);
  return {Created, kiln_destroy};
}

kiln_status failToCreate(const kiln_module &Module, kiln_options Options = {}) {
  kiln_context *Created = nullptr;
  kiln_status Status = kiln_create(&Module, &Options, &Created);
  CHECK(Created == nullptr);
  return Status;
}

void checkError(kiln_status Actual, kiln_status Expected,
                const std::string &Text) {
  CHECK_THAT(kiln_last_error(), Catch::Contains(Text));
  CHECK(Actual == Expected);
}

/// Free of assertions, so that any thread may call it.
bool addsCorrectly(kiln_context *Adder, uint64_t Size, uint64_t Start = 0) {
  Values X(Size), Y(Size + 1), Expected(Size + 1);
  std::iota(X.begin(), X.end(), Start);
  std::iota(Expected.begin(), Expected.end() - 1,
            Start + Weights[0] + Weights[1]);
  const uint64_t Args[] = {Size, addressOf(X.data()), addressOf(Y.data())};
  return kiln_run(Adder, Args) == KILN_OK && Y == Expected;
}

/// A module whose weights are in a temporary file.
struct WeightsFile {
  WeightsFile() {
    Module.embedded_weights = nullptr;
    Module.weights_offset = 256;
    Module.weights_prefix = Prefix.data();
    Module.weights_prefix_bytes = Prefix.size();
    Options.weights_path = Path.c_str();
    Contents.resize(256);
    Contents.append(reinterpret_cast<const char *>(Weights.data()),
                    sizeof Weights);
  }
  ~WeightsFile() { std::filesystem::remove(Path); }

  void write() const { std::ofstream(Path, std::ios::binary) << Contents; }

  const std::string Prefix = "fingerprint";
  const std::filesystem::path Path =
      std::filesystem::temp_directory_path() /
      ("kiln-weights-" + std::to_string(getpid()));
  std::string Contents = Prefix;
  kiln_module Module = cpuModule();
  kiln_options Options{};
};

} // namespace

TEST_CASE("Steps see each other's results on any number of threads",
          "[runtime]") {
  kiln_module Module = cpuModule();
  Context Adder = create(Module, withThreads(GENERATE(0, 1, 2, 5)));
  CHECK(std::strlen(kiln_device_name(Adder.get())) > 0);
  // Sizes that need threads alternate with sizes that do not.
  for (uint64_t Round = 0; Round < 4; ++Round)
    for (uint64_t Size : Values{0, 1, 2, 3, MaxSize, 1, 97, 64}) {
      CAPTURE(Round, Size);
      REQUIRE(addsCorrectly(Adder.get(), Size, Round * 1000));
    }
  CHECK(kiln_synchronize(Adder.get()) == KILN_OK);
}

TEST_CASE("Each workgroup runs once, with scratch of its own", "[runtime]") {
  kiln_module Module = cpuModule();
  Context Counter = create(Module, withThreads(GENERATE(1, 3)));
  Values Visits(GENERATE(1, 2, 7, 1000));
  const uint64_t Slot = addressOf(Visits.data());
  const std::vector Steps(20, kiln_step{CountVisit, Visits.size(), &Slot});
  std::vector<double> Times(5, -1);
  REQUIRE(kiln_time_steps(Counter.get(), Steps.data(), Steps.size(),
                          Times.size(), Times.data()) == KILN_OK);
  CHECK(Visits == Values(Visits.size(), Steps.size() * Times.size()));
  CHECK(std::ranges::min(Times) > 0);
}

TEST_CASE("Other threads take over a busy thread's workgroups", "[runtime]") {
  kiln_module Module = cpuModule();
  Context Waiter = create(Module, withThreads(2));
  uint64_t Finished = 0, Helped = 0;
  const uint64_t Slots[] = {addressOf(&Finished), 8, addressOf(&Helped)};
  const kiln_step Step{AwaitOthers, 8, Slots};
  double Time = 0;
  REQUIRE(kiln_time_steps(Waiter.get(), &Step, 1, 1, &Time) == KILN_OK);
  CHECK(Helped == 1);
}

TEST_CASE("Contexts run at the same time", "[runtime]") {
  kiln_module Module = cpuModule();
  std::atomic<int> Wrong = 0;
  auto Use = [&](Context Adder) {
    for (uint64_t Round = 0; Round < 20; ++Round)
      Wrong += !addsCorrectly(Adder.get(), MaxSize, Round);
  };
  {
    std::jthread First(Use, create(Module, withThreads(2)));
    std::jthread Second(Use, create(Module, withThreads(2)));
  }
  CHECK(Wrong == 0);
}

TEST_CASE("Bad arguments are named, and the context survives", "[runtime]") {
  kiln_module Module = cpuModule();
  Context Adder = create(Module);
  Values Tensor(4);
  const uint64_t Good = addressOf(Tensor.data());
  auto Run = [&](Values Args) { return kiln_run(Adder.get(), Args.data()); };

  checkError(Run({MaxSize + 1, Good, Good}), KILN_SIZE_OUT_OF_BOUNDS,
             "adder: dimension 'N' is 5001, outside its bounds 0..5000");
  checkError(Run({uint64_t(-3), Good, Good}), KILN_SIZE_OUT_OF_BOUNDS, "is -3");
  checkError(Run({1, Good, 0}), KILN_INVALID_ARGUMENT, "tensor 'y' is null");
  checkError(Run({1, Good + 4, Good}), KILN_INVALID_ARGUMENT,
             "not aligned to 8 bytes");
  checkError(kiln_run(Adder.get(), nullptr), KILN_INVALID_ARGUMENT,
             "'arguments' is null");
  checkError(kiln_run(nullptr, &Good), KILN_INVALID_ARGUMENT,
             "'context' is null");
  const kiln_step Unknown{Kernels.size(), 1, &Good};
  double Time = 0;
  checkError(kiln_time_steps(Adder.get(), &Unknown, 1, 1, &Time),
             KILN_INVALID_ARGUMENT, "names kernel 3");

  CHECK(Run({0, 0, Good}) == KILN_OK);
  CHECK(addsCorrectly(Adder.get(), 10));
}

TEST_CASE("Each thread has its own last error", "[runtime]") {
  REQUIRE(kiln_synchronize(nullptr) == KILN_INVALID_ARGUMENT);
  std::string Elsewhere = "unset";
  std::thread([&] { Elsewhere = kiln_last_error(); }).join();
  CHECK(Elsewhere.empty());
}

TEST_CASE("Creation refuses bad modules and options", "[runtime]") {
  kiln_module Module = cpuModule();
  kiln_context *Created = nullptr;
  checkError(kiln_create(nullptr, nullptr, &Created), KILN_INVALID_ARGUMENT,
             "'module' is null");
  checkError(kiln_create(&Module, nullptr, nullptr), KILN_INVALID_ARGUMENT,
             "'context' is null");
  checkError(failToCreate(Module, withThreads(-1)), KILN_INVALID_ARGUMENT,
             "'threads' option is -1");
  Module.workspace_bytes = UINT64_MAX;
  checkError(failToCreate(Module), KILN_OUT_OF_MEMORY, "cannot allocate");
  Module.abi_version = 99;
  checkError(failToCreate(Module), KILN_INVALID_ARGUMENT, "ABI version 99");
  kiln_destroy(nullptr);
}

#ifdef __x86_64__
TEST_CASE("A processor is refused exactly when it lacks the instructions",
          "[runtime]") {
  kiln_module Module = cpuModule();
  Module.features = KILN_CPU_X86_64_V4;
  if (__builtin_cpu_supports("avx512vl"))
    create(Module);
  else
    checkError(failToCreate(Module), KILN_UNSUPPORTED_DEVICE, "x86-64-v4");
}
#endif

TEST_CASE("Tracing lists the steps without running them", "[runtime]") {
  kiln_module Module = cpuModule();
  Context Adder = create(Module);
  Values X(3), Y(3), Destinations;
  const uint64_t Args[] = {3, addressOf(X.data()), addressOf(Y.data())};
  auto Note = [](void *User, uint64_t, uint64_t, const uint64_t *Slots) {
    static_cast<Values *>(User)->push_back(Slots[2]);
    return KILN_OK;
  };
  REQUIRE(kiln_trace(Adder.get(), Args, Note, &Destinations) == KILN_OK);
  REQUIRE(Destinations.size() == 2);
  CHECK(Destinations[0] % 256 == 0);
  CHECK(Destinations[1] == Args[2]);
  CHECK(Y == Values(3));
}

TEST_CASE("Buffers are aligned, and copies stay inside them", "[runtime]") {
  kiln_module Module = cpuModule();
  Context Owner = create(Module);
  const size_t Bytes = GENERATE(4, 1000, 3 << 20);
  void *Buffer = nullptr, *Empty = nullptr;
  REQUIRE(kiln_alloc(Owner.get(), Bytes, &Buffer) == KILN_OK);
  CHECK(addressOf(Buffer) % 256 == 0);
  // This one is left for kiln_destroy to free.
  REQUIRE(kiln_alloc(Owner.get(), 0, &Empty) == KILN_OK);
  CHECK(Empty != nullptr);

  char *Tail = static_cast<char *>(Buffer) + Bytes - 3;
  std::string Back = "...";
  CHECK(kiln_upload(Owner.get(), Tail, "abc", 3) == KILN_OK);
  CHECK(kiln_download(Owner.get(), Back.data(), Tail, 3) == KILN_OK);
  CHECK(Back == "abc");
  checkError(kiln_upload(Owner.get(), Tail, "abcd", 4), KILN_INVALID_ARGUMENT,
             "runs past the end");
  checkError(kiln_download(Owner.get(), nullptr, Tail, 1),
             KILN_INVALID_ARGUMENT, "'host' is null");
  kiln_free(Owner.get(), Buffer);
  kiln_free(Owner.get(), nullptr);
}

TEST_CASE_METHOD(WeightsFile, "Only a module's own weights file loads",
                 "[runtime]") {
  SECTION("its own") {
    write();
    CHECK(addsCorrectly(create(Module, Options).get(), 10));
  }
  SECTION("none at the default path") {
    checkError(failToCreate(Module), KILN_BAD_WEIGHTS,
               "'adder.weights.safetensors': No such file");
  }
  SECTION("a truncated one") {
    Contents.pop_back();
    write();
    checkError(failToCreate(Module, Options), KILN_BAD_WEIGHTS,
               "has 271 bytes, but adder needs 272");
  }
  SECTION("another program's") {
    Contents[Prefix.size() - 1] ^= 1;
    write();
    checkError(failToCreate(Module, Options), KILN_BAD_WEIGHTS,
               "fingerprint differs");
  }
  SECTION("a folder") {
    std::filesystem::create_directory(Path);
    checkError(failToCreate(Module, Options), KILN_BAD_WEIGHTS,
               "not a regular file");
  }
}

TEST_CASE("CUDA says why it cannot run a module", "[runtime]") {
  kiln_module Module = cpuModule();
  Module.backend = &kiln_backend_cuda;
  Module.cuda_arch = 9990;
  int Arch = 0;
  if (kiln_cuda_arch(0, &Arch) == KILN_NO_DRIVER)
    checkError(failToCreate(Module), KILN_NO_DRIVER, "CUDA driver");
  else
    checkError(failToCreate(Module), KILN_UNSUPPORTED_DEVICE,
               "is sm_" + std::to_string(Arch));
}
