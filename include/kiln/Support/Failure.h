// How a command gives up: whatever cannot go on throws a Failure, which the
// driver reports. Nothing may be thrown out of a parallel loop.
#ifndef KILN_SUPPORT_FAILURE_H
#define KILN_SUPPORT_FAILURE_H

#include "kiln/Support/LLVM.h"
#include "mlir/IR/Location.h"

namespace kiln {

struct Failure {
  /// Empty if the cause has been reported already.
  std::string message;
  std::optional<mlir::Location> location;
  /// Whether the command line is at fault, and not what it names.
  bool isUsage = false;
};

template <typename... Args>
[[noreturn]] void refuse(const char *pattern, Args &&...args) {
  throw Failure{kiln::format(pattern, std::forward<Args>(args)...)};
}

template <typename... Args>
[[noreturn]] void refuseAt(mlir::Location location, const char *pattern,
                           Args &&...args) {
  throw Failure{kiln::format(pattern, std::forward<Args>(args)...), location};
}

template <typename... Args>
[[noreturn]] void refuseUsage(const char *pattern, Args &&...args) {
  throw Failure{kiln::format(pattern, std::forward<Args>(args)...),
                std::nullopt, true};
}

inline void orRefuse(Error error) {
  if (error)
    throw Failure{llvm::toString(std::move(error))};
}

template <typename T> T orRefuse(Expected<T> value) {
  orRefuse(value.takeError());
  return std::move(*value);
}

} // namespace kiln

#endif // KILN_SUPPORT_FAILURE_H
