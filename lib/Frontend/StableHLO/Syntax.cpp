// The custom syntax of nearly every op is one grammar: operands, words and
// `name = value` pairs, then attributes, then types. Only `constant`, `reduce`
// and `while` need more.
#include "Syntax.h"

#include "kiln/Support/LLVM.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/DialectImplementation.h"

using mlir::Attribute;
using mlir::OpAsmParser;
using mlir::ParseResult;
using mlir::Type;

namespace kiln {
namespace {

ParseResult parseValue(mlir::AsmParser &parser, Attribute &value);

ParseResult parsePair(mlir::AsmParser &parser, StringRef name,
                      mlir::NamedAttrList &pairs) {
  Attribute value;
  if (parseValue(parser, value))
    return failure();
  pairs.set(name, value);
  return success();
}

/// What follows an opening bracket, up to the bracket that `close` takes.
ParseResult parseEntries(mlir::AsmParser &parser,
                         ParseResult (mlir::AsmParser::*close)(),
                         function_ref<ParseResult()> parseEntry) {
  while (failed((parser.*close)())) {
    if (parseEntry())
      return failure();
    (void)parser.parseOptionalComma();
  }
  return success();
}

ParseResult parseStructure(mlir::AsmParser &parser,
                           ParseResult (mlir::AsmParser::*close)(),
                           Attribute &value) {
  mlir::NamedAttrList pairs;
  ParseResult result = parseEntries(parser, close, [&]() -> ParseResult {
    StringRef name;
    return failure(parser.parseKeyword(&name) || parser.parseEqual() ||
                   parsePair(parser, name, pairs));
  });
  value = pairs.getDictionary(parser.getContext());
  return result;
}

ParseResult parseList(mlir::AsmParser &parser, Attribute &value) {
  SmallVector<Attribute> entries;
  ParseResult result =
      parseEntries(parser, &mlir::AsmParser::parseOptionalRSquare,
                   [&] { return parseValue(parser, entries.emplace_back()); });
  if (succeeded(result))
    value = parser.getBuilder().getArrayAttr(entries);
  return result;
}

/// Lists that are joined, as in [b, f]x[i, o]->[b, f], become a list of lists.
ParseResult parseLists(mlir::AsmParser &parser, Attribute &value) {
  SmallVector<Attribute> lists(1);
  if (parseList(parser, lists.back()))
    return failure();
  while (succeeded(parser.parseOptionalKeyword("x")) ||
         succeeded(parser.parseOptionalArrow()))
    if (parser.parseLSquare() || parseList(parser, lists.emplace_back()))
      return failure();
  value =
      lists.size() == 1 ? lists[0] : parser.getBuilder().getArrayAttr(lists);
  return success();
}

ParseResult parseValue(mlir::AsmParser &parser, Attribute &value) {
  if (succeeded(parser.parseOptionalLSquare()))
    return parseLists(parser, value);
  if (succeeded(parser.parseOptionalLBrace()))
    return parseStructure(parser, &mlir::AsmParser::parseOptionalRBrace, value);
  if (succeeded(parser.parseOptionalLess()))
    return parseStructure(parser, &mlir::AsmParser::parseOptionalGreater,
                          value);
  // `true` and `false` count as integers.
  int64_t number = 0;
  if (auto parsed = parser.parseOptionalInteger(number); parsed.has_value()) {
    value = parser.getBuilder().getI64IntegerAttr(number);
    return *parsed;
  }
  if (StringRef word; succeeded(parser.parseOptionalKeyword(&word))) {
    value = parser.getBuilder().getStringAttr(word);
    return success();
  }
  return parser.parseAttribute(value);
}

class OpParser {
public:
  OpParser(OpAsmParser &parser, mlir::OperationState &state)
      : parser(parser), state(state), name(state.name.stripDialect()) {}

  ParseResult parse() {
    if (name == "constant")
      return parseConstant();
    if (name == "reduce")
      return parseReduce();
    if (name == "while")
      return parseWhile();
    // These have a syntax of their own, which would only give a puzzling error.
    if (llvm::is_contained({"scan", "tuple", "get_tuple_element"}, name))
      return parser.emitError(parser.getNameLoc())
             << "'" << state.name.getStringRef() << "' is not supported";
    return failure(parseItems() || parseTypes());
  }

private:
  ParseResult parseConstant() {
    mlir::ElementsAttr value;
    if (parser.parseOptionalAttrDict(state.attributes) ||
        parser.parseAttribute(value))
      return failure();
    state.attributes.set("value", value);
    state.addTypes(value.getType());
    return success();
  }

