// The functions that name axes by labels: `einsum` and `reduce_modes`.
#include "Constants.h"
#include "ContractionOrder.h"
#include "Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/ConvertUTF.h"

namespace kiln {

using Names = SmallVector<std::string, 8>;

/// The axes that "..." stands for are named ".1", ".2" and so on, from the end.
static bool isFromEllipsis(StringRef name) { return name.starts_with("."); }

static std::string describeLabel(StringRef name) {
  return isFromEllipsis(name) ? "an axis of '...'"
                              : "the label '" + name.str() + "'";
}

/// Splits text into characters and ellipses.
static Names splitLabels(StringRef text) {
  Names names;
  while (!(text = text.ltrim()).empty()) {
    size_t length =
        text.starts_with("...") ? 3 : llvm::getNumBytesForUTF8(text.front());
    if (length == 1 && !llvm::isAlnum(text.front()))
      fail("'{0}' cannot be a label", text.front());
    names.push_back(text.take_front(length).str());
    text = text.substr(length);
  }
  return names;
}

/// Replaces an ellipsis by labels for `count` axes.
static Names expandEllipsis(Names names, int64_t count) {
  if (llvm::count(names, "...") > 1)
    fail("a tensor's labels have at most one '...'");
  auto *place = llvm::find(names, "...");
  if (place == names.end())
    return names;
  place = names.erase(place);
  for (int64_t axis = 1; axis <= count; ++axis)
    place = names.insert(place, "." + std::to_string(axis));
  return names;
}

static void checkLabelCount(const Names &names, Value tensor) {
  if (std::ssize(names) != rankOf(tensor))
    fail("expected {0} labels for {1}, got {2}", rankOf(tensor),
         typeOf(tensor).str(), names.size());
}

template <typename Labels>
static Axes findPositions(const Labels &wanted, const Labels &labels) {
  Axes positions;
  for (const auto &label : wanted)
    positions.push_back(llvm::find(labels, label) - labels.begin());
  return positions;
}

static Value transposeIfNeeded(Builder &builder, Value x, const Axes &perm) {
  return llvm::is_sorted(perm) ? x
                               : builder.op("transpose", {x, List::of(perm)});
}

namespace {

struct Labelled {
  Value tensor;
  Labels labels;
};

/// Axes of extent 1 are set aside at the start and put back at the end, which
/// is also how they broadcast.
class Einsum {
public:
  Einsum(Builder &builder, DType dtype) : builder(builder), dtype(dtype) {}

  void addOperand(Value tensor, StringRef text) {
    Names names = splitLabels(text);
    names = expandEllipsis(names, rankOf(tensor) - std::ssize(names) + 1);
    checkLabelCount(names, tensor);
    ellipsisRank =
        std::max<int64_t>(ellipsisRank, llvm::count_if(names, isFromEllipsis));
    Labelled operand;
    for (auto [name, extent] : llvm::zip_equal(names, shapeOf(tensor))) {
      int label = declare(name, extent);
      if (extent != 1)
        operand.labels.push_back(label);
    }
    operand.tensor = reshapeTo(tensor, operand.labels);
    takeDiagonals(operand);
    for (int label : operand.labels)
      ++labels[label].holders;
    tensors.push_back(operand);
  }

  /// As in NumPy: the ellipsis, then the labels that occur once, sorted.
  std::string implicitResult() const {
    std::string text = "...";
    for (const auto &[name, label] : numbers)
      if (!isFromEllipsis(name) && labels[label].mentions == 1)
        text += name;
    return text;
  }

  Value contractTo(StringRef text) {
    Labels all = findResultLabels(text);
    Network network;
    for (int label : all)
      if (labels[label].extent != 1) {
        network.result.push_back(label);
        ++labels[label].holders;
      }
    for (const Label &label : labels)
      network.extents.push_back(
          static_cast<double>(std::max<int64_t>(label.extent.max(), 1)));
    for (Labelled &operand : tensors) {
      sumPrivateLabels(operand);
      network.operands.push_back(operand.labels);
    }
    for (auto [left, right] : findContractionOrder(network)) {
      // The result's first axis then comes first, which may save a transpose.
      if (!network.result.empty() &&
          !llvm::is_contained(tensors[left].labels, network.result.front()) &&
          llvm::is_contained(tensors[right].labels, network.result.front()))
        std::swap(left, right);
      tensors.push_back(contract(tensors[left], tensors[right]));
    }
    const Labelled &last = tensors.back();
    return reshapeTo(
        transposeIfNeeded(builder, convert(last, dtype),
                          findPositions(network.result, last.labels)),
        all);
  }

private:
  struct Label {
    Expr extent = 1;
    /// In the equation's left side.
    int mentions = 0;
    /// The tensors that are yet to be contracted, and the result.
    int holders = 0;
  };

