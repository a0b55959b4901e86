// The command line of `kiln`.
#include "kiln/Driver/Driver.h"
#include "kiln/Support/Names.h"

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
          "cpu (the default), cpu:x86-64, cpu:x86-64-v3, cpu:x86-64-v4, "
          "cpu:aarch64, "
          "cpu:TRIPLE, cuda, cuda:sm_80, vulkan or vulkan:VARIANT")
      ->delimiter(',');
  addText(command, "--cpu", options.cpu, "NAME",
          "The processor, by LLVM's name");
  addText(command, "--name", options.name, "N",
          "Prefixes files and symbols; by default the program file's stem");
  addList(command, "--dim", options.dims, "B=8|B=1..64",
          "Fixes a dimension, or changes its bounds");
  addList(command, "--param", options.params, "NAME=VALUE",
          "Sets a `param` of the program");
  addList(
      command, "--alias", options.aliases, "OUTPUT=INPUT",
      "Writes an output over an input; a * stands for the same text in both");
  addText(command, "--weights", options.weights, "FILE",
          "The .safetensors file to read, in place of those the program names");
  addText(command, "--tuning", options.tuning, "FILE",
          "Schedules from `kiln tune`");
  addText(command, "--float", options.floats, "",
          "Converts an f32 program, keeping its norms and sums in f32")
      ->check(CLI::IsMember({"f16", "bf16"}));
  addList(command, "--sample", options.samples, "NAME=FILE|FILE",
          "Real inputs, which give the error analysis its ranges");
  addText(command, "--format", options.format, "",
          "Of a PROGRAM that is -, the standard input; by default kiln")
      ->check(CLI::IsMember({"kiln", "json", "mlir"}));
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
  addText(command, "--variant", options.variant, "NAME",
          "By default the fastest that the device can run; verify takes all");
  command.add_option("--seed", options.seed,
                     "Seeds the inputs that are not given");
}