  /// [start:limit:stride, ...], after the bracket.
  ParseResult parseRanges() {
    SmallVector<int64_t> starts, limits, strides;
    if (parseEntries(parser, &mlir::AsmParser::parseOptionalRSquare, [&] {
          int64_t &stride = strides.emplace_back(1);
          return ParseResult(
              failure(parser.parseInteger(starts.emplace_back()) ||
                      parser.parseColon() ||
                      parser.parseInteger(limits.emplace_back()) ||
                      (succeeded(parser.parseOptionalColon()) &&
                       parser.parseInteger(stride))));
        }))
      return failure();
    mlir::Builder &make = parser.getBuilder();
    state.attributes.set("start_indices", make.getDenseI64ArrayAttr(starts));
    state.attributes.set("limit_indices", make.getDenseI64ArrayAttr(limits));
    state.attributes.set("strides", make.getDenseI64ArrayAttr(strides));
    return success();
  }

  /// A float format such as e5m10.
  ParseResult parseFormat() {
    StringRef word;
    int64_t exponent = 0, mantissa = 0;
    if (parser.parseKeyword(&word) || !word.consume_front("e") ||
        word.consumeInteger(10, exponent) || !word.consume_front("m") ||
        word.getAsInteger(10, mantissa))
      return parser.emitError(parser.getNameLoc(),
                              "expected a format such as e5m10");
    mlir::Builder &make = parser.getBuilder();
    state.attributes.set("exponent_bits", make.getI64IntegerAttr(exponent));
    state.attributes.set("mantissa_bits", make.getI64IntegerAttr(mantissa));
    return success();
  }

  /// Only `compare` has words that stand alone.
  ParseResult parseAfterWord(StringRef word) {
    if (succeeded(parser.parseOptionalEqual()))
      return word == "format" ? parseFormat()
                              : parsePair(parser, word, state.attributes);
    bool isFirst = !state.attributes.get("comparison_direction");
    state.attributes.set(isFirst ? "comparison_direction" : "compare_type",
                         parser.getBuilder().getStringAttr(word));
    return success();
  }

  /// Gives nothing at the end of the items.
  mlir::OptionalParseResult parseItem() {
    if (succeeded(parser.parseOptionalComma()) ||
        succeeded(parser.parseOptionalLParen()) ||
        succeeded(parser.parseOptionalRParen()))
      return success();
    OpAsmParser::UnresolvedOperand operand;
    if (auto parsed = parser.parseOptionalOperand(operand);
        parsed.has_value()) {
      operands.push_back(operand);
      return parsed;
    }
    if (StringRef word; succeeded(parser.parseOptionalKeyword(&word)))
      return parseAfterWord(word);
    if (name == "slice" && succeeded(parser.parseOptionalLSquare()))
      return parseRanges();
    if (mlir::StringAttr symbol;
        succeeded(parser.parseOptionalSymbolName(symbol))) {
      state.attributes.set("call_target_name", symbol);
      return success();
    }
    if (std::string text; succeeded(parser.parseOptionalString(&text))) {
      state.attributes.set("name", parser.getBuilder().getStringAttr(text));
      return success();
    }
    return std::nullopt;
  }

  ParseResult parseItems() {
    for (mlir::OptionalParseResult item = parseItem(); item.has_value();
         item = parseItem())
      if (failed(*item))
        return failure();
    return parser.parseOptionalAttrDict(state.attributes);
  }

  ParseResult resolve(ArrayRef<Type> types) {
    return parser.resolveOperands(operands, types, parser.getNameLoc(),
                                  state.operands);
  }

  /// Without an arrow, the last type stands for the operands that are left
  /// over, and for the result.
  ParseResult parseTypes() {
    SmallVector<Type> types;
    if (operands.empty() && parser.getNumResults() == 0 &&
        name != "custom_call")
      return success();
    if (parser.parseColonTypeList(types) ||
        parser.parseOptionalArrowTypeList(state.types))
      return failure();
    if (auto function = dyn_cast<mlir::FunctionType>(types.front())) {
      state.addTypes(function.getResults());
      return resolve(function.getInputs());
    }
    if (state.types.empty())
      state.addTypes(ArrayRef(types).take_back(parser.getNumResults()));
    Type last = types.back();
    if (auto tensor = dyn_cast<mlir::TensorType>(last);
        tensor && name == "complex")
      if (auto complex = dyn_cast<mlir::ComplexType>(tensor.getElementType()))
        types = {last = tensor.clone(complex.getElementType())};
    types.resize(operands.size(), last);
    return resolve(types);
  }

