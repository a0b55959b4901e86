// Builds one function on the machine model: arguments, structured control flow,
// memory and threads. Val.h has the arithmetic.
#ifndef KILN_CODEGEN_EMITTER_H
#define KILN_CODEGEN_EMITTER_H

#include "kiln/Codegen/Val.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace kiln {

/// Loads the dialects that kernels are made of.
void loadKernelDialects(mlir::MLIRContext &context);

/// Element `offset` + `displacement` from `base`. A scalar offset is that of
/// the first of consecutive lanes; a vector has one for each lane.
struct Address {
  Val base, offset;
  int64_t displacement = 0;
  /// In bytes; 0 for the element's own alignment.
  int64_t align = 0;
  /// If present, an i1 for each lane or for all: where false, nothing is
  /// accessed.
  Val mask;
  /// Whether a store should go past a CPU's caches, as it can if it is aligned.
  bool bypass = false;
};

class Emitter {
public:
  /// Starts a module that holds one function, which returns nothing.
  Emitter(mlir::MLIRContext &context, const Target &target, StringRef name);
  Emitter(const Emitter &) = delete;
  Emitter &operator=(const Emitter &) = delete;
  mlir::OwningOpRef<mlir::ModuleOp> finish();

  const Target &target() const { return description; }
  mlir::OpBuilder &builder() { return ops; }
  mlir::Location location() const { return place; }
  mlir::Type typeOf(Prim type, int lanes = 1);

  /// Arguments. No other argument overlaps a buffer that is written.
  Val addBuffer(bool written);
  Val addInteger();
  Val insertArgument(unsigned position, mlir::Type type,
                     ArrayRef<mlir::NamedAttribute> attributes = {});

  Val integer(Prim type, int64_t value);
  Val real(Prim type, double value);
  Val zero(Prim type) {
    return isFloat(type) ? real(type, 0) : integer(type, 0);
  }

  /// Conditions are scalars.
  void ifThen(Val condition, function_ref<void()> then);
  Vals ifElse(Val condition, function_ref<Vals()> then,
              function_ref<Vals()> otherwise);
  /// For i from `begin` while below `end`, by a positive `step`; `end` has a
  /// type. Each round gets the values that the round before it gave.
  Vals loop(Val begin, Val end, Val step, ArrayRef<Val> initial,
            function_ref<Vals(Val i, ArrayRef<Val> carried)> body);
  /// Whether code emitted now can use `value`.
  bool canUse(const Val &value) const;

  Val load(const Address &address, Prim type, int lanes = 1);
  void store(const Address &address, Val value);
  void prefetch(Val base, Val byteOffset);

  /// A new array in shared memory, or on a CPU in scratch memory.
  Val allocateShared(Prim type, int64_t count, int64_t align = 64);
  int64_t sharedBytes() const { return sharedEnd; }

  Val groupId();
  Val threadId();
  Val subgroupSize();
  void barrier();
  /// The value that the thread whose number differs by xor `mask` holds.
  Val shuffleXor(Val value, int mask);

  /// Lets the next kernel start, and waits until the results of those before
  /// this one can be read, on targets where kernels overlap.
  void awaitEarlierKernels();

  /// Inline PTX, which stays in order with all else that has effects. In
  /// `text`, $0 and so on are the `tied` values, which it updates, and then
  /// `inputs`.
  Vals assembly(const llvm::Twine &text, ArrayRef<Val> inputs = {},
                ArrayRef<Val> tied = {});
  /// The same, with new results of these types in the place of tied values.
  Vals assemblyGiving(ArrayRef<Prim> types, const llvm::Twine &text,
                      ArrayRef<Val> inputs = {});
  Val addressOf(Val pointer, Prim type);

private:
  /// Emits `body` at the end of `block`, then a yield of its values.
  Vals fill(mlir::Block &block, function_ref<Vals()> body);
  /// Whether the target must make this access one lane at a time.
  bool splitsLanes(const Address &address) const;

  const Target &description;
  mlir::OpBuilder ops;
  mlir::Location place;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::Operation *function;
  int64_t sharedEnd = 0;
};

} // namespace kiln

#endif // KILN_CODEGEN_EMITTER_H
