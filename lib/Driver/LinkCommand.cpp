#include "Commands.h"
#include "CompiledFolder.h"
#include "Toolchain.h"

namespace kiln {

void linkCommand(Session &session) {
  const Options &options = session.options;
  CompiledFolder folder(session, options.path);
  std::string library =
      folder.library
          ? folder.library->getBuffer().str()
          : linkSharedLibrary(libraryFile(folder.name),
                              folder.object->getBuffer(), folder.target);
  writeFile(options.outputFile, session.filesRead,
            [&](raw_ostream &os) { os << library; });
  llvm::outs() << folder.manifestPath << '\n';
}

} // namespace kiln