  int declare(const std::string &name, const Expr &extent) {
    int number = numbers.try_emplace(name, labels.size()).first->second;
    labels.resize(numbers.size());
    Label &label = labels[number];
    ++label.mentions;
    if (label.extent == 1)
      label.extent = extent;
    else if (extent != 1 && extent != label.extent)
      fail("{0} has the extents {1} and {2}", describeLabel(name), label.extent,
           extent);
    return number;
  }

  Labels findResultLabels(StringRef text) const {
    Labels found;
    for (const std::string &name :
         expandEllipsis(splitLabels(text), ellipsisRank)) {
      auto known = numbers.find(name);
      if (known == numbers.end())
        fail("no operand has {0}", describeLabel(name));
      if (llvm::is_contained(found, known->second))
        fail("the result has {0} twice", describeLabel(name));
      found.push_back(known->second);
    }
    return found;
  }

  Shape extentsOf(const Labels &chosen) const {
    return llvm::map_to_vector<4>(
        chosen, [&](int label) { return labels[label].extent; });
  }

  Value convert(const Labelled &x, DType to) {
    return builder.op("convert", {x.tensor, to});
  }

  Value reshapeTo(Value tensor, const Labels &chosen) {
    if (rankOf(tensor) == std::ssize(chosen))
      return tensor;
    return builder.op("reshape", {tensor, List::of(extentsOf(chosen))});
  }

  void takeDiagonals(Labelled &x) {
    for (int64_t axis = std::ssize(x.labels) - 1; axis > 0; --axis) {
      int64_t first = llvm::find(x.labels, x.labels[axis]) - x.labels.begin();
      if (first == axis)
        continue;
      x.tensor = builder.op("extract_diag", {x.tensor, first, axis});
      x.labels.erase(x.labels.begin() + axis);
    }
  }

  void sumPrivateLabels(Labelled &x) {
    auto isPrivate = [&](int label) { return labels[label].holders == 1; };
    Axes axes = findPositions<Labels>(
        llvm::filter_to_vector<8>(x.labels, isPrivate), x.labels);
    if (axes.empty())
      return;
    x.tensor = builder.op("reduce_sum", {convert(x, dtype), List::of(axes)});
    llvm::erase_if(x.labels, isPrivate);
  }

  Labelled contract(const Labelled &a, const Labelled &b) {
    Labels summed, batch;
    for (int label : a.labels)
      if (llvm::is_contained(b.labels, label))
        (--labels[label].holders == 1 ? summed : batch).push_back(label);
    Labels kept = batch;
    for (int label : llvm::concat<const int>(a.labels, b.labels))
      if (!llvm::is_contained(summed, label) &&
          !llvm::is_contained(batch, label))
        kept.push_back(label);

    if (summed.empty()) {
      auto spread = [&](const Labelled &x) {
        return builder.op("broadcast_in_dim",
                          {convert(x, dtype), List::of(extentsOf(kept)),
                           List::of(findPositions(x.labels, kept))});
      };
      return {builder.op("mul", {spread(a), spread(b)}), kept};
    }
    DType given =
        dtypeOf(a.tensor) == dtypeOf(b.tensor) ? dtypeOf(a.tensor) : dtype;
    return {
        builder.op("dot_general", {convert(a, given), convert(b, given),
                                   List::of(findPositions(summed, a.labels)),
                                   List::of(findPositions(summed, b.labels)),
                                   List::of(findPositions(batch, a.labels)),
                                   List::of(findPositions(batch, b.labels)),
                                   given == dtype ? Datum() : dtype}),
        kept};
  }

