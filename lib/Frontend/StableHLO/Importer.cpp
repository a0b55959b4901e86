#include "Importer.h"

#include "../Constants.h"
#include "../Readers.h"
#include "kiln/Tensor/MappedFile.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln {

StableHLOImporter::StableHLOImporter(mlir::Block &module, Builder &builder)
    : builder(builder), translator(builder, stableHLODefinitions) {
  for (auto function : module.getOps<mlir::SymbolOpInterface>())
    if (function->getName().getStringRef() == "func.func")
      functions[function.getName()] = &function->getRegion(0);
  // The generic syntax has two places for attributes.
  module.walk([](Operation *op) {
    if (op->isRegistered())
      return;
    if (auto properties = llvm::dyn_cast_if_present<mlir::DictionaryAttr>(
            op->getPropertiesAsAttribute()))
      for (mlir::NamedAttribute property : properties)
        op->setDiscardableAttr(property.getName(), property.getValue());
  });
}

/// A composite or a custom call goes by the name of what it stands for.
static StringRef nameOf(Operation *op) {
  StringRef name = op->getName().getStringRef();
  auto meant = op->getAttrOfType<mlir::StringAttr>(
      name == "stablehlo.composite" ? "name" : "call_target_name");
  return meant ? meant : name;
}

static bool isBuiltIn(StringRef name) {
  return llvm::is_contained({"stablehlo.case", "stablehlo.constant",
                             "stablehlo.if", "stablehlo.while"},
                            name);
}

const Function *StableHLOImporter::findDefinition(Operation *op) const {
  StringRef name = nameOf(op);
  bool isComposite = op->getName().stripDialect() == "composite";
  // JAX has its own calls for some functions on a CPU.
  if (name == "cpu_lgamma_ffi" || name == "cpu_digamma_ffi")
    name = name.split('_').second.split('_').first;
  else if (name.starts_with("lapack_") && name.ends_with("_ffi"))
    name = name.split('_').second.split('_').first.substr(1);
  else if (!name.consume_front("chlo.") &&
           (isComposite ||
            (!name.consume_front("stablehlo.") && name != "shape_assertion")))
    return nullptr;
  return translator.find(llvm::convertToCamelFromSnakeCase(name, true));
}

mlir::Region &StableHLOImporter::findFunction(StringRef name) {
  mlir::Region *body = functions.lookup(name);
  if (!body || body->empty())
    fail("the module does not define the function {0}", quote(name));
  return *body;
}

/// The function that `op` calls, decomposes into or takes in place of a region.
mlir::Region *StableHLOImporter::findCallee(Operation *op) {
  mlir::Attribute callee = op->getAttr("callee");
  if (auto list = op->getAttrOfType<mlir::ArrayAttr>("called_computations");
      list && !list.empty())
    callee = list[0];
  if (!callee && !findDefinition(op))
    callee = op->getAttr("decomposition");
  auto symbol = llvm::dyn_cast_if_present<mlir::FlatSymbolRefAttr>(callee);
  return symbol ? &findFunction(symbol.getValue()) : nullptr;
}

static bool isReturn(Operation &op) {
  return op.getName().stripDialect() == "return";
}

void StableHLOImporter::findMissing(mlir::Region &region) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  checkImportDepth(depth);
  if (!searched.insert(&region).second)
    return;
  if (!region.hasOneBlock() || region.front().empty() ||
      !isReturn(region.front().back()))
    fail("expected a region of one block that ends with a return");
  for (Operation &op : llvm::drop_end(region.front())) {
    builder.location = op.getLoc();
    mlir::Region *callee = findCallee(&op);
    if (!findDefinition(&op) && !isBuiltIn(op.getName().getStringRef()) &&
        (!callee || op.hasAttr("call_target_name"))) {
      auto place = op.getLoc()->findInstanceOf<mlir::FileLineColLoc>();
      translator.noteMissing(quote(nameOf(&op)),
                             format("line {0}", place ? place.getLine() : 0));
    }
    if (callee)
      findMissing(*callee);
    for (mlir::Region &inner : op.getRegions())
      findMissing(inner);
  }
}

Value StableHLOImporter::lookUp(Value theirs) const {
  if (Value ours = scope.lookup(theirs))
    return ours;
  fail("an operand is used before it is defined");
}

static bool agrees(Value ours, mlir::Type theirs, bool onElements) {
  ArrayRef<int64_t> shape = asTensor(theirs).getShape();
  if (onElements && !shape.empty())
    fail("a combiner or comparator that works on {0} is not supported", theirs);
  return dtypeOf(ours) == toDType(theirs) &&
         (onElements ||
          llvm::equal(
              shapeOf(ours), shape, [](const Expr &extent, int64_t size) {
                return mlir::ShapedType::isDynamic(size) || extent == size;
              }));
}

