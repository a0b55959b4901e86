// What --shared and --cubin ask of other programs.
#ifndef KILN_LIB_DRIVER_TOOLCHAIN_H
#define KILN_LIB_DRIVER_TOOLCHAIN_H

#include "kiln/Support/Target.h"

namespace kiln {

/// This program's own path.
std::string findCompiler();

/// The bytes of a library named `file` that holds `object` and the runtime. The
/// C compiler in CC, or else `cc`, links it.
std::string linkSharedLibrary(StringRef file, StringRef object,
                              const Target &target);

/// The GPU's own code for `ptx`, from the ptxas on the path.
std::string assemblePTX(StringRef ptx, const Target &target);

/// Whether the target's entry points are for this processor's architecture.
bool isNative(const Target &target);

} // namespace kiln

#endif // KILN_LIB_DRIVER_TOOLCHAIN_H
