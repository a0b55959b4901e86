#include "Evaluator.h"

#include "kiln/Analysis/Demand.h"
#include "kiln/Analysis/Static.h"
#include "kiln/Analysis/Windows.h"

namespace kiln {

Evaluator::Evaluator(Emitter &e, BlueprintOp blueprint, const Frame &frame)
    : e(e), frame(frame), indices(e), buffers(e, indices),
      inexact(findInexactOps(blueprint)) {
  for (Value input : blueprint.getInputs()) {
    if (isStored(input))
      weights.insert(static_cast<int>(arrays.size()));
    arrays.push_back({e.addBuffer(false), storageTypeOf(dtypeOf(input))});
  }
  for (Value output : blueprint.getOutputs())
    arrays.push_back({e.addBuffer(true), storageTypeOf(dtypeOf(output))});
  for (const Expr &dim : blueprint->getParentOfType<ProgramOp>().getDims())
    indices.bind(dim, e.addInteger());
}

int Evaluator::bufferOf(const Node &load) {
  return static_cast<int>(
      cast<mlir::BlockArgument>(load.tensor).getArgNumber());
}

int Evaluator::bufferOf(const Store &store) const {
  return static_cast<int>(arrays.size() - frame.stores.size()) + store.result;
}

std::optional<Evaluator::Key> Evaluator::keyOf(const Node *node,
                                               const Point &point) {
  Key key{node, {}};
  for (const Expr &variable : node->variables) {
    std::optional<Expr> value = point.valueOf(variable);
    if (!value)
      return std::nullopt;
    key.second.push_back(*value);
  }
  return key;
}

Val Evaluator::find(const Node *node, const Point &point) const {
  std::optional<Key> key = keyOf(node, point);
  auto found = key ? values.find(*key) : values.end();
  if (found == values.end())
    return {};
  auto [value, block] = found->second;
  return block->getParent()->isAncestor(
             e.builder().getInsertionBlock()->getParent())
             ? value
             : Val();
}

void Evaluator::define(const Node *node, const Point &point, Val value) {
  std::optional<Key> key = keyOf(node, point);
  assert(key && "the point lacks one of the node's axes");
  values[*key] = {value, e.builder().getInsertionBlock()};
}

Val Evaluator::get(const Node *node, const Point &point) {
  Val value = find(node, point);
  if (!value.isEmitted())
    define(node, point, value = compute(node, point));
  return value;
}

Val Evaluator::compute(const Node *node, const Point &point) {
  switch (node->kind) {
  case Node::Load:
    return load(node, point);
  case Node::Constant:
    return constantOf(e, node->dtype, node->bits);
  case Node::Number: {
    Val number = indices.emit(resolve(node->expr, point));
    return convertElement(number,
                          number.type() == Prim::I32 ? DType::I32 : DType::I64,
                          node->dtype);
  }
  case Node::Apply:
    return apply(node, point);
  case Node::Choose: {
    Val first = indices.holds(
        llvm::map_to_vector(node->conditions,
                            [&](const Expr &c) { return resolve(c, point); }),
        point.lanes());
    if (!first.isEmitted() || first.asInteger())
      return get(node->operands[first.isEmitted() && first.asInteger() == 0],
                 point);
    Val one = get(node->operands[0], point),
        other = get(node->operands[1], point);
    return select(first, one, other);
  }
  case Node::Reduce:
    return reduce(node, point);
  }
  llvm_unreachable("not a kind of node");
}

Expr Evaluator::resolve(const Expr &expr, const Point &point) {
  return expr.substitute([&](const Expr &variable) -> std::optional<Expr> {
    return frame.graph.dataOf(variable) ? readIndex(variable, point)
                                        : point.valueOf(variable);
  });
}

Expr Evaluator::readIndex(const Expr &variable, const Point &point) {
  const Node *source = frame.graph.dataOf(variable);
  Val value = get(source, point);
  auto &[name, clamped] = data[{variable, value.value().getAsOpaquePointer()}];
  if (clamped.isEmitted() && e.canUse(clamped))
    return name;
  const Expr &extent = variable.asAtom()->lhs;
  Prim type = bytesOf(source->dtype) == 8 || extent.max() > INT32_MAX
                  ? Prim::I64
                  : Prim::I32;
  Val last = indices.emit(extent - 1, type);
  if (belongsTo(source->dtype, Signed)) {
    clamped = min(max(convert(value, type), 0), last);
  } else {
    value = convertUnsigned(value, type);
    clamped = select(lessUnsigned(value, last), value, last);
  }
  return name = indices.name(clamped, extent);
}

Index Evaluator::conditionsOf(const Node *load, const Expr &offset,
                              const Point &point) {
  Index conditions;
  for (const Expr &condition : load->conditions)
    conditions.push_back(resolve(condition, point));
  llvm::erase_if(conditions, isNonNegative);
  // Outside the frame, any element of the tensor will do.
  Index guards = point.guards(load);
  if (!guards.empty() &&
      !(isNonNegative(offset) &&
        isNonNegative(typeOf(load->tensor).getElementCount() - 1 - offset)))
    conditions.append(guards);
  return conditions;
}

/// The same test, in a form that neighbouring lanes and vectors may share.
static Expr reduceCondition(Expr condition, int lanes) {
  if (Expr coarse = floorDiv(condition, lanes);
      condition.uses(laneVariable(lanes)) && !coarse.uses(laneVariable(lanes)))
    condition = coarse;
  return floorDiv(
      condition,
      std::max<int64_t>((condition - condition.constant()).divisor(), 1));
}

Val Evaluator::read(const Node *load, const Expr &offset, int lanes,
                    ArrayRef<Expr> conditions) {
  Index key;
  for (const Expr &condition : conditions)
    key.push_back(reduceCondition(condition, lanes));
  llvm::erase_if(key, isNonNegative);
  key.push_back(offset);
  Val &value = loads[{bufferOf(*load), key}];
  if (!value.isEmitted() || !e.canUse(value))
    value = fromStorage(
        buffers.load(arrays[bufferOf(*load)], offset, lanes, conditions),
        load->dtype);
  return value;
}

// A GPU loads only aligned vectors. Lanes that are a known distance from such a
// place, as in a stencil, are picked from the vectors that hold them.
Val Evaluator::load(const Node *node, const Point &point) {
  Expr offset = resolve(node->expr, point);
  Index conditions = conditionsOf(node, offset, point);
  int lanes = point.lanes();
  Expr lane = laneVariable(lanes), first = offset.substitute(lane, 0);
  Expr stride = offset.strideOf(lane).value_or(0);
  Expr base = first - first.constant();
  bool isNear = stride == 2 || (stride == 1 && first.constant() % lanes != 0);
  if (!e.target().isThreaded() || !isNear || !node->indices.empty() ||
      lanes * bytesOf(node->dtype) > 16 || base.divisor() % lanes != 0 ||
      mod(typeOf(node->tensor).getElementCount(), lanes) != 0)
    return read(node, offset, lanes, conditions);
  Vals picked;
  for (int each = 0; each < lanes; ++each) {
    int64_t place = first.constant() + each * stride.constant();
    int64_t within = llvm::mod(place, int64_t{lanes});
    Index own = llvm::map_to_vector<4>(conditions, [&](const Expr &condition) {
      return condition.substitute(lane, each);
    });
    picked.push_back(read(node, base + (place - within) + lane, lanes,
                          own)[static_cast<int>(within)]);
  }
  return pack(picked);
}

Val Evaluator::shared(const Node *node, ArrayRef<Val> operands,
                      function_ref<Val()> emit) {
  auto identify = [](const Val &x) -> const void * {
    return x.value().getAsOpaquePointer();
  };
  Val &value = results[{node, llvm::map_to_vector(operands, identify)}];
  if (!value.isEmitted() || !e.canUse(value))
    value = emit();
  return value;
}

Val Evaluator::apply(const Node *node, const Point &point) {
  Vals operands;
  for (const Node *operand : node->operands)
    operands.push_back(get(operand, point));
  return shared(node, operands, [&] {
    return emitElementwise(cast<ElementwiseOp>(node->op()), operands,
                           !inexact.contains(node->op()));
  });
}

Vals Evaluator::addTerm(const Node *node, const Point &point,
                        ArrayRef<Val> running) {
  Vals operands;
  for (const Node *operand : node->operands)
    operands.push_back(get(operand, point));
  return Reducer(*node).add(running, operands, [&](Prim type) {
    return indices.emit(resolve(node->expr, point), type);
  });
}

Val Evaluator::reduce(const Node *node, const Point &point) {
  Reducer reducer(*node);
  Axis axis;
  axis.variable = node->expr;
  axis.extent = node->extent;
  if (!node->extent.isConstant()) {
    return reducer.finish(indices.loop(
        node->extent, reducer.identity(e, point.lanes()),
        [&](const Expr &term, ArrayRef<Val> running) {
          return addTerm(node, point.with(axis, {term, true}), running);
        }));
  }
  Points terms;
  Vals operands;
  for (int64_t term = 0; term < node->extent.constant(); ++term)
    terms.push_back(point.with(axis, {term, true}));
  preload(node->operands, terms);
  for (const Point &term : terms)
    for (const Node *operand : node->operands)
      operands.push_back(get(operand, term));
  return shared(node, operands, [&] {
    Vals running;
    for (const Point &term : terms)
      running = addTerm(node, term, running);
    return reducer.finish(running.empty() ? reducer.identity(e, 1) : running);
  });
}

void Evaluator::hoist(ArrayRef<const Node *> roots, const Point &point) {
  auto isKnown = [&](const Node *node) {
    return find(node, point).isEmitted();
  };
  for (const Node *node : collectNodes(roots, isKnown))
    if (keyOf(node, point))
      get(node, point);
}

/// Neighbours share most of their terms' operands. Taking one term at a time
/// for all of them keeps few of those in registers.
static void reduceTogether(Evaluator &evaluator, const Node *node,
                           ArrayRef<Point> points) {
  Axis axis;
  axis.variable = node->expr;
  axis.extent = node->extent;
  SmallVector<Vals> running(points.size());
  for (int64_t term = 0; term < node->extent.constant(); ++term)
    for (auto [point, sum] : llvm::zip_equal(points, running))
      sum = evaluator.addTerm(node, point.with(axis, {term, true}), sum);
  for (auto [point, sum] : llvm::zip_equal(points, running))
    evaluator.define(node, point, Reducer(*node).finish(sum));
}

void Evaluator::preload(ArrayRef<const Node *> roots, ArrayRef<Point> points) {
  if (points.size() < 2)
    return;
  auto isKnown = [&](const Node *node) {
    return find(node, points[0]).isEmitted();
  };
  for (const Node *node : collectNodes(roots, isKnown)) {
    if (!keyOf(node, points[0]) || isKnown(node))
      continue;
    if (node->kind == Node::Reduce && isStencil(node->op()))
      reduceTogether(*this, node, points);
    if (node->kind != Node::Load)
      continue;
    Index offsets;
    bool isPlain = node->indices.empty() && points[0].lanes() > 1;
    for (const Point *point = points.begin(); isPlain && point != points.end();
         ++point) {
      offsets.push_back(resolve(node->expr, *point));
      isPlain = conditionsOf(node, offsets.back(), *point).empty() &&
                offsets[0].strideOf(laneVariable(point->lanes())) != 1;
    }
    Vals block = isPlain ? buffers.loadBlock(arrays[bufferOf(*node)], offsets,
                                             points[0].lanes())
                         : Vals();
    for (auto [point, offset, stored] : llvm::zip(points, offsets, block)) {
      Val &value = loads[{bufferOf(*node), {offset}}];
      if (!value.isEmitted() || !e.canUse(value))
        value = fromStorage(stored, node->dtype);
    }
    // A GPU's thread waits at its first use of a load, so all are made first.
    if (e.target().isThreaded())
      for (const Point &point : points)
        get(node, point);
  }
}

void Evaluator::computeTogether(ArrayRef<const Node *> roots,
                                ArrayRef<Point> points,
                                ArrayRef<const Node *> unknown) {
  auto isKnown = [&](const Node *node) {
    return find(node, points[0]).isEmitted();
  };
  int lanes = points[0].lanes();
  llvm::DenseSet<const Node *> skipped(unknown.begin(), unknown.end());
  for (const Node *node : collectNodes(roots, isKnown)) {
    if (!keyOf(node, points[0]) ||
        (!isKnown(node) && llvm::any_of(node->operands, [&](const Node *x) {
          return skipped.contains(x);
        })))
      skipped.insert(node);
    if (skipped.contains(node) || node->kind != Node::Apply || isKnown(node) ||
        cast<ElementwiseOp>(node->op()).getCost() < 8)
      continue;
    Vals operands;
    for (const Node *operand : node->operands) {
      Vals each;
      for (const Point &point : points)
        for (int lane = 0; lane < lanes; ++lane)
          each.push_back(get(operand, point)[lane]);
      bool isShared = llvm::all_of(
          each, [&](const Val &x) { return x.value() == each[0].value(); });
      operands.push_back(isShared ? each[0] : pack(each));
    }
    Val all = emitElementwise(cast<ElementwiseOp>(node->op()), operands,
                              !inexact.contains(node->op()));
    for (int64_t first = 0; const Point &point : points) {
      define(node, point,
             all.lanes() == 1 ? all
                              : kiln::shuffle(all, all,
                                              llvm::to_vector(llvm::seq(
                                                  first, first + lanes))));
      first += lanes;
    }
  }
}

void Evaluator::store(ArrayRef<Store> stores, ArrayRef<Point> points) {
  preload(llvm::map_to_vector(stores,
                              [](const Store &store) { return store.node; }),
          points);
  int lanes = points[0].lanes();
  bool isInside = llvm::all_of(
      points, [](const Point &point) { return point.guards().empty(); });
  auto valueOf = [&](const Store &store, const Point &point) {
    return toStorage(get(store.node, point), store.node->dtype);
  };
  SmallVector<const Store *> oneByOne;
  for (const Store &store : stores) {
    if (isInside && lanes > 1 &&
        resolve(store.offset, points[0]).strideOf(laneVariable(lanes)) != 1) {
      Index offsets;
      Vals stored;
      for (const Point &point : points) {
        offsets.push_back(resolve(store.offset, point));
        stored.push_back(valueOf(store, point));
      }
      if (buffers.storeBlock(arrays[bufferOf(store)], offsets, lanes, stored))
        continue;
    }
    oneByOne.push_back(&store);
  }
  for (const Point &point : points)
    for (const Store *store : oneByOne)
      buffers.store(arrays[bufferOf(*store)], resolve(store->offset, point),
                    lanes, valueOf(*store, point), point.guards());
}

Val Evaluator::addressOf(const Node *load, const Point &point) {
  return e.addressOf(arrays[bufferOf(*load)].base, Prim::I64) +
         indices.emit(resolve(load->expr, point) * bytesOf(load->dtype),
                      Prim::I64);
}

Val Evaluator::loadWords(const Node *load, const Point &point,
                         ArrayRef<Expr> conditions) {
  Expr chunk = floorDiv(resolve(load->expr, point), 16 / bytesOf(load->dtype));
  return buffers.load({arrays[bufferOf(*load)].base, Prim::I32},
                      chunk * 4 + laneVariable(4), 4, conditions);
}

void Evaluator::bypassCaches() {
  for (const Store &store : frame.stores)
    arrays[bufferOf(store)].bypass =
        typeOf(store.tensor).getElementCount() ==
        frame.batch.extent * frame.row.extent * frame.column.extent;
}

void Evaluator::prefetch(const Node *node, const Point &point) {
  if (node->kind == Node::Load && node->indices.empty())
    prefetch(bufferOf(*node), resolve(node->expr, point));
}

void Evaluator::prefetch(int buffer, const Expr &offset) {
  // The load may belong to a sum inside the element, whose term is not known.
  if (!indices.knows(offset))
    return;
  const Array &array = arrays[buffer];
  e.prefetch(array.base,
             indices.emit(offset * (bitsOf(array.type) / 8), Prim::I64));
}

} // namespace kiln