  /// The region that `applies OP` stands for.
  void makeCombiner(StringRef op, Type scalar) {
    mlir::Block &block = state.addRegion()->emplaceBlock();
    block.addArguments({scalar, scalar}, {state.location, state.location});
    mlir::OpBuilder builder(parser.getContext());
    builder.setInsertionPointToEnd(&block);
    mlir::Operation *combined =
        builder.create(state.location, builder.getStringAttr(op),
                       block.getArguments(), scalar);
    builder.create(state.location, builder.getStringAttr("stablehlo.return"),
                   combined->getResults());
  }

  /// (%x init: %a), (%y init: %b) across dimensions = [0] : types
  /// reducer(%x0: T, %x1: T) (%y0: U, %y1: U) { ... }
  ParseResult parseReduce() {
    SmallVector<OpAsmParser::UnresolvedOperand> initial;
    StringRef applied;
    if (parser.parseCommaSeparatedList([&]() -> ParseResult {
          return failure(parser.parseLParen() ||
                         parser.parseOperand(operands.emplace_back()) ||
                         parser.parseKeyword("init") || parser.parseColon() ||
                         parser.parseOperand(initial.emplace_back()) ||
                         parser.parseRParen());
        }) ||
        (succeeded(parser.parseOptionalKeyword("applies")) &&
         parser.parseKeyword(&applied)))
      return failure();
    operands.append(initial);
    if (parser.parseKeyword("across") || parseItems() || parseTypes())
      return failure();
    if (!applied.empty()) {
      makeCombiner(applied, state.operands.back().getType());
      return success();
    }
    SmallVector<OpAsmParser::Argument> arguments(2 * initial.size());
    if (parser.parseKeyword("reducer"))
      return failure();
    for (size_t i = 0; i < initial.size(); ++i)
      if (parser.parseLParen() || parser.parseArgument(arguments[i], true) ||
          parser.parseComma() ||
          parser.parseArgument(arguments[initial.size() + i], true) ||
          parser.parseRParen())
        return failure();
    return parser.parseRegion(*state.addRegion(), arguments);
  }

  /// (%i = %a, %j = %b) : T, U cond { ... } do { ... }
  ParseResult parseWhile() {
    SmallVector<OpAsmParser::Argument> arguments;
    if (parser.parseAssignmentList(arguments, operands) ||
        parser.parseOptionalColonTypeList(state.types) || resolve(state.types))
      return failure();
    for (auto [argument, type] : llvm::zip_equal(arguments, state.types))
      argument.type = type;
    return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                   parser.parseKeyword("cond") ||
                   parser.parseRegion(*state.addRegion(), arguments) ||
                   parser.parseKeyword("do") ||
                   parser.parseRegion(*state.addRegion(), arguments));
  }

  OpAsmParser &parser;
  mlir::OperationState &state;
  StringRef name;
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
};

ParseResult parseOp(OpAsmParser &parser, mlir::OperationState &state) {
  return OpParser(parser, state).parse();
}

class LooseDialect : public mlir::Dialect {
public:
  LooseDialect(StringRef name, mlir::MLIRContext *context, mlir::TypeID id)
      : Dialect(name, context, id) {
    allowUnknownOperations();
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef) const override {
    return ParseOpHook(parseOp);
  }

  /// `precision HIGH`, `gather<offset_dims = [0], ...>` or `conv<[b, f]x...>`.
  Attribute parseAttribute(mlir::DialectAsmParser &parser,
                           Type) const override {
    StringRef kind;
    Attribute value;
    if (parser.parseKeyword(&kind))
      return {};
    bool wrong = kind == "conv" || kind == "result_accuracy_mode"
                     ? parser.parseLess() || parseValue(parser, value) ||
                           parser.parseGreater()
                     : failed(parseValue(parser, value));
    return wrong ? Attribute() : value;
  }
};

} // namespace

void loadStableHLOSyntax(mlir::MLIRContext &context) {
  static mlir::SelfOwningTypeID ids[2];
  // The importer then names a type or an op of another dialect as unsupported.
  context.allowUnregisteredDialects();
  context.loadDialect<mlir::func::FuncDialect>();
  for (auto [name, id] : llvm::zip_equal(std::array{"stablehlo", "chlo"}, ids))
    context.getOrLoadDialect(name, id, [&] {
      return std::make_unique<LooseDialect>(name, &context, id);
    });
}

} // namespace kiln
