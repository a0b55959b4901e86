// Each complex value gets up to three real forms, and whichever go unused are
// dead code:
//
// - its two parts, which all arithmetic uses;
// - pairs, as they lie in memory: a last axis of two. A product of matrices
//   takes and gives these. With b expanded to [[re, im], [-im, re]], it is one
//   real product of twice the depth and twice the width;
// - for a c64 that has only been moved since it left memory, u64 words.
//
// Only declarations, loops and branches keep their complex types, by way of
// kiln.alias.
#include "ComplexMath.h"
#include "kiln/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace kiln::cells;

namespace kiln {
namespace {

bool isComplex(Value value) { return belongsTo(dtypeOf(value), Complex); }

Shape withLastAxis(ArrayRef<Expr> shape, int64_t extent) {
  Shape longer(shape);
  longer.push_back(extent);
  return longer;
}

struct Forms {
  Value re, im, pairs, words;
};

class Lowering {
public:
  explicit Lowering(ProgramOp program) : b(program) {}

  void run(mlir::Block &block) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      if (isa<AliasOp>(op) || (llvm::none_of(op->getOperands(), isComplex) &&
                               llvm::none_of(op->getResults(), isComplex)))
        continue;
      b.setLoc(op->getLoc());
      b.setInsertionPoint(op);
      if (!isa<TensorOp>(op)) {
        keep(op);
        continue;
      }
      Forms lowered = lower(op);
      if (Value result = op->getResult(0); isComplex(result))
        forms[result] = lowered;
      else
        result.replaceAllUsesWith(lowered.re);
    }
  }

private:
  Parts partsOf(Value value) {
    if (!isComplex(value))
      return {{b, value}};
    return {{b, forms.at(value).re}, {b, forms.at(value).im}};
  }

  static Forms formsOf(const Parts &z) { return {z.re.value(), z.im.value()}; }

  /// The parts as a new axis.
  Value stack(Value first, Value second, int64_t axis) {
    Shape shape = insertAxes(shapeOf(first), axis, {1});
    return ConcatenateOp::create(
        b, mlir::ValueRange{b.reshape(first, shape), b.reshape(second, shape)},
        axis);
  }

  Value pairsOf(const Forms &z) { return stack(z.re, z.im, rankOf(z.re)); }

  Forms fromPairs(Value pairs) {
    Shape shape(ArrayRef(shapeOf(pairs)).drop_back());
    auto part = [&](int64_t number) {
      return b.reshape(
          SliceOp::create(b, pairs,
                          withLastAxis(Shape(shape.size(), 0), number),
                          withLastAxis(shape, number + 1), Axes()),
          shape);
    };
    return {part(0), part(1), pairs};
  }

  void keep(Operation *op) {
    for (mlir::OpOperand &operand : op->getOpOperands()) {
      Value value = operand.get();
      if (!isComplex(value))
        continue;
      const Forms &z = forms.at(value);
      Value stored = z.words ? z.words : z.pairs ? z.pairs : pairsOf(z);
      operand.set(AliasOp::create(b, stored, dtypeOf(value), shapeOf(value)));
    }
    b.setInsertionPointAfter(op);
    for (Value result : op->getResults()) {
      if (!isComplex(result))
        continue;
      Forms z =
          fromPairs(AliasOp::create(b, result, realTypeOf(dtypeOf(result)),
                                    withLastAxis(shapeOf(result), 2)));
      if (dtypeOf(result) == DType::C64)
        z.words = AliasOp::create(b, result, DType::U64, shapeOf(result));
      forms[result] = z;
    }
  }

  Forms lower(ConstantOp op) {
    DType real = realTypeOf(dtypeOf(op));
    ArrayRef<int64_t> shape = op.getValue().getType().getShape();
    ArrayRef<char> bytes = op.getBytes();
    Forms z;
    if (op.isSplat())
      z = {ConstantOp::create(b, real, shape, bytes.take_front(bytesOf(real))),
           ConstantOp::create(b, real, shape, bytes.take_back(bytesOf(real)))};
    else
      z = fromPairs(ConstantOp::create(b, real, joinAxes(shape, {2}), bytes));
    if (real == DType::F32)
      z.words = ConstantOp::create(b, DType::U64, shape, bytes);
    return z;
  }

