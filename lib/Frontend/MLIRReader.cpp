// Reads StableHLO or the kiln dialect with MLIR's parser. The latter is copied
// through the builder, which applies the overrides and the limits.
#include "Limits.h"
#include "Readers.h"
#include "StableHLO/Syntax.h"
#include "kiln/Support/Parsing.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln {

/// MLIR's parser recurses without limit: at brackets, and at each operator of
/// an affine expression, which no program has a use for.
static void checkDepth(StringRef text) {
  if (std::optional<size_t> deep = findDeepBracket(text, limits::nesting))
    failAt(text.begin() + *deep, "the text is nested more than {0} deep",
           limits::nesting);
  for (StringRef keyword : {"affine_map", "affine_set"})
    for (StringRef rest = text; !rest.empty();)
      if (rest = rest.split(keyword).second.ltrim(); rest.starts_with("<"))
        failAt(rest.begin(), "{0} is not supported", keyword);
}

/// Aliases such as #loc3 can nest, and double in size, with few brackets. Each
/// is taken to hold all those that are named before the next is defined.
static void checkAliases(StringRef text) {
  struct Alias {
    int64_t depth = 1, size = 1;
  };
  llvm::StringMap<Alias> aliases;
  Alias *open = nullptr;
  while (!(text = text.substr(text.find_first_of("#!"))).empty()) {
    StringRef tail = text.drop_front().drop_while([](char c) {
      return llvm::isAlnum(c) || StringRef("$._-").contains(c);
    });
    StringRef name = std::exchange(text, tail).drop_back(tail.size());
    auto used = aliases.find(name);
    if (tail.ltrim().starts_with("=")) {
      open = &aliases[name];
    } else if (used != aliases.end() && &used->second != open) {
      open->depth = std::max(open->depth, used->second.depth + 1);
      open->size += used->second.size;
      if (open->depth > limits::recursion || open->size > limits::listEntries)
        failAt(name.begin(),
               "aliases go more than {0} deep, or stand for more than {1} "
               "entries",
               limits::recursion, limits::listEntries);
    }
  }
}

/// StableHLO's ops are located in this file, not in the Python that made it.
static void parse(const SourceFile &file, Builder &builder,
                  mlir::Block &block) {
  if (file.text().starts_with("ML\xEFR"))
    fail("this is MLIR bytecode; expected text, as from mlir_module()");
  checkDepth(file.text());
  checkAliases(file.text());
  MLIRContext *context = builder.location.getContext();
  loadStableHLOSyntax(*context);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(file.text(), file.name()), {});
  mlir::AsmParserState places;
  builder.check([&] {
    return mlir::parseAsmSourceFile(sources, &block,
                                    mlir::ParserConfig(context), &places);
  });
  for (const auto &place : places.getOpDefs())
    if (!isa_and_present<KilnDialect>(place.op->getDialect()))
      place.op->setLoc(
          file.locate(place.loc.Start.getPointer(), place.op->getLoc()));
}

namespace {

class Copier {
public:
  explicit Copier(Builder &builder) : builder(builder) {}

  void copy(ProgramOp program) {
    Shape dims = program.getDims();
    for (auto truncate : program.getOps<DynamicTruncateOp>())
      llvm::erase(dims, truncate.getMeasuredDim());
    SmallVector<StringRef> names;
    for (const Expr &dim : dims)
      names.push_back(dim.asAtom()->name);
    builder.checkOverrides(names, {});
    for (auto [name, dim] : llvm::zip_equal(names, dims))
      newDims[dim] = builder.declareDim(name, dim.min(), dim.max());
    for (Operation &op : *program.getBody())
      copy(op);
  }

private:
  using Values = Builder::Values;

  Shape rebound(Shape shape) const {
    for (Expr &extent : shape)
      extent = extent.substitute([&](const Expr &dim) {
        if (!newDims.contains(dim))
          fail("the dim '{0}' is used before it is measured", dim);
        return std::optional(newDims.at(dim));
      });
    return shape;
  }

  TensorType retype(Value value) const {
    return builder.makeType(dtypeOf(value), rebound(shapeOf(value)));
  }

  Values operandsOf(Operation &op) const {
    return llvm::map_to_vector(op.getOperands(),
                               [&](Value x) { return copies.lookup(x); });
  }

  Values copy(mlir::Region &region, ArrayRef<Value> arguments) {
    copies.map(region.getArguments(), arguments);
    for (Operation &op : region.front().without_terminator())
      copy(op);
    return operandsOf(region.front().back());
  }

  Value copyTensorOp(Operation &op) {
    mlir::NamedAttrList attributes(op.getAttrDictionary());
    for (mlir::NamedAttribute attribute : op.getAttrs())
      if (auto list = dyn_cast<DimsAttr>(attribute.getValue()))
        attributes.set(
            attribute.getName(),
            DimsAttr::get(op.getContext(), rebound(list.getValue())));
    Value result = builder.create(op.getName(), operandsOf(op),
                                  attributes.getDictionary(op.getContext()));
    if (auto truncate = dyn_cast<DynamicTruncateOp>(op))
      newDims[truncate.getMeasuredDim()] =
          result.getDefiningOp<DynamicTruncateOp>().getMeasuredDim();
    return result;
  }

  void copy(Operation &op) {
    builder.location = op.getLoc();
    Values operands = operandsOf(op), results;
    if (auto output = dyn_cast<OutputOp>(op)) {
      builder.declareStoredOutput(output.getName(), operands.front(),
                                  output.getColumnMajor());
    } else if (auto input = dyn_cast<InputOp>(op)) {
      Datum range = input.getRange() ? List::of(*input.getRange()) : Datum();
      results = {builder.declareStoredInput(input.getName(), retype(input),
                                            range, input.getColumnMajor())};
    } else if (auto weight = dyn_cast<WeightOp>(op)) {
      results = {builder.declareWeight(weight.getName(), retype(weight),
                                       weight.getFile(), weight.getKey())};
    } else if (isa<WhileOp>(op)) {
      results = builder.loop(
          operands, [](ArrayRef<Value> state) { return state.front(); },
          [&](ArrayRef<Value> state) { return copy(op.getRegion(0), state); });
    } else if (isa<IfOp>(op)) {
      results = builder.branch(
          operands.front(), [&] { return copy(op.getRegion(0), operands); },
          [&] { return copy(op.getRegion(1), operands); });
    } else if (findSignature(op.getName())) {
      results = {copyTensorOp(op)};
    } else {
      fail("only the compiler makes {0}; give the program before fusion",
           op.getName());
    }
    copies.map(op.getResults(), results);
  }

  Builder &builder;
  std::map<Expr, Expr> newDims;
  mlir::IRMapping copies;
};

} // namespace

OwnedProgram readMLIR(const SourceFile &file, Builder &builder) {
  mlir::Block block;
  parse(file, builder, block);
  mlir::Block *top = &block;
  if (llvm::hasSingleElement(block) && isa<mlir::ModuleOp>(block.front()))
    top = &block.front().getRegion(0).front();
  if (!top->getOps<mlir::SymbolOpInterface>().empty())
    return readStableHLO(*top, builder);
  if (!llvm::hasSingleElement(*top) || !isa<ProgramOp>(top->front()))
    fail("expected one kiln.program, alone or in a module");
  Copier(builder).copy(cast<ProgramOp>(top->front()));
  return builder.finish();
}

} // namespace kiln
