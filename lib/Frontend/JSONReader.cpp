// Reads the format of docs/schema/program.schema.json.
#include "Constants.h"
#include "Elaborator.h"
#include "JSONSyntax.h"
#include "Readers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace kiln {

[[noreturn]] static void reject(const JSON &json, StringRef expected) {
  failAt(json.where, "expected {0}, got {1}", expected,
         json.kind == JSON::Object  ? "an object"
         : json.kind == JSON::Array ? "an array"
         : json.scalar.is<None>()   ? "null"
                                    : json.scalar.describe());
}

static void checkKind(const JSON &json, JSON::Kind kind) {
  if (json.kind != kind)
    reject(json, kind == JSON::Object ? "an object" : "an array");
}

/// The children of an array or an object, which may be left out.
static ArrayRef<JSON> childrenOf(const JSON *json, JSON::Kind kind) {
  if (!json)
    return {};
  checkKind(*json, kind);
  llvm::StringSet<> keys;
  for (const JSON &child : json->children)
    if (kind == JSON::Object && !keys.insert(child.key).second)
      failAt(child.where, "the key '{0}' is given twice", child.key);
  return json->children;
}

static void checkKeys(const JSON &object, ArrayRef<StringRef> known) {
  for (const JSON &member : childrenOf(&object, JSON::Object)) {
    if (llvm::is_contained(known, member.key))
      continue;
    std::string hint = suggest(member.key, known);
    failAt(member.where, "unknown key '{0}'{1}", member.key,
           hint.empty() ? "; expected one of " + llvm::join(known, ", ")
                        : hint);
  }
}

static const JSON &require(const JSON &object, StringRef key) {
  if (const JSON *member = object.find(key))
    return *member;
  failAt(object.where, "the key '{0}' is missing", key);
}

static StringRef textOf(const JSON &json) {
  if (const auto *text = json.scalar.getIf<std::string>())
    return *text;
  reject(json, "a string");
}

static bool isColumnMajor(const JSON &declaration) {
  const JSON *layout = declaration.find("layout");
  if (!layout || textOf(*layout) == "row_major")
    return false;
  if (textOf(*layout) != "column_major")
    reject(*layout, R"("row_major" or "column_major")");
  return true;
}

namespace {

class JSONReader {
public:
  JSONReader(const SourceFile &file, Builder &builder)
      : file(file), builder(builder), evaluator(builder) {}

  OwnedProgram read(const JSON &root) {
    checkKind(root, JSON::Object);
    if (const JSON &format = require(root, "format");
        format.scalar.is<bool>() || format.scalar.asWhole() != 1)
      reject(format, "format 1");
    checkKeys(root, {"$schema", "format", "params", "dims", "inputs", "weights",
                     "ops", "outputs"});
    ArrayRef<JSON> params = childrenOf(root.find("params"), JSON::Object);
    ArrayRef<JSON> dims = childrenOf(root.find("dims"), JSON::Object);
    auto keyOf = [](const JSON &member) { return StringRef(member.key); };
    builder.checkOverrides(llvm::map_to_vector(dims, keyOf),
                           llvm::map_to_vector(params, keyOf));
    for (const JSON &param : params) {
      Datum value = evaluate(param);
      moveTo(param);
      evaluator.declareParam(param.key, value);
    }
    for (const JSON &dim : dims)
      readDim(dim);
    for (const JSON &input : childrenOf(root.find("inputs"), JSON::Array))
      readInput(input);
    for (const JSON &weight : childrenOf(root.find("weights"), JSON::Array))
      readWeight(weight);
    for (const JSON &op : childrenOf(root.find("ops"), JSON::Array))
      readOp(op);
    for (const JSON &output :
         childrenOf(&require(root, "outputs"), JSON::Array))
      readOutput(output);
    return builder.finish();
  }

private:
  /// What a string stands for.
  enum Strings : uint8_t { Expressions, Names, Themselves };

  void moveTo(const JSON &json) {
    builder.location = file.locate(json.where, builder.location);
  }

  Datum evaluate(const JSON &json, Strings strings = Expressions) {
    if (json.kind == JSON::Object)
      reject(json, "a number, a string or an array");
    if (json.kind == JSON::Array) {
      std::vector<Datum> items;
      items.reserve(json.children.size());
      for (const JSON &child : json.children)
        items.push_back(evaluate(child, strings));
      return List(std::move(items));
    }
    if (!json.scalar.is<std::string>() || strings == Themselves)
      return json.scalar;
    if (strings == Names)
      return evaluator.lookUpVariable(textOf(json), json.where);
    moveTo(json);
    return evaluator.evaluate(textOf(json));
  }

  /// Evaluates `json`, and stays at it for the faults that its use may bring.
  Datum visit(const JSON &json) {
    Datum value = evaluate(json);
    moveTo(json);
    return value;
  }

  void define(StringRef name, const JSON &place, Datum value) {
    if (evaluator.findVariable(name))
      failAt(place.where, "'{0}' is defined twice", name);
    evaluator.assign(name, std::move(value));
  }

  void readDim(const JSON &dim) {
    Datum given = visit(dim);
    ArrayRef<Datum> bounds = given.entries();
    if (given.is<List>() && bounds.size() != 2)
      given.reject("[min, max] or a size", dim.key);
    int64_t min = bounds.front().toInt("a bound");
    define(dim.key, dim,
           builder.declareDim(dim.key, min, bounds.back().toInt("a bound")));
  }