Builder::Values StableHLOImporter::runRegion(mlir::Region &region,
                                             ArrayRef<Value> arguments) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  checkImportDepth(depth);
  auto bind = [&](mlir::ValueRange theirs, ArrayRef<Value> ours) {
    if (theirs.size() != ours.size())
      fail("the text names {0} values where there are {1}", theirs.size(),
           ours.size());
    for (auto [name, value] : llvm::zip_equal(theirs, ours)) {
      if (!agrees(value, name.getType(), onElements))
        fail("the text says {0} for a value that is {1}", name.getType(),
             typeOf(value).str());
      scope[name] = translator.settle(value);
    }
  };
  auto operandsOf = [&](Operation &op) {
    builder.spend(1 + op.getNumOperands());
    builder.location = op.getLoc();
    return llvm::map_to_vector(op.getOperands(),
                               [&](Value operand) { return lookUp(operand); });
  };
  Location site = builder.location;
  bind(region.getArguments(), arguments);
  for (Operation &op : llvm::drop_end(region.front()))
    bind(op.getResults(), runOp(&op, operandsOf(op)));
  Values results = operandsOf(region.front().back());
  builder.location = site;
  return results;
}

Builder::Values StableHLOImporter::callDefinition(Operation *op,
                                                  const Values &operands) {
  const Function &function = *findDefinition(op);
  std::vector<Argument> arguments;
  auto offer = [&](const char *name, function_ref<Datum()> make) {
    if (function.findParameter(name))
      arguments.push_back({make(), name});
  };
  if (!function.findParameter("inputs"))
    for (Value operand : operands)
      arguments.push_back({operand});
  offer("inputs", [&] { return List::of(operands); });
  for (Argument &attribute : readAttributes(builder, op))
    if (function.findParameter(attribute.name))
      arguments.push_back(std::move(attribute));
    else if (!op->hasAttr("call_target_name"))
      fail("the attribute {0} of {1} is not supported", quote(attribute.name),
           nameOf(op));
  if (op->getNumResults() > 0) {
    mlir::Type type = op->getResult(0).getType();
    offer("dtype", [&] { return toDType(type); });
    offer("shape", [&] {
      return List::of(
          llvm::map_range(asTensor(type).getShape(), [](int64_t size) {
            return mlir::ShapedType::isDynamic(size) ? Datum() : Datum(size);
          }));
    });
  }

  auto regions = llvm::to_vector(llvm::make_pointer_range(op->getRegions()));
  if (mlir::Region *callee = findCallee(op))
    regions.push_back(callee);
  std::deque<Function> closures;
  auto close = [&](std::function<Datum(const Datum &)> body) -> Datum {
    return &closures.emplace_back(
        Function{"a region",
                 {{"tensors"}},
                 "",
                 [body = std::move(body)](ArrayRef<Datum> given) {
                   return body(given[0]);
                 }});
  };
  if (!regions.empty()) {
    offer("formula", [&] { return spellRegion(*regions.back()); });
    offer("keys", [&] {
      return close(
          [&](const Datum &tensors) { return findKeys(*regions[0], tensors); });
    });
    offer("regions", [&] {
      std::vector<Datum> all;
      for (mlir::Region *region : regions)
        all.push_back(close([this, region](const Datum &tensors) {
          return List::of(runOnElements(*region, tensors));
        }));
      return List(std::move(all));
    });
  }
  return toTensors(builder, builder.call(function, arguments).entries());
}

Builder::Values StableHLOImporter::runOp(Operation *op,
                                         const Values &operands) {
  StringRef name = op->getName().stripDialect();
  if (onElements && operands.size() == 1 &&
      (name == "broadcast_in_dim" || name == "reshape"))
    return operands;
  if (findDefinition(op))
    return callDefinition(op, operands);
  if (mlir::Region *callee = findCallee(op))
    return runRegion(*callee, operands);
  if (name == "constant")
    return {makeConstant(builder, op->getAttr("value"))};
  if (onElements)
    fail("{0} in a combiner or comparator is not supported", name);
  if (name == "while" && op->getNumRegions() == 2)
    return runWhile(op, operands);
  if (name == "while" || operands.size() != 1 || op->getNumRegions() == 0 ||
      rankOf(operands[0]) != 0)
    fail("the operands or regions of this {0} are not valid", name);
  // A branch on false is the one numbered 1.
  Value index = name == "if" ? builder.op("not", {operands[0]}) : operands[0];
  return runCase(op->getRegions(), builder.op("convert", {index, DType::I32}),
                 0);
}

void StableHLOImporter::run() {
  Location start = builder.location;
  mlir::Region &main = findFunction("main");
  findMissing(main);
  builder.location = main.getParentOp()->getLoc();
  translator.checkMissing();
  Values results = runRegion(main, declareInputs(main.getParentOp()));
  declareOutputs(main.getParentOp(), results);
  builder.location = start;
}

OwnedProgram readStableHLO(mlir::Block &functions, Builder &builder) {
  StableHLOImporter(functions, builder).run();
  OwnedProgram program = builder.finish();
  removeUnused(*program);
  return program;
}

} // namespace kiln
