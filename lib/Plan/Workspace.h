#ifndef KILN_LIB_PLAN_WORKSPACE_H
#define KILN_LIB_PLAN_WORKSPACE_H

#include "Steps.h"

namespace kiln {

/// Places each result that has no place yet in the workspace, where tensors
/// share memory unless one step needs both.
void layOutWorkspace(Plan &plan, const Buffering &buffering);

} // namespace kiln

#endif // KILN_LIB_PLAN_WORKSPACE_H
