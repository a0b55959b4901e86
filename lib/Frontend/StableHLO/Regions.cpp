// The ops that hold regions: loops, branches, combiners and comparators.
#include "Importer.h"
#include "llvm/Support/SaveAndRestore.h"

namespace kiln {

constexpr int64_t mostCopiesUnrolled = 64;

static Operation &returnOf(mlir::Region &region) {
  return region.front().back();
}

/// The op that makes `value`, if it is this one and has two operands.
static Operation *binary(Value value, StringRef name) {
  Operation *op = value.getDefiningOp();
  return op && op->getName().stripDialect() == name && op->getNumOperands() == 2
             ? op
             : nullptr;
}

static StringRef textOf(Operation *op, StringRef attribute) {
  auto text = op ? op->getAttrOfType<mlir::StringAttr>(attribute) : nullptr;
  return text ? text.getValue() : "";
}

static StringRef directionOf(Operation *op) {
  return textOf(op, "comparison_direction");
}

Builder::Values StableHLOImporter::runWhile(Operation *op, Values state) {
  mlir::Region &condition = op->getRegion(0), &body = op->getRegion(1);
  if (returnOf(condition).getNumOperands() != 1 ||
      returnOf(body).getNumOperands() != state.size())
    fail("expected regions that return a condition and the whole state");
  auto test = [&](ArrayRef<Value> now) {
    return runRegion(condition, now).front();
  };
  auto numberIn = [&](Value tensor) {
    std::optional<List> known = translator.knowledge.find(tensor);
    return known && rankOf(tensor) == 0 ? known->items().front().asWhole()
                                        : std::nullopt;
  };

  // Any number of trips may be peeled off, so a guess at their count will do.
  std::optional<Whole> going = numberIn(test(state));
  if (Operation *less = binary(returnOf(condition).getOperand(0), "compare");
      going && directionOf(less) == "LT") {
    Whole trips = numberIn(lookUp(less->getOperand(1))).value_or(INT64_MAX) -
                  numberIn(lookUp(less->getOperand(0))).value_or(0);
    if (trips <= mostTripsUnrolled && trips * unrolled <= mostCopiesUnrolled) {
      llvm::SaveAndRestore copies(unrolled,
                                  unrolled * static_cast<int64_t>(trips));
      for (; trips > 0 && going == 1; --trips) {
        state = runRegion(body, state);
        going = numberIn(test(state));
      }
    }
  }
  if (going == 0)
    return state;

  // What the body hands on unchanged stays outside the loop, and stays known.
  SmallVector<size_t> changing;
  for (auto [position, next] : llvm::enumerate(returnOf(body).getOperands()))
    if (!(position < body.getNumArguments() &&
          next == body.getArgument(position)))
      changing.push_back(position);
  auto narrow = [&](ArrayRef<Value> all) {
    return llvm::map_to_vector(changing, [&](size_t at) { return all[at]; });
  };
  auto widen = [&](ArrayRef<Value> some) {
    Values all = state;
    for (auto [at, value] : llvm::zip_equal(changing, some))
      all[at] = value;
    return all;
  };
  return widen(builder.loop(
      narrow(state), [&](ArrayRef<Value> now) { return test(widen(now)); },
      [&](ArrayRef<Value> now) {
        return narrow(runRegion(body, widen(now)));
      }));
}

/// The last branch takes every index that no other does.
Builder::Values
StableHLOImporter::runCase(mlir::MutableArrayRef<mlir::Region> branches,
                           Value index, int64_t first) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  checkImportDepth(depth);
  auto then = [&] { return runRegion(branches.front(), {}); };
  if (branches.size() == 1)
    return then();
  auto otherwise = [&] {
    return runCase(branches.drop_front(), index, first + 1);
  };
  Value taken = builder.op("compare", {index, first, "eq"});
  if (std::optional<List> known = translator.knowledge.find(taken))
    return known->items().front().asWhole() == 1 ? then() : otherwise();
  return builder.branch(taken, then, otherwise);
}

Builder::Values StableHLOImporter::runOnElements(mlir::Region &region,
                                                 const Datum &tensors) {
  llvm::SaveAndRestore lifted(onElements, true);
  return runRegion(region, toTensors(builder, tensors.entries()));
}

