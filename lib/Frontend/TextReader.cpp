#include "Elaborator.h"
#include "Readers.h"

namespace kiln {

static void collectNames(const Phrase &node, Phrase::Kind kind,
                         SmallVector<StringRef> &names) {
  if (node.kind == kind)
    names.push_back(*node[0].value.getIf<std::string>());
  for (const Phrase &child : node.children)
    collectNames(child, kind, names);
}

OwnedProgram readText(const SourceFile &file, Builder &builder) {
  Phrase program = parseProgram(file.text());
  // A misspelt override is reported ahead of whatever follows from it.
  SmallVector<StringRef> dims, params;
  collectNames(program, Phrase::Dim, dims);
  collectNames(program, Phrase::Param, params);
  builder.checkOverrides(dims, params);
  Elaborator(builder, &file).run(program);
  return builder.finish();
}

} // namespace kiln
