#include "Evaluator.h"
#include "Readers.h"

namespace kiln {

static void collectNames(const Node &node, Node::Kind kind,
                         SmallVector<StringRef> &names) {
  if (node.kind == kind)
    names.push_back(*node[0].value.getIf<std::string>());
  for (const Node &child : node.children)
    collectNames(child, kind, names);
}

OwnedProgram readText(const SourceFile &file, Builder &builder) {
  Node program = parseProgram(file.text());
  // A misspelt override is reported ahead of whatever follows from it.
  SmallVector<StringRef> dims, params;
  collectNames(program, Node::Dim, dims);
  collectNames(program, Node::Param, params);
  builder.checkOverrides(dims, params);
  Evaluator(builder, &file).run(program);
  return builder.finish();
}

} // namespace kiln
