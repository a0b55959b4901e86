// The command line of `kiln`.
#include "kiln/Driver/Driver.h"

#include <CLI/CLI.hpp>

using kiln::Options;

/// An option that may be repeated, and takes one value each time.
static CLI::Option *addList(CLI::App &command, const std::string &name,
                            std::vector<std::string> &values,
                            const std::string &form, const std::string &help) {
  return command.add_option(name, values, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

static CLI::Option *addText(CLI::App &command, const std::string &name,
                            std::string &value, const std::string &form,
                            const std::string &help) {
  return command.add_option(name, value, help)->type_name(form);
}

static void addProgramOptions(CLI::App &command, Options &options,
                              const std::string &programHelp) {
  addText(command, "PROGRAM", options.path, "", programHelp)->required();
  addList(command, "--target", options.targets, "T",
          "cpu (the default), cpu:x86-64-v3, cpu:x86-64-v4, cpu:aarch64, "
          "cpu:TRIPLE, cuda, cuda:sm_80 or vulkan")
      ->delimiter(',');
  addText(command, "--cpu", options.cpu, "NAME",
          "The processor, by LLVM's name");
  addText(command, "--name", options.name, "N",
          "Prefixes files and symbols; by default the program file's stem");
  addList(command, "--dim", options.dims, "B=8|B=1..64",
          "Fixes a dimension, or changes its bounds");
  addList(command, "--param", options.params, "NAME=VALUE",
          "Sets a `param` of the program");
  addText(command, "--weights", options.weights, "FILE",
          "The .safetensors file to read, in place of those the program names");
  addText(command, "--tuning", options.tuning, "FILE",
          "Schedules from `kiln tune`");
  addText(command, "--float", options.floats, "",
          "Converts an f32 program, keeping its norms and sums in f32")
      ->check(CLI::IsMember({"f16", "bf16"}));
  addText(command, "--fp-contract", options.fpContract, "",
          "Whether a*b + c may become fma")
      ->check(CLI::IsMember({"on", "off"}));
  command
      .add_option("--threads", options.threads,
                  "How many CPU threads; by default one for each core")
      ->check(CLI::Range(1, 1024));
}

static void addRunOptions(CLI::App &command, Options &options) {
  addProgramOptions(command, options, "A program, or a compiled folder");
  addList(command, "--input", options.inputs, "NAME=FILE|FILE",
          "An input from a .npy file, or several from a .safetensors file");
  command.add_option("--seed", options.seed,
                     "Seeds the inputs that are not given");
}

static void addCommands(CLI::App &app, Options &options) {
  auto add = [&](const char *name, Options::Command command,
                 const char *help) -> CLI::App & {
    return *app.add_subcommand(name, help)->callback([&options, command] {
      options.command = command;
    });
  };
  const char *programHelp = "A .kiln, .json, .mlir or .onnx file";
  const char *outputsHelp = "Writes each output to DIR/NAME.npy";
  const char *tripleForm = "ulp=N,abs=X,rel=X";
  const char *jsonHelp = "Prints the report as JSON";

  CLI::App &compile =
      add("compile", Options::Compile,
          "Writes an object, a header and a manifest for each target");
  addProgramOptions(compile, options, programHelp);
  addText(compile, "-o,--output-dir", options.outputFolder, "DIR",
          "Writes DIR/cpu, DIR/cuda or DIR/vulkan");
  compile.add_flag("--embed-weights", options.embedWeights,
                   "Puts the weights in the object");
  addText(compile, "--depfile", options.depfile, "FILE",
          "Lists the files read, for Make or Ninja");
  addText(compile, "--emit", options.emit, "",
          "Prints a stage, and writes no file")
      ->check(CLI::IsMember({"dialect", "kiln", "json", "fused", "machine",
                             "llvm", "asm", "ptx", "spirv"}));

  CLI::App &run = add("run", Options::Run, "Runs a program once");
  addRunOptions(run, options);
  addText(run, "-o,--output-dir", options.outputFolder, "DIR", outputsHelp);

  CLI::App &verify =
      add("verify", Options::Verify,
          "Checks each kernel, and the whole program, against the reference");
  addRunOptions(verify, options);
  addList(verify, "--expect", options.expected, "NAME=FILE|FILE",
          "An output to compare with, from another framework");
  addText(verify, "--expect-within", options.expectedError, tripleForm,
          "How near to --expect an output must be");
  verify.add_flag("--json", options.json, jsonHelp);
  addText(verify, "--junit", options.junit, "FILE",
          "Also writes the report as JUnit XML");

  CLI::App &bench =
      add("bench", Options::Bench, "Times a program and each of its kernels");
  addRunOptions(bench, options);
  addText(bench, "-o,--output-dir", options.outputFolder, "DIR", outputsHelp);
  bench.add_flag("--json", options.json, jsonHelp);

  CLI::App &tune =
      add("tune", Options::Tune,
          "Times each kernel's likeliest schedules, and saves the fastest");
  addRunOptions(tune, options);
  addText(tune, "-o,--output", options.tuningOutput, "FILE",
          "The tuning file to write")
      ->required();
  tune.add_option("--candidates", options.candidates,
                  "How many schedules to try for each kernel; 6 by default")
      ->check(CLI::Range(1, 100));
  tune.add_flag("--json", options.json, jsonHelp);

  add("ops", Options::Ops, "Describes the functions that programs can call");
}

int main(int argc, char **argv) {
  Options options;
  CLI::App app("Compiles tensor programs to kernels with known error bounds.",
               "kiln");
  app.set_version_flag("--version", "kiln " KILN_VERSION);
  app.require_subcommand(1);
  app.failure_message([](const CLI::App *, const CLI::Error &error) {
    return "kiln: error: " + std::string(error.what()) + "; see --help\n";
  });
  addCommands(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? kiln::Done : kiln::BadUsage;
  }
  return kiln::runCommand(options);
}
