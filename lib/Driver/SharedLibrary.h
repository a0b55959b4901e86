#ifndef KILN_LIB_DRIVER_SHAREDLIBRARY_H
#define KILN_LIB_DRIVER_SHAREDLIBRARY_H

#include "kiln/Support/Target.h"

namespace kiln {

/// The bytes of a library named `file` that holds `object` and the runtime. The
/// C compiler in CC, or else `cc`, links it.
std::string linkSharedLibrary(StringRef file, StringRef object,
                              const Target &target);

/// Whether the target's entry points are for this processor's architecture.
bool isNative(const Target &target);

} // namespace kiln

#endif // KILN_LIB_DRIVER_SHAREDLIBRARY_H
