// Generates docs/ops.md from the library and from Examples.kiln.
#include "Builder.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln {

static constexpr char examplesText[] = {
#embed "lib/Frontend/Examples.kiln"
};

static constexpr StringRef introduction = R"(# Ops

Every function that a [program](language.md) can call. `kiln ops` prints this page from the ops' definitions.

Operands go by position, and attributes by name or by position after them. Elementwise functions broadcast
as in NumPy, and a negative axis counts from the end. A primitive op is listed under its tag, which the
manifest also reports.

The core ops have the names and attributes of tenferro's `CoreSemanticOp`, and where StableHLO has an op, its
specification decides whatever this page leaves open. tenferro itself is column-major, puts batch axes last
and takes triangles on the first two axes; Kiln is row-major, puts them first and takes the last two.

The examples use these declarations:

)";

/// For each function's name, its example and the type that comes of it.
static llvm::StringMap<std::string> readExamples(StringRef text,
                                                 MLIRContext &context) {
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, "Examples.kiln"), {});
  mlir::OwningOpRef<ProgramOp> program = readProgram(sources, context, {});
  assert(program && "the examples are a valid program");
  SourceFile file(sources, context);
  llvm::StringMap<std::string> examples;
  for (OutputOp output : program->getOps<OutputOp>()) {
    StringRef line = StringRef(file.find(output.getLoc())).split('\n').first;
    examples[output.getName()] =
        kiln::format("`{0}` is `{1}`", line.split(" = ").second,
                     typeOf(output.getValue()).str());
  }
  return examples;
}

static std::string escapeCell(StringRef text) {
  std::string escaped;
  bool inCode = false;
  for (char c : text) {
    inCode ^= c == '`';
    if (c == '|' || (!inCode && c == '*'))
      escaped += '\\';
    escaped += c;
  }
  return escaped;
}

void writeOpReference(MLIRContext &context, raw_ostream &os) {
  StringRef text(examplesText, sizeof examplesText);
  llvm::StringMap<std::string> examples = readExamples(text, context);
  os << introduction;
  for (StringRef line : llvm::split(text, '\n'))
    if (line.starts_with("dim ") || line.starts_with("input "))
      os << "    " << line << '\n';

  Overrides none;
  Builder builder(mlir::UnknownLoc::get(&context), none);
  // The composite functions sort after every tag.
  std::map<std::pair<bool, Tag>, std::vector<const Function *>> sections;
  for (const auto &[name, function] : builder.library()) {
    const Signature *op = findSignature({"kiln." + name, &context});
    sections[{!op, op ? op->tag : Tag{}}].push_back(&function);
  }
  for (const auto &[key, functions] : sections) {
    os << "\n## " << (key.first ? "Composite functions" : nameOf(key.second))
       << "\n\n";
    if (key.first)
      os << "These expand to primitive ops, or to numbers, as the program is "
            "read. Means, norms and activations\ncompute f16 and bf16 in f32 "
            "and round once.\n\n";
    os << "| Function | Meaning | Example |\n| --- | --- | --- |\n";
    for (const Function *function : functions)
      os << "| `" << function->synopsis() << "` | "
         << escapeCell(function->summary) << " | "
         << escapeCell(examples.lookup(function->name)) << " |\n";
  }
}

} // namespace kiln
