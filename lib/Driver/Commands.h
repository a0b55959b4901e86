// Each command throws a Failure if it cannot do its work.
#ifndef KILN_LIB_DRIVER_COMMANDS_H
#define KILN_LIB_DRIVER_COMMANDS_H

#include "Session.h"
#include "kiln/Manifest/Manifest.h"
#include "kiln/Verify/Verify.h"

namespace kiln {

void compileCommand(Session &session);
void linkCommand(Session &session);
void runProgramCommand(Session &session);
/// `run --target reference`: the program as it is written, with no pass.
void interpretCommand(Session &session);
void verifyCommand(Session &session);
void benchCommand(Session &session);
void tuneCommand(Session &session);
void explainCommand(Session &session);
void targetsCommand();

/// What `verify` and `tune` hold each kernel to.
std::vector<KernelClaim> readClaims(const Json &manifest);

} // namespace kiln

#endif // KILN_LIB_DRIVER_COMMANDS_H
