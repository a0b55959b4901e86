#include "Builder.h"

#include "Constants.h"
#include "Limits.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

namespace kiln {

Builder::Builder(Location location, const Overrides &overrides)
    : location(location), overrides(overrides), ops(location.getContext()) {
  ops.getContext()->loadDialect<KilnDialect>();
  program = ProgramOp::create(ops, location, dims);
  ops.setInsertionPointToEnd(program->getBody());
  defineOps(*this);
  defineBuiltins(*this);
  defineEinsum(*this);
  definePrelude(*this);
}

template <typename Map>
static void checkNames(StringRef noun, const Map &overrides,
                       ArrayRef<StringRef> declared) {
  for (const std::string &name : llvm::make_first_range(overrides))
    if (!llvm::is_contained(declared, name))
      fail("the program has no {0} named '{1}'; it has {2}", noun, name,
           declared.empty() ? "none" : llvm::join(declared, ", "));
}

void Builder::checkOverrides(ArrayRef<StringRef> dims,
                             ArrayRef<StringRef> params) const {
  checkNames("dim", overrides.dims, dims);
  checkNames("param", overrides.params, params);
}

/// A manifest could not tell two such names apart.
static void checkEncoding(StringRef name) {
  if (!llvm::json::isUTF8(name))
    fail("the name '{0}' is not valid UTF-8", llvm::json::fixUTF8(name));
}

Expr Builder::declareDim(StringRef name, int64_t min, int64_t max) {
  checkEncoding(name);
  if (inputNames.contains(name))
    fail("a dim and an input are both named '{0}'", name);
  if (!dimNames.emplace(name).second)
    fail("the dim '{0}' is declared twice", name);
  if (auto given = overrides.dims.find(name.str());
      given != overrides.dims.end())
    std::tie(min, max) = given->second;
  if (min < 0 || min > max || max > maxElements)
    fail("expected bounds with 0 <= min <= max <= 2^48 for {0}, got {1}..{2}",
         name, min, max);
  Expr dim = Expr::dim(name, min, max);
  if (!dim.isConstant())
    dims.push_back(dim);
  return dim;
}

static void checkLimits(const Shape &shape) {
  if (shape.size() > limits::rank)
    fail("a tensor has at most {0} axes, not {1}", limits::rank, shape.size());
  llvm::for_each(shape, checkExtent);
}

TensorType Builder::makeType(DType dtype, const Shape &shape) const {
  checkLimits(shape);
  auto type = TensorType::get(ops.getContext(), dtype, shape);
  if (auto fault = findShapeFault(shape))
    fail("{0} cannot exist: {1}", type.str(), *fault);
  return type;
}

void Builder::countOp() {
  if (++opCount > limits::ops)
    fail("the program has more than {0} ops", limits::ops);
}

void Builder::spend(int64_t steps) {
  stepCount += steps;
  if (stepCount > limits::steps)
    fail("the program takes more than {0} steps to unroll", limits::steps);
}

template <typename Op, typename... Args> Op Builder::append(Args &&...args) {
  countOp();
  OpBuilder::InsertionGuard guard(ops);
  // A region joins the program only once it is whole, so these precede it.
  if (llvm::is_one_of<Op, InputOp, WeightOp>::value)
    ops.setInsertionPointToEnd(program->getBody());
  return Op::create(ops, location, std::forward<Args>(args)...);
}

void Builder::check(function_ref<LogicalResult()> action) {
  std::optional<std::string> complaint;
  mlir::ScopedDiagnosticHandler listen(ops.getContext(),
                                       [&](mlir::Diagnostic &diagnostic) {
                                         if (complaint)
                                           return;
                                         complaint = diagnostic.str();
                                         location = diagnostic.getLocation();
                                       });
  if (failed(action()))
    throw Fault{complaint.value_or("the program is not valid")};
}

Value Builder::reverseAxes(Value tensor) {
  if (rankOf(tensor) < 2)
    return tensor;
  return op("transpose",
            {tensor, List::of(llvm::reverse(llvm::seq(rankOf(tensor))))});
}

Value Builder::declareInput(StringRef name, TensorType type, const Datum &range,
                            bool columnMajor) {
  if (!columnMajor)
    return declareStoredInput(name, type, range, false);
  Shape stored(llvm::reverse(type.getShape()));
  return reverseAxes(declareStoredInput(name, type.with(stored), range, true));
}

Value Builder::declareStoredInput(StringRef name, TensorType type,
                                  const Datum &range, bool columnMajor) {
  if (dimNames.contains(name))
    fail("a dim and an input are both named '{0}'", name);
  checkEncoding(name);
  inputNames.emplace(name);
  mlir::DenseF64ArrayAttr bounds;
  if (!range.is<None>()) {
    if (range.entries().size() != 2)
      range.reject("[low, high]", "the range");
    bounds = ops.getDenseF64ArrayAttr({range.entries()[0].toReal("the range"),
                                       range.entries()[1].toReal("the range")});
  }
  return append<InputOp>(type, name, bounds, columnMajor);
}

Value Builder::declareWeight(StringRef name, TensorType type, StringRef file,
                             StringRef key) {
  checkEncoding(name);
  checkEncoding(key);
  return append<WeightOp>(type, name, file, key);
}

void Builder::declareOutput(StringRef name, const Datum &value,
                            bool columnMajor) {
  Value tensor = toTensor(*this, value, "the output");
  declareStoredOutput(name, columnMajor ? reverseAxes(tensor) : tensor,
                      columnMajor);
}

void Builder::declareStoredOutput(StringRef name, Value tensor,
                                  bool columnMajor) {
  if (regionDepth > 0)
    fail("an output cannot be inside a run-time `while` or `if`");
  checkEncoding(name);
  append<OutputOp>(name, tensor, columnMajor);
}

mlir::OwningOpRef<ProgramOp> Builder::finish() {
  program->setDimsAttr(DimsAttr::get(ops.getContext(), dims));
  check([&] { return mlir::verify(*program); });
  return std::move(program);
}

const Function *Builder::find(StringRef name) const {
  auto found = functions.find(name);
  return found == functions.end() ? nullptr : &found->second;
}

void Builder::define(Function function) {
  std::string name = function.name;
  functions[name] = std::move(function);
}

Datum Builder::call(const Function &function, ArrayRef<Argument> arguments) {
  for (const Argument &argument : arguments)
    spend(argument.value.weight());
  try {
    return function.body(function.bind(arguments));
  } catch (Fault &fault) {
    if (!fault.message.starts_with(function.name + ": "))
      fault.message.insert(0, function.name + ": ");
    throw;
  }
}

Datum Builder::call(StringRef name, ArrayRef<Datum> positional,
                    ArrayRef<Argument> named) {
  SmallVector<Argument, 4> arguments;
  for (const Datum &value : positional)
    arguments.push_back({value});
  llvm::append_range(arguments, named);
  const Function *function = find(name);
  assert(function && "the library has no such function");
  return call(*function, arguments);
}

Value Builder::op(StringRef name, ArrayRef<Datum> positional,
                  ArrayRef<Argument> named) {
  return toTensor(*this, call(name, positional, named), name);
}

std::string Builder::nameMeasured(StringRef wanted) {
  if (regionDepth > 0)
    fail("shapes inside a run-time `while` or `if` cannot depend on data");
  std::string name = wanted.str();
  for (size_t number = measured.size() + 1;
       dimNames.contains(name) || inputNames.contains(name) || name.empty();) {
    if (!wanted.empty())
      fail("a dim or an input is named '{0}' already", name);
    name = kiln::format("size{0}", number++);
  }
  dimNames.insert(name);
  return name;
}

const Datum *Builder::findMeasured(StringRef name) const {
  auto found = measured.find(name);
  return found == measured.end() ? nullptr : &found->second;
}

Value Builder::create(mlir::OperationName name, mlir::ValueRange operands,
                      mlir::DictionaryAttr attributes) {
  countOp();
  if (name.getTypeID() == mlir::TypeID::get<DynamicTruncateOp>()) {
    mlir::NamedAttrList named(attributes);
    named.set("dim", ops.getStringAttr(nameMeasured(
                         attributes.getAs<mlir::StringAttr>("dim"))));
    attributes = named.getDictionary(ops.getContext());
  }
  mlir::OperationState state(location, name, operands, {},
                             attributes.getValue());
  check([&] {
    return name.getInterface<mlir::InferTypeOpInterface>()->inferReturnTypes(
        ops.getContext(), location, operands, attributes, nullptr, {},
        state.types);
  });
  checkLimits(cast<TensorType>(state.types.front()).getShape());
  Operation *op = ops.create(state);
  if (auto truncate = dyn_cast<DynamicTruncateOp>(op)) {
    Expr dim = truncate.getMeasuredDim();
    measured[truncate.getDim()] = dim;
    if (!dim.isConstant())
      dims.push_back(dim);
  }
  return op->getResult(0);
}

Value Builder::createConstant(DType dtype, ArrayRef<int64_t> shape,
                              ArrayRef<char> bytes) {
  makeType(dtype, Shape(shape));
  return append<ConstantOp>(dtype, shape, bytes);
}

} // namespace kiln