namespace {

/// Writes a value of a region as an expression of the region's arguments.
struct Speller {
  mlir::Region &region;
  /// With 1, the two sides of a comparator change places.
  unsigned flip = 0;
  /// Negative if the expression is too long, or takes a value from outside.
  int budget = 200;

  std::string spell(Value value) {
    Operation *op = value.getDefiningOp();
    if (op && op->getName().stripDialect() == "constant")
      return format("{0}", op->getAttrDictionary());
    if (--budget < 0 || value.getParentRegion() != &region ||
        (op && (op->getNumRegions() > 0 || op->getNumResults() > 1))) {
      budget = -1;
      return "";
    }
    if (!op)
      return std::to_string(cast<mlir::BlockArgument>(value).getArgNumber() ^
                            flip);
    std::string name = op->getName().stripDialect().str();
    if (name == "compare")
      name = format("{0}{1}", directionOf(op),
                    textOf(op, "compare_type") == "TOTALORDER" ? "!" : "");
    else if (!op->getAttrs().empty())
      name += format("{0}", op->getAttrDictionary());
    return name + "(" + spell(op->getOperands()) + ")";
  }

  std::string spell(mlir::OperandRange values) {
    return llvm::join(
        llvm::map_to_vector(values, [&](Value value) { return spell(value); }),
        ",");
  }
};

} // namespace

std::string spellRegion(mlir::Region &region) {
  Speller speller{region};
  std::string formula = speller.spell(returnOf(region).getOperands());
  return speller.budget < 0 ? "" : formula;
}

/// The sides of a comparator on which `value` depends: 1 for left, 2 for right.
static unsigned sidesOf(Value value) {
  if (auto argument = dyn_cast<mlir::BlockArgument>(value))
    return 1U << (argument.getArgNumber() % 2);
  unsigned sides = 0;
  for (Value operand : value.getDefiningOp()->getOperands())
    sides |= sidesOf(operand);
  return sides;
}

/// Whether `op` compares a key of the left element with that of the right.
static bool comparesKeys(Operation *op, mlir::Region &comparator) {
  Speller left{comparator}, right{comparator, 1};
  return left.spell(op->getOperand(0)) == right.spell(op->getOperand(1)) &&
         left.budget >= 0 && right.budget >= 0 &&
         sidesOf(op->getOperand(0)) == 1;
}

/// The comparator must be lexicographic: k0(a) < k0(b) or (k0(a) == k0(b) and
/// k1(a) < k1(b)), and so on. Gives [key, descending, total order] for each
/// key.
Datum StableHLOImporter::findKeys(mlir::Region &comparator,
                                  const Datum &operands) {
  std::vector<Datum> pairs, keys;
  for (const Datum &operand : operands.entries())
    pairs.insert(pairs.end(), 2, operand);
  if (runOnElements(comparator, List(pairs)).size() != 1)
    fail("expected a comparator that returns one value");
  for (Value rest = returnOf(comparator).getOperand(0); rest;) {
    Operation *either = binary(rest, "or");
    Operation *order = binary(either ? either->getOperand(0) : rest, "compare");
    Operation *both = either ? binary(either->getOperand(1), "and") : nullptr;
    Operation *tie = both ? binary(both->getOperand(0), "compare") : nullptr;
    // Without a tie-break, <= orders equal keys in no promised way.
    bool strict = directionOf(order) == "LT" || directionOf(order) == "GT";
    if (!order ||
        !(strict || (!either && (directionOf(order) == "LE" ||
                                 directionOf(order) == "GE"))) ||
        !comparesKeys(order, comparator) ||
        (either &&
         (directionOf(tie) != "EQ" ||
          !llvm::equal(tie->getOperands(), order->getOperands()) ||
          textOf(tie, "compare_type") != textOf(order, "compare_type"))))
      fail("a comparator that does not compare keys in turn is not supported");
    keys.emplace_back(
        List({lookUp(order->getOperand(0)), directionOf(order).starts_with("G"),
              textOf(order, "compare_type") == "TOTALORDER"}));
    rest = both ? both->getOperand(1) : nullptr;
  }
  return List(std::move(keys));
}

} // namespace kiln
