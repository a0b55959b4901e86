// A fused program as kernels, the steps that launch them, and buffers.
#ifndef KILN_PLAN_PLAN_H
#define KILN_PLAN_PLAN_H

#include "kiln/Dialect/Ops.h"

namespace kiln {

/// Of every weight, and of every tensor in the workspace.
constexpr int64_t bufferAlignment = 256;

/// Where a tensor lies while the program runs.
struct Placement {
  enum Space : uint8_t { Input, Output, Weights, Workspace };
  Space space = Workspace;
  /// The number of the input or output; otherwise an offset in bytes.
  int64_t position = 0;
};

struct Plan {
  struct Kernel {
    std::string name;
    /// The steps that launch it, which differ only in their locations.
    SmallVector<BlueprintOp, 1> blueprints;
    BlueprintOp blueprint() const { return blueprints.front(); }
  };
  struct Step {
    size_t kernel;
    BlueprintOp blueprint;
    /// The blueprint's inputs, then its outputs.
    SmallVector<Value> buffers() const;
  };
  /// Steps that run with no word from the host, as `kiln_part` describes them.
  struct Part {
    /// It begins where the part before it ends.
    size_t endStep;
    /// What the host then reads, if anything: the size of dimension number
    /// `dim`, or else the condition for going to `next`.
    Value scalar;
    std::optional<size_t> dim;
    size_t next, otherwise;
  };

  /// It prefixes every symbol.
  std::string name;
  Shape dims;
  SmallVector<InputOp> inputs;
  SmallVector<OutputOp> outputs;
  /// The weights and constants that kernels read, in the order of their
  /// offsets.
  SmallVector<Value> weights;
  std::vector<Kernel> kernels;
  /// Each is listed once, however often it runs.
  std::vector<Step> steps;
  /// Empty if the steps just run in order.
  std::vector<Part> parts;
  SmallVector<RequireOp> checks;
  llvm::DenseMap<Value, Placement> placements{};
  /// Enough for the dimensions' upper bounds.
  int64_t workspaceBytes = 0;
  int64_t weightsBytes = 0;

  /// Whether the program finds the size of `dim`, where the caller gives
  /// others.
  bool measures(const Expr &dim) const;
  /// The entry of `kiln_run`'s arguments that holds an input or an output.
  size_t argumentOf(const Placement &placement) const;
};

/// `program` is fused, and outlives the plan. No target has a say in the plan.
Plan makePlan(ProgramOp program, StringRef name);

} // namespace kiln

#endif // KILN_PLAN_PLAN_H