  Builder &builder;
  /// Of every step's result.
  DType dtype;
  std::map<std::string, int> numbers;
  std::vector<Label> labels;
  /// The operands, then the results of the steps.
  std::vector<Labelled> tensors;
  int64_t ellipsisRank = 0;
};

} // namespace

static Value einsum(Builder &builder, StringRef equation,
                    ArrayRef<Datum> operands, const Datum &out) {
  auto [left, right] = equation.split("->");
  auto terms = llvm::to_vector(llvm::split(left, ','));
  int64_t count = std::ssize(operands);
  if (count > limits::einsumOperands)
    fail("expected at most {0} operands, got {1}", limits::einsumOperands,
         count);
  if (std::ssize(terms) != count)
    fail("the equation has {0} operands, but the call has {1}", terms.size(),
         count);
  builder.spend(4 * count * count);

  DType dtype = commonType(operands);
  Einsum einsum(builder, out.is<None>() ? dtype : out.toDType("out"));
  for (auto [operand, term] : llvm::zip_equal(operands, terms)) {
    Value tensor = toTensor(builder, operand, "an operand", dtype);
    if (dtypeOf(tensor) != dtype)
      fail("expected operands of one type, got {0} and {1}", dtype,
           dtypeOf(tensor));
    einsum.addOperand(tensor, term);
  }
  return einsum.contractTo(equation.contains("->") ? right.str()
                                                   : einsum.implicitResult());
}

/// A string has a label in each character, and a list one in each entry.
static Names toModes(const Datum &given, StringRef what) {
  Names names;
  if (given.is<std::string>())
    names = splitLabels(given.toText(what));
  else
    for (const Datum &entry : given.toList(what))
      names.push_back(entry.is<std::string>() ? entry.str()
                                              : Datum(entry.toInt(what)).str());
  llvm::StringSet<> seen;
  for (const std::string &name : names)
    if (!seen.insert(name).second)
      fail("{0} has the label '{1}' twice", what, name);
  return names;
}

static Value reduceModes(Builder &builder, ArrayRef<Datum> given) {
  Value x = toTensor(builder, given[0], "x");
  Names all = toModes(given[1], "modes_a"), kept = toModes(given[2], "modes_c");
  checkLabelCount(all, x);
  for (const std::string &name : kept)
    if (!llvm::is_contained(all, name))
      fail("modes_a has no label '{0}'", name);

  std::string op = given[3].toText("op").str();
  SmallVector<Argument, 1> named;
  if (op == "var" || op == "std")
    named.push_back({given[4], "correction"});
  else if (llvm::is_contained({"sum", "prod", "max", "min"}, op))
    op.insert(0, "reduce_");
  else if (op != "mean")
    given[3].reject(
        R"(one of "var", "std", "sum", "prod", "max", "min", "mean")", "op");

  Axes reduced = otherAxes(all.size(), findPositions(kept, all));
  llvm::erase_if(all, [&](const std::string &name) {
    return !llvm::is_contained(kept, name);
  });
  return transposeIfNeeded(builder,
                           builder.op(op, {x, List::of(reduced)}, named),
                           findPositions(kept, all));
}

void defineEinsum(Builder &builder) {
  builder.define(
      {"einsum",
       {{"equation", std::nullopt, Parameter::Text},
        {"operands", std::nullopt, Parameter::Variadic},
        {"out", Datum()}},
       "NumPy's einsum, contracted pair by pair in a searched order. Any "
       "letter or digit is a label. Each step's result has the operands' type, "
       "or the wider type `out`",
       [&builder](ArrayRef<Datum> given) {
         return einsum(builder, given[0].toText("equation"), given[1].entries(),
                       given[2]);
       }});
  builder.define(
      {"reduce_modes",
       {{"x"},
        {"modes_a", std::nullopt, Parameter::Text},
        {"modes_c", std::nullopt, Parameter::Text},
        {"op", std::nullopt, Parameter::Text},
        {"correction", 0}},
       "Labels the axes with `modes_a`, a string or a list, keeps `modes_c` in "
       "that order, and reduces the rest by \"var\", \"std\", \"sum\", "
       "\"prod\", \"max\", \"min\" or \"mean\"",
       [&builder](ArrayRef<Datum> given) {
         return reduceModes(builder, given);
       }});
}

} // namespace kiln
