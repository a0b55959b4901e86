#include "TensorFiles.h"

#include "kiln/Support/Names.h"
#include "kiln/Tensor/Files.h"

namespace fs = llvm::sys::fs;

namespace kiln {

NamedTensors readTensors(Session &session, StringRef flag,
                         ArrayRef<std::string> values,
                         ArrayRef<StringRef> names) {
  NamedTensors tensors;
  for (StringRef value : values) {
    bool isArchive = value.ends_with(".safetensors");
    std::string name, path = value.str();
    if (!isArchive || (value.contains('=') && !fs::exists(value)))
      std::tie(name, path) = splitAssignment(flag, value);
    if (!name.empty() && !llvm::is_contained(names, name))
      refuse("{0}: expected one of {1}, got '{2}'{3}", flag,
             llvm::join(names, ", "), name, suggest(name, names));
    session.filesRead.insert(path);
    if (!isArchive) {
      tensors[name] = orRefuse(readNpy(path));
      continue;
    }
    NamedTensors stored = orRefuse(readSafetensors(path));
    ArrayRef<StringRef> wanted = names;
    StringRef only = name;
    if (!name.empty())
      wanted = only;
    std::erase_if(stored, [&](const auto &entry) {
      return !llvm::is_contained(wanted, entry.first);
    });
    if (stored.empty())
      refuse("'{0}' has no tensor named {1}", path, llvm::join(wanted, " or "));
    for (auto &[key, tensor] : stored)
      tensors[key] = tensor;
  }
  return tensors;
}

void requireAllInputs(const Plan &plan, const NamedTensors &given,
                      StringRef flag) {
  for (InputOp input : plan.inputs)
    if (!given.contains(input.getName()))
      refuseAt(input.getLoc(), "the input '{0}' has no value; add {1} {0}=FILE",
               input.getName(), flag);
}

void writeTensors(const Session &session, const NamedTensors &tensors,
                  StringRef folder) {
  StagedFiles files(session.filesRead);
  for (const auto &[name, tensor] : tensors) {
    // An output's name must not lead out of the folder.
    std::string file;
    for (char c : name)
      file += c == '/' || c == '%' || c == '\0'
                  ? format("%{0:X-2}", static_cast<int>(c))
                  : std::string(1, c);
    files.add(joinPath(folder, file + ".npy"),
              [&](raw_ostream &os) { writeNpy(tensor, os); });
  }
  files.commit();
}

} // namespace kiln
