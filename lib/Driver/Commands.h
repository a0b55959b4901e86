// Each command throws a Failure if it cannot do its work.
#ifndef KILN_LIB_DRIVER_COMMANDS_H
#define KILN_LIB_DRIVER_COMMANDS_H

#include "Session.h"

namespace kiln {

void compileCommand(Session &session);
void runProgramCommand(Session &session);
void verifyCommand(Session &session);
void benchCommand(Session &session);

} // namespace kiln

#endif // KILN_LIB_DRIVER_COMMANDS_H
