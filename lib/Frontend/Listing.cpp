#include "Listing.h"

#include "Constants.h"
#include "Syntax.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln {

std::string spell(const Datum &value) {
  if (const auto *text = value.getIf<std::string>())
    return spellString(*text);
  if (value.is<List>())
    return "[" + llvm::join(llvm::map_range(value.entries(), spell), ", ") +
           "]";
  const auto *extent = value.getIf<Expr>();
  if (!extent)
    return value.str();
  std::string text;
  llvm::raw_string_ostream os(text);
  print(os, *extent, [&](const Atom &dim) { os << spellName(dim.name); });
  return text;
}

static Datum toDatum(const Param &param, mlir::Attribute attribute) {
  switch (param.kind) {
  case Param::Int:
  case Param::Axis:
    return cast<mlir::IntegerAttr>(attribute).getInt();
  case Param::Ints:
  case Param::Axes:
    return List::of(cast<mlir::DenseI64ArrayAttr>(attribute).asArrayRef());
  case Param::Dims:
    return List::of(cast<DimsAttr>(attribute).getValue());
  case Param::Flag:
    return cast<mlir::BoolAttr>(attribute).getValue();
  case Param::Type:
    return cast<DTypeAttr>(attribute).getValue();
  case Param::Text:
    return cast<mlir::StringAttr>(attribute).str();
  case Param::Elements:
    break;
  }
  llvm_unreachable("`constant` has a function of its own");
}

static std::vector<Argument> spellAttributes(TensorOp op) {
  if (auto constant = dyn_cast<ConstantOp>(*op))
    return spellConstant(constant);
  std::vector<Argument> attributes;
  for (const Param &param : op.getSignature().params)
    if (mlir::Attribute attribute = op->getAttr(param.name))
      if (Datum value = toDatum(param, attribute);
          spell(value) != param.defaultValue)
        attributes.push_back({value, param.name.str()});
  return attributes;
}

/// The tensor whose axes `value` has in reverse order, if an op made it so.
static Value findUnreversed(Value value) {
  auto transpose = value.getDefiningOp<TransposeOp>();
  if (transpose && rankOf(value) > 1 &&
      llvm::is_sorted(transpose.getPerm(), std::greater<>()))
    return transpose.getX();
  return nullptr;
}

static bool isColumnMajorOutput(Operation *op) {
  return isa<OutputOp>(op) && cast<OutputOp>(op).getColumnMajor();
}

namespace {

class Lister {
public:
  explicit Lister(Listing &listing) : listing(listing) {}

  void run(ProgramOp program) {
    for (const Expr &dim : listing.dims)
      taken.insert(dim.asAtom()->name);
    for (auto truncate : program.getOps<DynamicTruncateOp>()) {
      taken.insert(truncate.getDim());
      llvm::erase(listing.dims, truncate.getMeasuredDim());
    }
    for (InputOp input : program.getOps<InputOp>())
      addInput(input);
    for (OutputOp output : program.getOps<OutputOp>())
      if (taken.insert(output.getName()).second)
        wanted.try_emplace(output.getValue(), output.getName());
    for (WeightOp weight : program.getOps<WeightOp>())
      listing.weights.push_back({names[weight] = invent(weight.getName()),
                                 weight.getType(), weight.getFile(),
                                 weight.getKey()});
    addOps(*program.getBody());
    for (OutputOp output : program.getOps<OutputOp>())
      addOutput(output);
    listing.spareName = invent("v", true);
  }

private:
  /// `stem` if it is free, else with a number after it.
  std::string invent(StringRef stem, bool numbered = false) {
    std::string name = stem.str();
    while (std::exchange(numbered, false) || !taken.insert(name).second)
      name = kiln::format("{0}{1}", stem, ++counts[stem]);
    return name;
  }

  std::string addReversal(const std::string &operand, int rank) {
    calls->push_back({{invent("v", true)},
                      TransposeOp::getSignature().name,
                      {operand},
                      {{List::of(llvm::reverse(llvm::seq(rank))), "perm"}}});
    return calls->back().results.front();
  }