  /// `op` on one form of its operands; null if one of them lacks it.
  Value repeatOn(Operation *op, Value Forms::*form, DType dtype) {
    SmallVector<Value> operands;
    for (Value operand : op->getOperands())
      operands.push_back(isComplex(operand) ? forms.at(operand).*form
                                            : operand);
    if (llvm::is_contained(operands, Value()))
      return nullptr;
    return repeatOp(b, op, operands, typeOf(op->getResult(0)).with(dtype));
  }

  /// For an op that treats the two parts alike and apart.
  Forms lowerLinear(Operation *op) {
    Value result = op->getResult(0);
    DType real = realTypeOf(dtypeOf(result));
    Forms z{repeatOn(op, &Forms::re, real), repeatOn(op, &Forms::im, real)};
    if (isa<ReduceSumSquaresOp>(op))
      return {AddOp::create(b, z.re, z.im)};
    if (!isa<ViewOp>(op) || !isComplex(result))
      return z;
    if (real == DType::F32)
      z.words = repeatOn(op, &Forms::words, DType::U64);
    Value pairs = forms.at(op->getOperand(0)).pairs;
    if (auto transpose = dyn_cast<TransposeOp>(op); transpose && pairs)
      z.pairs =
          b.transpose(pairs, joinAxes(transpose.getPerm(), {rankOf(result)}));
    if (auto reshape = dyn_cast<ReshapeOp>(op);
        reshape && pairs && reshape.getOrder() == "C")
      z.pairs = b.reshape(pairs, withLastAxis(shapeOf(result), 2));
    return z;
  }

  Forms lower(DotGeneralOp dot) {
    // Expanding the second factor gives the result in order. It doubles the
    // factor, so a much smaller first one is expanded in its place.
    auto sizeOf = [](Value x) { return typeOf(x).getElementCount().max(); };
    int expanded = 2 * sizeOf(dot.getA()) >= sizeOf(dot.getB());
    Forms plain = forms.at(dot->getOperand(1 - expanded));
    Value left =
        plain.pairs ? plain.pairs : MaterializeOp::create(b, pairsOf(plain));
    std::array<Axes, 3> groups = groupAxesOf(dot, 1 - expanded);
    groups[2].push_back(rankOf(plain.re));
    left = b.flatten(left, groups);

    groups = groupAxesOf(dot, expanded);
    std::swap(groups[1], groups[2]);
    Forms other = forms.at(dot->getOperand(expanded));
    Value re = b.flatten(other.re, groups), im = b.flatten(other.im, groups);
    Value upper = stack(re, im, 3), lower = stack(NegOp::create(b, im), re, 3);
    Value right = b.flatten(MaterializeOp::create(b, stack(upper, lower, 2)),
                            {Axes{0}, Axes{1, 2}, Axes{3, 4}});

    Value sum = DotGeneralOp::create(
        b, left, right, Axes{2}, Axes{1}, Axes{0}, Axes{0},
        DTypeAttr::get(b.getContext(), realTypeOf(dtypeOf(dot))));
    sum = b.reshape(sum, {shapeOf(re)[0], shapeOf(left)[1], shapeOf(re)[2], 2});
    if (!expanded)
      sum = b.transpose(sum, {0, 2, 1, 3});
    return fromPairs(b.reshape(sum, withLastAxis(shapeOf(dot), 2)));
  }

  Forms lower(ConvOp op) {
    Parts x = partsOf(op.getX()), w = partsOf(op.getW());
    TensorType type = typeOf(op).with(realTypeOf(dtypeOf(op)));
    op.setOut(type.getDType());
    auto conv = [&](In one, In other) {
      return Cell(b, repeatOp(b, op, {one.value(), other.value()}, type));
    };
    return formsOf({conv(x.re, w.re) - conv(x.im, w.im),
                    conv(x.re, w.im) + conv(x.im, w.re)});
  }

