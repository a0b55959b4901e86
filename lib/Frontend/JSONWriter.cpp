// Writes each declaration and each op on a line of its own.
#include "Listing.h"
#include "kiln/Frontend/Frontend.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

#include <cmath>

namespace kiln {

static std::string quote(StringRef text) {
  return kiln::format("{0}", llvm::json::Value(llvm::json::fixUTF8(text)));
}

/// What JSON has no form for is an expression in a string.
static std::string encode(const Datum &value) {
  if (value.is<List>())
    return "[" + llvm::join(llvm::map_range(value.entries(), encode), ", ") +
           "]";
  if (std::optional<double> real = value.asReal(); real && std::isfinite(*real))
    return value.str();
  return quote(value.is<std::string>() ? value.str() : spell(value));
}

namespace {

class Object {
public:
  Object &addEncoded(StringRef key, const std::string &value) {
    members.push_back(quote(key) + ": " + value);
    return *this;
  }
  Object &add(StringRef key, const Datum &value) {
    return addEncoded(key, encode(value));
  }
  Object &addDeclaration(const std::string &name, TensorType type) {
    add("name", name).add("dtype", type.getDType());
    return add("shape", List::of(type.getShape()));
  }
  Object &addLayout(bool columnMajor) {
    return columnMajor ? add("layout", "column_major") : *this;
  }
  std::string str() const { return "{" + llvm::join(members, ", ") + "}"; }

private:
  std::vector<std::string> members;
};

} // namespace

static std::string encodeEntry(const Listing::Input &input) {
  Object object;
  object.addDeclaration(input.name, input.type);
  if (!input.range.is<None>())
    object.add("range", input.range);
  return object.addLayout(input.columnMajor).str();
}

static std::string encodeEntry(const Listing::Weight &weight) {
  Object object;
  object.addDeclaration(weight.name, weight.type);
  if (!weight.file.empty())
    object.add("file", weight.file.str());
  return object.add("key", weight.key.str()).str();
}

static std::string encodeEntry(const Listing::Call &call);
static std::string encodeEntry(const Listing::Region &region);

template <typename Entry>
static std::string encodeAll(const std::vector<Entry> &entries) {
  auto each = [](const Entry &entry) { return encodeEntry(entry); };
  return "[" + llvm::join(llvm::map_range(entries, each), ",\n      ") + "]";
}

static std::string encodeEntry(const Listing::Region &region) {
  return Object()
      .addEncoded("ops", encodeAll(region.calls))
      .add("yield", List::of(region.yielded))
      .str();
}

static std::string encodeEntry(const Listing::Call &call) {
  Object object, attributes;
  object.add("result", call.regions.empty() ? Datum(call.results.front())
                                            : List::of(call.results));
  object.add("op", call.op.str());
  object.add("operands", List::of(call.operands));
  for (const Argument &attribute : call.attributes)
    attributes.add(attribute.name, attribute.value);
  if (!call.attributes.empty())
    object.addEncoded("attrs", attributes.str());
  if (!call.regions.empty())
    object.addEncoded("regions", encodeAll(call.regions));
  return object.str();
}

static std::string encodeEntry(const Listing::Output &output) {
  if (output.name == output.value && !output.columnMajor)
    return quote(output.name);
  Object object;
  object.add("name", output.name).add("value", output.value);
  return object.addLayout(output.columnMajor).str();
}

template <typename Entry>
static void writeArray(StringRef key, const std::vector<Entry> &entries,
                       raw_ostream &os) {
  os << ",\n  " << quote(key) << ": [";
  llvm::ListSeparator comma(",");
  for (const Entry &entry : entries)
    os << comma << "\n    " << encodeEntry(entry);
  os << (entries.empty() ? "]" : "\n  ]");
}

void writeJSON(ProgramOp program, raw_ostream &os) {
  Listing listing(program);
  Object dims;
  for (const Expr &dim : listing.dims)
    dims.add(dim.asAtom()->name, List({dim.min(), dim.max()}));
  os << "{\n  \"format\": 1,\n  \"dims\": " << dims.str();
  writeArray("inputs", listing.inputs, os);
  writeArray("weights", listing.weights, os);
  writeArray("ops", listing.calls, os);
  writeArray("outputs", listing.outputs, os);
  os << "\n}\n";
}

} // namespace kiln
