// The LLVM names that Kiln uses everywhere, and errors made from a message.
#ifndef KILN_SUPPORT_LLVM_H
#define KILN_SUPPORT_LLVM_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Casting.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/LogicalResult.h"

namespace kiln {

using llvm::ArrayRef;
using llvm::cast;
using llvm::dyn_cast;
using llvm::Error;
using llvm::Expected;
using llvm::failed;
using llvm::failure;
using llvm::FailureOr;
using llvm::function_ref;
using llvm::isa;
using llvm::LogicalResult;
using llvm::raw_ostream;
using llvm::SmallVector;
using llvm::StringRef;
using llvm::succeeded;
using llvm::success;

/// `llvm::formatv` as a string. Being an object keeps argument-dependent lookup
/// from finding `llvm::format` in its place.
inline constexpr auto format = [](const char *pattern, auto &&...args) {
  return llvm::formatv(pattern, std::forward<decltype(args)>(args)...).str();
};

template <typename... Args>
Error makeError(const char *pattern, Args &&...args) {
  return llvm::createStringError(
      kiln::format(pattern, std::forward<Args>(args)...));
}

} // namespace kiln

#endif // KILN_SUPPORT_LLVM_H
