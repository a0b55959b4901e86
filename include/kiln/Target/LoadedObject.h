// Links an object file into this process, so that what is run is what ships.
#ifndef KILN_TARGET_LOADEDOBJECT_H
#define KILN_TARGET_LOADEDOBJECT_H

#include "kiln/Support/LLVM.h"
#include "llvm/Support/MemoryBuffer.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace kiln {

class LoadedObject {
public:
  /// The object may use the runtime's symbols and those of the C library.
  static Expected<LoadedObject>
  load(std::unique_ptr<llvm::MemoryBuffer> object);
  Expected<void *> find(StringRef symbol) const;

private:
  std::shared_ptr<llvm::orc::LLJIT> linker;
};

} // namespace kiln

#endif // KILN_TARGET_LOADEDOBJECT_H
