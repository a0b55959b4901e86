#include "OpBatch.h"

#include "kiln/Codegen/Elements.h"
#include "kiln/Reference/Interpreter.h"
#include "kiln/Tensor/Elements.h"

#include <catch2/catch.hpp>
#include <numeric>

namespace kiln {

Tensor tensorOf(DType dtype, Numbers values) {
  for (size_t i = 0; values.size() % elementsPerGroup; ++i)
    values.push_back(values[i]);
  Tensor tensor(dtype, {std::ssize(values)});
  store<long double>(tensor, 0, values);
  return tensor;
}

Tensor scalarOf(DType dtype, long double value) {
  Tensor tensor(dtype, {});
  store<long double>(tensor, 0, value);
  return tensor;
}

Numbers numbersOf(const Tensor &tensor, int64_t count) {
  std::vector<int64_t> offsets(count);
  if (!tensor.shape().empty())
    std::iota(offsets.begin(), offsets.end(), 0);
  Numbers values(count);
  load(tensor, 0, offsets, values.data());
  return values;
}

std::string OpBatch::Use::describe(int64_t position) const {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << (exact ? "" : "cheap ") << op->getName() << op->getAttrDictionary();
  for (const Tensor &operand : operands)
    os << ' ' << operand.typeName() << ' '
       << llvm::format("%.21Lg", numbersOf(operand, position + 1).back());
  return text;
}

static MLIRContext *dialectContext() {
  kernelContext().loadDialect<KilnDialect>();
  return &kernelContext();
}

OpBatch::OpBatch(int64_t size) : size(size), builder(dialectContext()) {
  program = ProgramOp::create(builder, builder.getUnknownLoc(), Shape());
  builder.setInsertionPointToEnd(program->getBody());
}

Value OpBatch::inputFor(const Tensor &tensor) {
  for (auto &[op, known] : inputs)
    if (known.bytes().data() == tensor.bytes().data())
      return op->getResult(0);
  auto type =
      TensorType::get(builder.getContext(), tensor.dtype(), Shape{size});
  auto input = InputOp::create(builder, builder.getUnknownLoc(), type,
                               format("x{0}", inputs.size()), nullptr);
  inputs[input] = tensor;
  return input;
}

void OpBatch::add(StringRef name, ArrayRef<Tensor> operands, bool exact,
                  ArrayRef<mlir::NamedAttribute> attributes) {
  mlir::OperationState state(builder.getUnknownLoc(), format("kiln.{0}", name));
  for (const Tensor &operand : operands)
    state.addOperands(inputFor(operand));
  state.addAttributes(attributes);
  REQUIRE(succeeded(
      state.name.getInterface<mlir::InferTypeOpInterface>()->inferReturnTypes(
          builder.getContext(), state.location, state.operands,
          builder.getDictionaryAttr(attributes), nullptr, {}, state.types)));
  Operation *op = builder.create(state);
  OutputOp::create(builder, state.location, format("y{0}", list.size()),
                   op->getResult(0));
  list.push_back(
      {cast<ElementwiseOp>(op), SmallVector<Tensor, 3>(operands), exact});
}

SmallVector<Tensor> OpBatch::interpret() const {
  NamedTensors named = kiln::interpret(*program, {}, [&](Operation *op) {
    Tensor x = inputs.lookup(op);
    return x.shape().empty() ? tensorOf(x.dtype(), numbersOf(x, size)) : x;
  });
  SmallVector<Tensor> results;
  for (size_t i = 0; i < list.size(); ++i)
    results.push_back(named.at(format("y{0}", i)));
  return results;
}

static Val constantOf(Emitter &e, const Tensor &scalar) {
  int64_t bits = 0;
  std::memcpy(&bits, scalar.bytes().data(), scalar.bytes().size());
  Prim type = storageTypeOf(scalar.dtype());
  return bitcast(e.integer(integerOf(bitsOf(type)), bits), type);
}

void OpBatch::emit(Emitter &e, int lanes, int threads) const {
  Val first =
      (e.groupId() * threads + convert(e.threadId(), Prim::I64)) * lanes;
  llvm::DenseMap<Value, Val> values;
  for (const auto &[op, tensor] : inputs) {
    Address address{e.addBuffer(false), first};
    DType dtype = tensor.dtype();
    values[op->getResult(0)] = fromStorage(
        tensor.shape().empty() ? constantOf(e, tensor)
                               : e.load(address, storageTypeOf(dtype), lanes),
        dtype);
  }
  for (const Use &use : list) {
    Vals operands;
    for (Value operand : use.op->getOperands())
      operands.push_back(values.at(operand));
    Val result = toStorage(emitElementwise(use.op, operands, use.exact),
                           dtypeOf(use.op->getResult(0)));
    e.store({e.addBuffer(true), first}, splat(result, lanes));
  }
}

SmallVector<Tensor> OpBatch::run(const Device &device) const {
  SmallVector<Tensor> buffers(llvm::make_second_range(inputs));
  for (const Use &use : list)
    buffers.emplace_back(dtypeOf(use.op->getResult(0)), size);
  device.run(size / (device.lanes * device.threads), buffers,
             [&](Emitter &e) { emit(e, device.lanes, device.threads); });
  return SmallVector<Tensor>(ArrayRef(buffers).take_back(list.size()));
}

} // namespace kiln
