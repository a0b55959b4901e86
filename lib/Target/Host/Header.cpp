#include "kiln/Analysis/InPlace.h"
#include "kiln/Support/Names.h"
#include "kiln/Target/Host.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln {

static constexpr char runtimeHeader[] = {
#embed "include/kiln/Runtime/kiln_runtime.h"
};

static constexpr const char *entryPoints = R"(
/* The program {0}, compiled for {1}. */
#ifndef KILN_PROGRAM_{0}_H
#define KILN_PROGRAM_{0}_H

#ifdef __cplusplus
extern "C" {{
#endif

extern const kiln_module {0}_module;

kiln_status {0}_create(const kiln_options *options, kiln_context **context);
void {0}_destroy(kiln_context *context);

/* Tensors are row-major unless marked. No output may overlap another tensor,
   except that an alias must have its input's address. */
kiln_status {0}_run(
    kiln_context *context{2});

#ifdef __cplusplus
}
#endif

#endif
)";

/// f16 and bf16 are passed as their bits, and complex numbers as their parts.
static std::string cTypeOf(DType dtype) {
  dtype = realTypeOf(dtype);
  if (belongsTo(dtype, Float) && !isHalf(dtype))
    return dtype == DType::F32 ? "float" : "double";
  return format("{0}int{1}_t", belongsTo(dtype, Signed) ? "" : "u",
                8 * bytesOf(dtype));
}

/// Leaves nothing that could end a comment, continue a line or be a trigraph.
static std::string toComment(std::string text) {
  std::ranges::replace_if(
      text,
      [](char c) { return !llvm::isPrint(c) || StringRef("/\\?").contains(c); },
      '_');
  return text;
}

static std::string describeTensor(TensorType stored, bool columnMajor) {
  if (!columnMajor)
    return stored.str();
  return stored.with(Shape(llvm::reverse(stored.getShape()))).str() +
         " column_major";
}

std::string emitHeader(const Plan &plan, const Target &target) {
  std::string parameters;
  UniqueNames names;
  // The prefix keeps a name apart from keywords and macros.
  auto add = [&](StringRef type, StringRef prefix, StringRef name,
                 std::string comment) {
    parameters += format(",\n    {0}{1} /* {2} */", type,
                         names.claim(prefix.str() + toIdentifier(name)),
                         toComment(std::move(comment)));
  };
  for (const Expr &dim : plan.dims)
    add(plan.measures(dim) ? "int64_t *" : "int64_t ", "dim_", dim.str(),
        format(plan.measures(dim)
                   ? "receives {0}..{1}; outputs need room for the greatest"
                   : "{0}..{1}",
               dim.min(), dim.max()));
  for (InputOp input : plan.inputs)
    add("const " + cTypeOf(dtypeOf(input)) + " *", "in_", input.getName(),
        describeTensor(input.getType(), input.getColumnMajor()));
  for (OutputOp output : plan.outputs) {
    InputOp input = findOverwritten(output);
    add(cTypeOf(dtypeOf(output.getValue())) + " *", "out_", output.getName(),
        describeTensor(typeOf(output.getValue()), output.getColumnMajor()) +
            (input ? ", alias of " + input.getName().str() : ""));
  }
  return std::string(runtimeHeader, sizeof runtimeHeader) +
         format(entryPoints, plan.name, target.name, parameters);
}

} // namespace kiln
