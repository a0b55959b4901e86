// The part of the emitter that writes PTX itself.
#include "kiln/Codegen/Emitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace LLVM = mlir::LLVM;

namespace kiln {

static StringRef constraintOf(Prim type) {
  if (isFloat(type))
    return type == Prim::F32 ? "f" : "d";
  return type == Prim::I16 ? "h" : type == Prim::I32 ? "r" : "l";
}

static Vals emitAssembly(Emitter &e, ArrayRef<Prim> types,
                         const llvm::Twine &text, ArrayRef<Val> inputs,
                         ArrayRef<Val> tied) {
  SmallVector<std::string> constraints;
  SmallVector<mlir::Type> results;
  SmallVector<mlir::Value> operands;
  for (Prim type : types) {
    constraints.push_back("=" + constraintOf(type).str());
    results.push_back(e.typeOf(type));
  }
  for (const Val &input : inputs) {
    constraints.emplace_back(constraintOf(input.type()));
    operands.push_back(input.value());
  }
  for (auto [number, value] : llvm::enumerate(tied)) {
    constraints.push_back(std::to_string(number));
    operands.push_back(value.value());
  }
  constraints.emplace_back("~{memory}");

  mlir::OpBuilder &b = e.builder();
  mlir::Type type =
      results.size() > 1
          ? LLVM::LLVMStructType::getLiteral(b.getContext(), results)
      : results.empty() ? mlir::Type()
                        : results[0];
  auto op = LLVM::InlineAsmOp::create(
      b, e.location(), type, operands, text.str(), llvm::join(constraints, ","),
      /*has_side_effects=*/true, false, LLVM::TailCallKind::None, nullptr,
      nullptr);
  Vals values;
  for (int64_t number = 0; number < static_cast<int64_t>(results.size());
       ++number)
    values.emplace_back(e, results.size() == 1
                               ? op.getRes()
                               : LLVM::ExtractValueOp::create(
                                     b, e.location(), op.getRes(), number)
                                     .getRes());
  return values;
}

Vals Emitter::assembly(const llvm::Twine &text, ArrayRef<Val> inputs,
                       ArrayRef<Val> tied) {
  return emitAssembly(
      *this, llvm::map_to_vector(tied, [](const Val &x) { return x.type(); }),
      text, inputs, tied);
}

Vals Emitter::assemblyGiving(ArrayRef<Prim> types, const llvm::Twine &text,
                             ArrayRef<Val> inputs) {
  return emitAssembly(*this, types, text, inputs, {});
}

Val Emitter::addressOf(Val pointer, Prim type) {
  return {*this,
          LLVM::PtrToIntOp::create(ops, place, typeOf(type), pointer.value())};
}

void Emitter::awaitEarlierKernels() {
  if (description.earlyLaunch)
    assembly("griddepcontrol.launch_dependents;\n\tgriddepcontrol.wait;");
}

} // namespace kiln
