#include "Listing.h"
#include "Syntax.h"
#include "kiln/Frontend/Frontend.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace kiln {

static std::string spellType(TensorType type) {
  return nameOf(type.getDType()).str() + spell(List::of(type.getShape()));
}

static StringRef layoutWord(bool columnMajor) {
  return columnMajor ? " column_major" : "";
}

static void writeOutputs(const Listing &listing, raw_ostream &os) {
  // An output hides the input of its name. If a later output needs that input,
  // it takes it from a list that is made first.
  llvm::StringSet<> hidden;
  std::vector<std::string> values, saved;
  for (const Listing::Output &output : listing.outputs) {
    values.push_back(spellName(output.value));
    if (hidden.contains(output.value))
      saved.push_back(std::exchange(
          values.back(),
          kiln::format("{0}[{1}]", listing.spareName, saved.size())));
    if (output.name != output.value)
      hidden.insert(output.name);
  }
  if (!saved.empty())
    os << listing.spareName << " = [" << llvm::join(saved, ", ") << "]\n";
  for (auto [output, value] : llvm::zip_equal(listing.outputs, values)) {
    os << "output " << spellName(output.name);
    if (output.name != output.value)
      os << " = " << value;
    os << layoutWord(output.columnMajor) << '\n';
  }
}

static std::string spellNames(ArrayRef<std::string> names) {
  return llvm::join(llvm::map_range(names, spellName), ", ");
}

static void writeCalls(ArrayRef<Listing::Call> calls, unsigned indent,
                       raw_ostream &os) {
  for (const Listing::Call &call : calls) {
    std::string assign = spellNames(call.results) + " = ";
    std::string operands = spellNames(call.operands);
    auto writeRegion = [&](const std::string &head, size_t number) {
      os.indent(indent) << head << ":\n";
      writeCalls(call.regions[number].calls, indent + 4, os);
      os.indent(indent + 4)
          << assign << spellNames(call.regions[number].yielded) << '\n';
    };
    if (call.op == "while") {
      os.indent(indent) << assign << operands << '\n';
      writeRegion("while " + spellName(call.results.front()), 0);
    } else if (call.op == "if") {
      writeRegion("if " + operands, 0);
      writeRegion("else", 1);
    } else {
      os.indent(indent) << assign << call.op << '(' << operands;
      StringRef comma = operands.empty() ? "" : ", ";
      for (const Argument &attribute : call.attributes)
        os << std::exchange(comma, ", ") << attribute.name << '='
           << spell(attribute.value);
      os << ")\n";
    }
  }
}

void writeText(ProgramOp program, raw_ostream &os) {
  Listing listing(program);
  for (const Expr &dim : listing.dims)
    os << "dim " << spell(dim) << " in " << dim.min() << ".." << dim.max()
       << '\n';
  for (const Listing::Input &input : listing.inputs) {
    os << "input " << spellName(input.name) << ": " << spellType(input.type);
    if (!input.range.is<None>())
      os << " in " << spell(input.range);
    os << layoutWord(input.columnMajor) << '\n';
  }
  for (const Listing::Weight &weight : listing.weights) {
    os << "weight " << spellName(weight.name) << ": " << spellType(weight.type);
    if (!weight.file.empty())
      os << " from " << spellString(weight.file);
    os << " key " << spellString(weight.key) << '\n';
  }
  writeCalls(listing.calls, 0, os);
  writeOutputs(listing, os);
}

} // namespace kiln
