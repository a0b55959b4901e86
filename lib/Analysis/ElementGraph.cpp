#include "kiln/Analysis/ElementGraph.h"

#include "llvm/ADT/SetVector.h"

namespace kiln {

uint64_t identityOf(Combiner combiner, DType dtype) {
  if (combiner == Combiner::Sum)
    return 0;
  bool greatest = combiner == Combiner::Min || combiner == Combiner::ArgMin;
  if (belongsTo(dtype, Float)) {
    const llvm::fltSemantics &format =
        dtype == DType::F16    ? llvm::APFloat::IEEEhalf()
        : dtype == DType::BF16 ? llvm::APFloat::BFloat()
        : dtype == DType::F32  ? llvm::APFloat::IEEEsingle()
                               : llvm::APFloat::IEEEdouble();
    llvm::APFloat value = combiner == Combiner::Prod
                              ? llvm::APFloat::getOne(format)
                              : llvm::APFloat::getInf(format, !greatest);
    return value.bitcastToAPInt().getZExtValue();
  }
  if (combiner == Combiner::Prod)
    return 1;
  unsigned bits = dtype == DType::Bool ? 1 : 8 * bytesOf(dtype);
  uint64_t least = belongsTo(dtype, Signed) ? uint64_t{1} << (bits - 1) : 0;
  return greatest ? ~least & llvm::maskTrailingOnes<uint64_t>(bits) : least;
}

Index freshIndex(StringRef name, ArrayRef<Expr> shape) {
  Index index;
  for (auto [axis, extent] : llvm::enumerate(shape))
    index.push_back(Expr::index(format("{0}{1}", name, axis), extent));
  return index;
}

const Node *ElementGraph::dataOf(const Expr &variable) const {
  auto found = data.find(variable);
  return found == data.end() ? nullptr : found->second;
}

const Node *ElementGraph::add(Node node) {
  auto note = [&](const Expr &variable) {
    if (const Node *source = dataOf(variable)) {
      node.indices.push_back(source);
      node.variables.append(source->variables);
    } else if (variable.asAtom()->kind == Atom::Index) {
      node.variables.push_back(variable);
    }
  };
  node.expr.forEachVariable(note);
  for (const Expr &condition : node.conditions)
    condition.forEachVariable(note);
  for (const Node *operand : node.operands)
    node.variables.append(operand->variables);
  llvm::sort(node.variables);
  node.variables.erase(llvm::unique(node.variables), node.variables.end());
  if (node.kind == Node::Reduce)
    llvm::erase(node.variables, node.expr);
  return &storage.emplace_back(std::move(node));
}

const Node *ElementGraph::get(Value tensor, ArrayRef<Expr> index) {
  return get(tensor, index, false);
}

/// The conditions under which `index` is inside `tensor`, less those proved.
static SmallVector<Expr, 2> boundsOf(Value tensor, ArrayRef<Expr> index) {
  SmallVector<Expr, 2> conditions;
  for (auto [entry, extent] : llvm::zip_equal(index, shapeOf(tensor)))
    conditions.append({entry, extent - 1 - entry});
  llvm::erase_if(conditions, isNonNegative);
  return conditions;
}

const Node *ElementGraph::get(Value tensor, ArrayRef<Expr> index, bool unsure) {
  unsure = unsure && !boundsOf(tensor, index).empty();
  const Node *&node =
      known[{tensor.getAsOpaquePointer(), Index(index), unsure}];
  if (!node) {
    node = build(tensor, index, unsure);
    evaluations[tensor] = {evaluations.lookup(tensor).first + 1, node};
  }
  return node;
}

const Node *ElementGraph::build(Value tensor, ArrayRef<Expr> index,
                                bool unsure) {
  DType dtype = dtypeOf(tensor);
  if (typeOf(tensor).getElementCount() == 0)
    return constant(dtype, 0);
  Operation *op = tensor.getDefiningOp();
  if (!op || !computes(op))
    return load(tensor, index, unsure);
  if (auto splat = dyn_cast<ConstantOp>(op)) {
    uint64_t bits = 0;
    std::memcpy(&bits, splat.getBytes().data(), bytesOf(dtype));
    return constant(dtype, bits);
  }
  if (auto generator = dyn_cast<GeneratorOp>(op))
    return add({.kind = Node::Number,
                .dtype = dtype,
                .expr = generator.getNumber(index)});
  if (auto reduction = dyn_cast<ReductionOp>(op))
    return reduce(reduction, index, unsure);
  if (auto view = dyn_cast<ViewOp>(op)) {
    auto read = [&](Value source, ArrayRef<Expr> at, const Expr &last) {
      return readIndex(get(source, at, unsure), last);
    };
    return choose(view.getSources(index, read), dtype, 0, unsure);
  }
  Node node{.kind = Node::Apply, .dtype = dtype, .tensor = tensor};
  for (Value operand : op->getOperands())
    node.operands.push_back(get(operand, index, unsure));
  return add(std::move(node));
}

const Node *ElementGraph::load(Value tensor, ArrayRef<Expr> index,
                               bool unsure) {
  Node node{.kind = Node::Load,
            .dtype = dtypeOf(tensor),
            .tensor = tensor,
            .expr = linearize(index, shapeOf(tensor))};
  if (unsure)
    node.conditions = boundsOf(tensor, index);
  return add(std::move(node));
}

const Node *ElementGraph::constant(DType dtype, uint64_t bits) {
  return add({.kind = Node::Constant, .dtype = dtype, .bits = bits});
}

const Node *ElementGraph::choose(ArrayRef<Source> sources, DType dtype,
                                 uint64_t otherwise, bool unsure) {
  SmallVector<Source> possible;
  for (Source source : sources) {
    llvm::erase_if(source.conditions, isNonNegative);
    if (llvm::any_of(source.conditions,
                     [](const Expr &c) { return c.max() < 0; }))
      continue;
    possible.push_back(source);
    if (source.conditions.empty())
      break;
  }
  // A later source is evaluated even where an earlier one is chosen.
  unsure |= possible.size() > 1;
  const Node *rest = nullptr;
  for (const Source &source : llvm::reverse(possible)) {
    const Node *node =
        get(source.tensor, source.index, unsure || !source.conditions.empty());
    if (source.conditions.empty()) {
      rest = node;
    } else if (node->kind == Node::Load && !rest && otherwise == 0) {
      Node masked = *node;
      for (const Expr &condition : source.conditions)
        if (!llvm::is_contained(masked.conditions, condition))
          masked.conditions.push_back(condition);
      rest = add(std::move(masked));
    } else {
      rest = add({.kind = Node::Choose,
                  .dtype = dtype,
                  .operands = {node, rest ? rest : constant(dtype, otherwise)},
                  .conditions = source.conditions});
    }
  }
  return rest ? rest : constant(dtype, otherwise);
}

const Node *ElementGraph::reduce(ReductionOp op, ArrayRef<Expr> index,
                                 bool unsure) {
  Shape shape = op.getReducedShape();
  Value result = op->getResult(0);
  Node node{.kind = Node::Reduce,
            .dtype = dtypeOf(result),
            .tensor = result,
            .extent = product(shape),
            .combiner = op.getCombinerKind()};
  // Taking the first free name makes successive sweeps over one row share their
  // variable, and so their nodes.
  auto isTaken = [&](const Expr &entry) {
    bool taken = false;
    entry.forEachVariable([&](const Expr &variable) {
      const Node *source = dataOf(variable);
      taken |= source ? source->uses(node.expr) : variable == node.expr;
    });
    return taken;
  };
  node.expr = Expr::index("c", node.extent);
  for (int number = 0; llvm::any_of(index, isTaken); ++number)
    node.expr = Expr::index(format("k{0}", number), node.extent);

  for (const Source &factor :
       op.getFactors(index, delinearize(node.expr, shape))) {
    DType dtype = dtypeOf(factor.tensor);
    node.operands.push_back(
        choose(factor, dtype, identityOf(node.combiner, dtype), unsure));
  }
  return add(std::move(node));
}

Expr ElementGraph::readIndex(const Node *source, const Expr &last) {
  if (source->kind == Node::Number && bytesOf(source->dtype) == 8 &&
      isNonNegative(source->expr) && isNonNegative(last - source->expr))
    return source->expr;
  for (const auto &[variable, node] : data)
    if (node == source && variable.asAtom()->lhs == last + 1)
      return variable;
  Expr variable = Expr::index(format("d{0}", data.size()), last + 1);
  if (!variable.isConstant())
    data.emplace(variable, source);
  return variable;
}

static void collect(const Node *node, function_ref<bool(const Node *)> stopAt,
                    llvm::SetVector<const Node *> &found) {
  if (found.contains(node))
    return;
  if (!stopAt || !stopAt(node))
    for (const Node *operand :
         llvm::concat<const Node *const>(node->indices, node->operands))
      collect(operand, stopAt, found);
  found.insert(node);
}

SmallVector<const Node *>
collectNodes(ArrayRef<const Node *> roots,
             function_ref<bool(const Node *)> stopAt) {
  llvm::SetVector<const Node *> found;
  for (const Node *root : roots)
    collect(root, stopAt, found);
  return SmallVector<const Node *>(found.getArrayRef());
}

} // namespace kiln
