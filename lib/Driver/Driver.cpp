#include "Commands.h"

#include <nlohmann/json.hpp>

namespace kiln {

static void dispatch(Session &session) {
  try {
    switch (session.options.command) {
    case Options::Compile:
      return compileCommand(session);
    case Options::Link:
      return linkCommand(session);
    case Options::Run:
      return llvm::equal(session.options.targets, std::array{"reference"})
                 ? interpretCommand(session)
                 : runProgramCommand(session);
    case Options::Verify:
      return verifyCommand(session);
    case Options::Bench:
      return benchCommand(session);
    case Options::Tune:
      return tuneCommand(session);
    case Options::Explain:
      return explainCommand(session);
    case Options::Targets:
      return targetsCommand();
    case Options::Ops:
      return writeOpReference(session.context, llvm::outs());
    }
  } catch (const nlohmann::json::exception &error) {
    refuse("the manifest in '{0}' is damaged: {1}", session.options.path,
           error.what());
  } catch (const std::bad_alloc &) {
    refuse("out of memory");
  }
}

ExitStatus runCommand(const Options &options) {
  llvm::install_bad_alloc_error_handler(
      [](void *, const char *, bool) { throw std::bad_alloc(); });
  Session session(options);
  try {
    dispatch(session);
    llvm::outs().flush();
    if (std::error_code error = llvm::outs().error())
      refuse("cannot write to the standard output: {0}", error.message());
    return Done;
  } catch (const Failure &failure) {
    llvm::outs().flush();
    llvm::outs().clear_error();
    if (failure.location)
      mlir::emitError(*failure.location, failure.message);
    else if (!failure.message.empty())
      llvm::errs() << "kiln: error: " << failure.message << '\n';
    return failure.isUsage ? BadUsage : Failed;
  }
}

} // namespace kiln