  /// Only a column-major input as it is stored has no name until it is used.
  std::string nameOf(Value value) {
    if (!names.contains(value))
      names[value] = addReversal(reversedNames.at(value), rankOf(value));
    return names.at(value);
  }

  void addInput(InputOp input) {
    std::string name = input.getName().str();
    taken.insert(name);
    TensorType type = input.getType();
    bool reversed = input.getColumnMajor() && type.getRank() > 1;
    (reversed ? reversedNames : names)[input] = name;
    listing.inputs.push_back(
        {name,
         reversed ? type.with(Shape(llvm::reverse(type.getShape()))) : type,
         input.getRange() ? List::of(*input.getRange()) : Datum(),
         input.getColumnMajor()});
  }

  void addOps(mlir::Block &block) {
    for (Operation &op : block)
      if (auto computing = dyn_cast<TensorOp>(op))
        addOp(computing);
      else if (isa<WhileOp, IfOp>(op))
        addControl(&op);
  }

  /// What a region only reads goes by the name that it has outside.
  void addControl(Operation *op) {
    Listing::Call call{.op = op->getName().stripDialect()};
    bool isLoop = isa<WhileOp>(op);
    auto outer = llvm::map_to_vector(op->getOperands(),
                                     [&](Value x) { return nameOf(x); });
    if (!isLoop)
      call.operands = {outer.front()};
    SmallVector<size_t> changed;
    mlir::Block &first = op->getRegion(0).front();
    for (auto [number, result] : llvm::enumerate(op->getResults())) {
      if (isLoop && number > 0 &&
          first.back().getOperand(number) == first.getArgument(number)) {
        names[result] = outer[number];
        continue;
      }
      changed.push_back(number);
      call.results.push_back(names[result] = invent("v", true));
      if (isLoop)
        call.operands.push_back(std::exchange(outer[number], names[result]));
    }
    for (mlir::Region &region : op->getRegions()) {
      Listing::Region &listed = call.regions.emplace_back();
      llvm::SaveAndRestore inner(calls, &listed.calls);
      for (auto [argument, name] :
           llvm::zip_equal(region.getArguments(), outer))
        names[argument] = name;
      addOps(region.front());
      for (size_t number : changed)
        listed.yielded.push_back(
            nameOf(region.front().back().getOperand(number)));
    }
    calls->push_back(std::move(call));
  }

  void addOp(TensorOp op) {
    Value result = op->getResult(0);
    if (Value original = findUnreversed(result)) {
      if (reversedNames.contains(original)) {
        names[result] = reversedNames.at(original);
        return;
      }
      if (!result.use_empty() &&
          llvm::all_of(result.getUsers(), isColumnMajorOutput))
        return;
    }
    std::vector<std::string> operands;
    for (Value operand : op->getOperands())
      operands.push_back(nameOf(operand));
    bool named = wanted.contains(result) &&
                 llvm::none_of(result.getUsers(), isColumnMajorOutput);
    names[result] = named ? wanted.at(result).str() : invent("v", true);
    calls->push_back({{names.at(result)},
                      op.getSignature().name,
                      std::move(operands),
                      spellAttributes(op)});
  }

  void addOutput(OutputOp output) {
    Value stored = output.getValue();
    std::string value;
    if (!output.getColumnMajor() || rankOf(stored) < 2)
      value = nameOf(stored);
    else if (Value original = findUnreversed(stored))
      value = nameOf(original);
    else
      value = addReversal(nameOf(stored), rankOf(stored));
    listing.outputs.push_back(
        {output.getName().str(), value, output.getColumnMajor()});
  }

  Listing &listing;
  std::vector<Listing::Call> *calls = &listing.calls;
  llvm::StringSet<> taken;
  llvm::StringMap<int64_t> counts;
  llvm::DenseMap<Value, std::string> names, reversedNames;
  /// An output's name, where the value can have it too.
  llvm::DenseMap<Value, StringRef> wanted;
};

} // namespace

Listing::Listing(ProgramOp program) : dims(program.getDims()) {
  Lister(*this).run(program);
}

} // namespace kiln
