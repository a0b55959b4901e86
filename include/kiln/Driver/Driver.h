// The commands of `kiln`, which docs/command-line.md describes.
#ifndef KILN_DRIVER_DRIVER_H
#define KILN_DRIVER_DRIVER_H

#include <cstdint>
#include <string>
#include <vector>

namespace kiln {

/// The command line. An empty string stands for an option that was not given.
struct Options {
  enum Command : uint8_t {
    Compile,
    Link,
    Run,
    Verify,
    Bench,
    Tune,
    Explain,
    Targets,
    Ops
  };
  Command command = Compile;
  /// A program, or a compiled folder.
  std::string path;
  /// Of a program on the standard input, whose path is "-".
  std::string format = "kiln";

  std::vector<std::string> targets, dims, params, aliases, samples;
  std::string cpu, name, weights, floats, fpContract = "on";
  int threads = 0;

  std::string outputFolder, outputFile, depfile, emit, maxError;
  bool embedWeights = false, shared = false, cubin = false, quiet = false;

  std::string tuning;
  int candidates = 6;

  std::vector<std::string> inputs, expected;
  std::string variant;
  uint64_t seed = 1;
  double seconds = 1;
  bool json = false;
  std::string expectedError, junit, html;
};

enum ExitStatus : uint8_t { Done = 0, Failed = 1, BadUsage = 2 };

/// Reports whatever goes wrong on standard error.
ExitStatus runCommand(const Options &options);

} // namespace kiln

#endif // KILN_DRIVER_DRIVER_H