static void addCommands(CLI::App &app, Options &options) {
  auto add = [&](const char *name, Options::Command command, const char *help,
                 const std::string &examples = "") -> CLI::App & {
    return *app.add_subcommand(name, help)
                ->footer(examples.empty() ? "" : "Examples:\n" + examples)
                ->callback([&options, command] { options.command = command; });
  };
  const char *programHelp = "A .kiln, .json, .mlir or .onnx file";
  const char *outputsHelp = "Writes each output to DIR/NAME.npy";
  const char *tripleForm = "ulp=N,abs=X,rel=X";
  const char *jsonHelp = "Prints the report as JSON";

  CLI::App &compile =
      add("compile", Options::Compile,
          "Writes an object, a header and a manifest for each target",
          "  kiln compile mlp.kiln -o out --target cpu,cuda\n"
          "  kiln compile mlp.kiln -o out --dim B=1..64 --max-error abs=1e-3\n"
          "  kiln compile mlp.kiln --target cuda --emit ptx");
  addProgramOptions(compile, options, programHelp);
  addText(compile, "-o,--output-dir", options.outputFolder, "DIR",
          "Writes DIR/cpu, DIR/cuda or DIR/vulkan");
  compile.add_flag("--embed-weights", options.embedWeights,
                   "Puts the weights in the object");
  compile.add_flag("--shared", options.shared,
                   "Also links libN.so, with the C compiler in CC or else cc");
  compile.add_flag("--cubin", options.cubin,
                   "Embeds what ptxas makes of the PTX, for a faster start");
  addText(compile, "--max-error", options.maxError, tripleForm,
          "Fails if a kernel's tolerance is wider");
  compile.add_flag("-q,--quiet", options.quiet, "Prints no summary");
  addText(compile, "--depfile", options.depfile, "FILE",
          "Lists the compiler and the files read, for Make or Ninja");
  addText(compile, "--emit", options.emit, "",
          "Prints a stage, and writes no file")
      ->check(CLI::IsMember({"dialect", "kiln", "json", "fused", "schedules",
                             "machine", "llvm", "asm", "ptx", "spirv",
                             "manifest"}));

  CLI::App &link =
      add("link", Options::Link,
          "Makes a shared library of a compiled folder, and names its manifest",
          "  kiln link out --target cuda -o libmlp.so");
  addText(link, "FOLDER", options.path, "", "A compiled folder")->required();
  addList(link, "--target", options.targets, "T", "Chooses among its targets");
  addText(link, "--name", options.name, "N", "Chooses among its programs");
  addText(link, "-o,--output", options.outputFile, "FILE",
          "The library to write")
      ->required();

  CLI::App &run =
      add("run", Options::Run, "Runs a program once",
          "  kiln run mlp.kiln --input x=x.npy -o results\n"
          "  kiln run out --target vulkan --input inputs.safetensors");
  addRunOptions(run, options);
  addText(run, "-o,--output-dir", options.outputFolder, "DIR", outputsHelp);

  CLI::App &verify =
      add("verify", Options::Verify,
          "Checks each kernel, and the whole program, against the reference",
          "  kiln verify out --target cuda --junit report.xml\n"
          "  kiln verify mlp.kiln --input x=x.npy --expect y=y.npy");
  addRunOptions(verify, options);
  addList(verify, "--expect", options.expected, "NAME=FILE|FILE",
          "An output to compare with, from another framework");
  addText(verify, "--expect-within", options.expectedError, tripleForm,
          "How near to --expect an output must be");
  verify.add_flag("--json", options.json, jsonHelp);
  addText(verify, "--junit", options.junit, "FILE",
          "Also writes the report as JUnit XML");

  CLI::App &bench =
      add("bench", Options::Bench, "Times a program and each of its kernels",
          "  kiln bench mlp.kiln --dim B=8 --threads 1");
  addRunOptions(bench, options);
  addText(bench, "-o,--output-dir", options.outputFolder, "DIR", outputsHelp);
  bench
      .add_option("--seconds", options.seconds,
                  "About how long to time calls for; 1 by default")
      ->check(CLI::Range(0.001, 3600.0));
  bench.add_flag("--json", options.json, jsonHelp);

  CLI::App &tune =
      add("tune", Options::Tune,
          "Times each kernel's likeliest schedules, and saves the fastest",
          "  kiln tune mlp.kiln --target cuda -o tuning.json\n"
          "  kiln compile mlp.kiln --target cuda --tuning tuning.json -o out");
  addRunOptions(tune, options);
  addText(tune, "-o,--output", options.outputFile, "FILE",
          "The tuning file to write")
      ->required();
  tune.add_option("--candidates", options.candidates,
                  "How many schedules to try for each kernel; 6 by default")
      ->check(CLI::Range(1, 100));
  tune.add_flag("--json", options.json, jsonHelp);

  CLI::App &explain =
      add("explain", Options::Explain, "Says what fused, what did not, and why",
          "  kiln explain mlp.kiln --target cuda --html mlp.html");
  addProgramOptions(explain, options, programHelp);
  addText(explain, "--html", options.html, "FILE",
          "Also writes a page with the graph and a roofline plot");
  explain.add_flag("--json", options.json, jsonHelp);

  add("targets", Options::Targets, "Lists the targets, and which run here");
  add("ops", Options::Ops, "Describes the functions that programs can call");
}

/// Names the first word that is no command or option, if there is one.
static std::string describeMisuse(const CLI::App *app,
                                  const CLI::Error &error) {
  std::vector<std::string> unknown = app->remaining(/*recurse=*/true), known;
  std::vector<CLI::App *> chosen = app->get_subcommands();
  if (unknown.empty() && chosen.empty())
    return "expected a command\n\n" + app->help();
  if (unknown.empty() || (!chosen.empty() && !unknown[0].starts_with('-')))
    return error.what() + std::string("; see --help");
  if (chosen.empty())
    for (const CLI::App *command : app->get_subcommands({}))
      known.push_back(command->get_name());
  else
    for (const CLI::Option *option : chosen[0]->get_options())
      known.push_back(option->get_name());
  llvm::StringRef word = llvm::StringRef(unknown[0]).split('=').first;
  std::string hint =
      kiln::suggest(word, llvm::to_vector_of<llvm::StringRef>(known));
  return kiln::format("unknown {0} '{1}'{2}",
                      word.starts_with('-') ? "option" : "command", word,
                      hint.empty() ? "; see --help" : hint);
}

int main(int argc, char **argv) {
  Options options;
  CLI::App app("Compiles tensor programs to kernels with known error bounds.",
               "kiln");
  app.set_version_flag("--version", "kiln " KILN_VERSION);
  app.require_subcommand(1);
  app.footer("Examples:\n"
             "  kiln compile mlp.kiln -o out\n"
             "  kiln verify out\n"
             "  kiln compile --help");
  app.failure_message([](const CLI::App *parsed, const CLI::Error &error) {
    return "kiln: error: " + describeMisuse(parsed, error) + "\n";
  });
  addCommands(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? kiln::Done : kiln::BadUsage;
  }
  return kiln::runCommand(options);
}