  TensorType readType(const JSON &declaration) {
    DType dtype = visit(require(declaration, "dtype")).toDType("dtype");
    const JSON &shape = require(declaration, "shape");
    checkKind(shape, JSON::Array);
    return builder.makeType(dtype, visit(shape).toShape("an extent"));
  }

  void readInput(const JSON &input) {
    checkKeys(input, {"name", "dtype", "shape", "range", "layout"});
    const JSON &name = require(input, "name");
    TensorType type = readType(input);
    Datum range = input.find("range") ? visit(*input.find("range")) : Datum();
    moveTo(input);
    define(
        textOf(name), name,
        builder.declareInput(textOf(name), type, range, isColumnMajor(input)));
  }

  void readWeight(const JSON &weight) {
    checkKeys(weight, {"name", "dtype", "shape", "file", "key"});
    const JSON &name = require(weight, "name");
    const JSON *path = weight.find("file"), *key = weight.find("key");
    TensorType type = readType(weight);
    moveTo(weight);
    define(textOf(name), name,
           builder.declareWeight(textOf(name), type, path ? textOf(*path) : "",
                                 textOf(key ? *key : name)));
  }

  /// A list of names takes a list of values apart.
  void defineResult(const JSON &result, const Datum &value) {
    if (result.kind != JSON::Array)
      return define(textOf(result), result, value);
    if (!value.is<List>() || value.entries().size() != result.children.size())
      failAt(result.where, "expected {0} values, got {1}",
             result.children.size(), value.describe());
    for (auto [name, entry] : llvm::zip_equal(result.children, value.entries()))
      define(textOf(name), name, entry);
  }

  Builder::Values readTensors(const JSON &names) {
    Builder::Values tensors;
    for (const JSON &name : childrenOf(&names, JSON::Array)) {
      moveTo(name);
      tensors.push_back(toTensor(builder, evaluate(name, Names), "the value"));
    }
    return tensors;
  }

  Builder::Values readRegion(const JSON &region) {
    checkKeys(region, {"ops", "yield"});
    for (const JSON &op : childrenOf(region.find("ops"), JSON::Array))
      readOp(op);
    return readTensors(require(region, "yield"));
  }

  void readControl(const JSON &op, bool isLoop) {
    checkKeys(op, {"result", "op", "operands", "regions"});
    const JSON &result = require(op, "result");
    ArrayRef<JSON> regions = childrenOf(&require(op, "regions"), JSON::Array);
    Builder::Values operands = readTensors(require(op, "operands"));
    moveTo(op);
    if (regions.size() != (isLoop ? 1 : 2) || operands.empty() ||
        (!isLoop && operands.size() > 1))
      fail(isLoop ? "expected one region, and operands that begin with the "
                    "condition"
                  : "expected two regions, and the condition as the operand");
    auto body = [&](ArrayRef<Value> state) {
      return evaluator.inScope([&] {
        return defineResult(result, List::of(state)), readRegion(regions[0]);
      });
    };
    auto take = [&](size_t number) {
      return [&, number] {
        return evaluator.inScope([&] { return readRegion(regions[number]); });
      };
    };
    checkKind(result, JSON::Array);
    defineResult(
        result,
        List::of(isLoop
                     ? builder.loop(
                           operands,
                           [](ArrayRef<Value> state) { return state[0]; }, body)
                     : builder.branch(operands[0], take(0), take(1))));
  }

  void readOp(const JSON &op) {
    checkKind(op, JSON::Object);
    if (const JSON *kind = op.find("op");
        kind && (textOf(*kind) == "while" || textOf(*kind) == "if"))
      return readControl(op, textOf(*kind) == "while");
    checkKeys(op, {"result", "op", "operands", "attrs"});
    const JSON &result = require(op, "result"), &name = require(op, "op");
    moveTo(name);
    const Function &function = evaluator.lookUpFunction(textOf(name));
    std::vector<Argument> arguments;
    for (const JSON &operand : childrenOf(op.find("operands"), JSON::Array))
      arguments.push_back({evaluate(operand, Names)});
    for (const JSON &attribute : childrenOf(op.find("attrs"), JSON::Object)) {
      moveTo(attribute);
      const Parameter &parameter = function.lookUpParameter(attribute.key);
      Strings strings =
          parameter.kind == Parameter::Text ? Themselves : Expressions;
      arguments.push_back({evaluate(attribute, strings), attribute.key});
    }
    moveTo(op);
    defineResult(result, builder.call(function, arguments));
  }

  void readOutput(const JSON &output) {
    bool plain = output.kind != JSON::Object;
    if (!plain)
      checkKeys(output, {"name", "value", "layout"});
    const JSON &name = plain ? output : require(output, "name");
    const JSON *given = output.find("value");
    StringRef text = textOf(name);
    Datum value = evaluate(given ? *given : name, Names);
    moveTo(output);
    builder.declareOutput(text, value, isColumnMajor(output));
  }

  const SourceFile &file;
  Builder &builder;
  Elaborator evaluator;
};

} // namespace

OwnedProgram readJSON(const SourceFile &file, Builder &builder) {
  JSON root = parseJSON(file.text());
  try {
    return JSONReader(file, builder).read(root);
  } catch (Fault &fault) {
    std::string pointer =
        root.pointerTo(file.find(file.locate(fault.where, builder.location)));
    if (!pointer.empty())
      fault.message += " (at " + pointer + ")";
    throw;
  }
}

} // namespace kiln