  /// The products of `count` windows along `axis`, which is padded with ones.
  Parts multiplyWindows(Parts z, size_t axis, const Expr &count, int64_t window,
                        int64_t stride, int64_t padding, int64_t dilation) {
    Shape shape = shapeOf(z.re.value()), low(shape.size(), 0), high = low;
    low[axis] = padding;
    high[axis] = count * stride + window * dilation - padding - shape[axis];
    Value one = ConstantOp::create(b, z.re.dtype(), 1.0);
    Value re = PadOp::create(b, z.re.value(), one, low, high, Axes());
    Value im = PadOp::create(b, z.im.value(), Value(), low, high, Axes());
    Axes strides(shape.size(), 1);
    strides[axis] = stride;
    for (int64_t tap = 0; tap < window; ++tap) {
      low[axis] = tap * dilation;
      shape[axis] = low[axis] + count * stride;
      Parts factor{{b, SliceOp::create(b, re, low, shape, strides)},
                   {b, SliceOp::create(b, im, low, shape, strides)}};
      z = tap == 0 ? factor : z * factor;
    }
    return z;
  }

  Forms lower(ReduceWindowOp op) {
    auto entry = [](ArrayRef<int64_t> list, size_t at, int64_t otherwise) {
      return list.empty() ? otherwise : list[at];
    };
    Parts z = partsOf(op.getX());
    for (auto [axis, window] : llvm::enumerate(op.getWindow()))
      z = multiplyWindows(z, axis, shapeOf(op)[axis], window,
                          entry(op.getStrides(), axis, 1),
                          entry(op.getPadding(), 2 * axis, 0),
                          entry(op.getDilation(), axis, 1));
    return formsOf(z);
  }

  Forms lower(ReduceProdOp op) {
    std::array groups{otherAxes(rankOf(op.getX()), op.getAxes()),
                      Axes(op.getAxes())};
    Forms x = forms.at(op.getX());
    Parts z{{b, b.flatten(x.re, groups)}, {b, b.flatten(x.im, groups)}};
    for (Expr count = shapeOf(z.re.value())[1]; count != 1;) {
      count = count.max() <= 2 ? 1 : ceilDiv(count, 2);
      z = multiplyWindows(z, 1, count, 2, 2, 0, 1);
    }
    return {b.reshape(z.re.value(), shapeOf(op)),
            b.reshape(z.im.value(), shapeOf(op))};
  }

  Forms lower(Operation *op) {
    if (isa<ElementwiseOp>(op))
      return formsOf(
          applyToParts(op, llvm::map_to_vector(op->getOperands(), [&](Value x) {
                         return partsOf(x);
                       })));
    if (auto counter = dyn_cast<IotaOp>(op)) {
      Cell re = iota(b, realTypeOf(counter.getDtype()), counter.getShape(),
                     counter.getAxis());
      return formsOf({re, Cell(0).like(re)});
    }
    if (auto window = dyn_cast<ReduceWindowOp>(op);
        window && window.getCombiner() == "mul")
      return lower(window);
    return llvm::TypeSwitch<Operation *, Forms>(op)
        .Case<ConstantOp, DotGeneralOp, ConvOp, ReduceProdOp>(
            [&](auto each) { return lower(each); })
        .Default([&](Operation *linear) { return lowerLinear(linear); });
  }

  ViewBuilder b;
  llvm::DenseMap<Value, Forms> forms;
};

} // namespace

void lowerComplex(ProgramOp program) {
  mlir::Block &body = *program.getBody();
  if (llvm::none_of(body, [](Operation &op) {
        return llvm::any_of(op.getResults(), isComplex);
      }))
    return;
  // Kernels do not reach across an alias, so these go out of their way.
  auto ops = llvm::to_vector(llvm::make_pointer_range(body));
  for (Operation *op : llvm::reverse(ops))
    if (isa<InputOp, WeightOp>(op))
      op->moveBefore(&body, body.begin());
  for (Operation *op : ops)
    if (isa<OutputOp>(op))
      op->moveBefore(&body, body.end());
  Lowering(program).run(body);
  removeDeadOps(program);
}

} // namespace kiln
