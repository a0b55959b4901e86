// Reads the kiln dialect with MLIR's parser, then copies it through the
// builder, which applies the overrides and the limits of the other formats.
#include "Limits.h"
#include "Readers.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"

namespace kiln {

/// MLIR's parser recurses without limit.
static void checkNesting(StringRef text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    StringRef rest = text.drop_front(i);
    if (rest.starts_with("//")) {
      i += std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("\"")) {
      for (++i; i < text.size() && text[i] != '"' && text[i] != '\n'; ++i)
        i += text[i] == '\\';
    } else if (rest.starts_with("->")) {
      ++i;
    } else if (StringRef(")]}>").contains(text[i])) {
      depth = std::max(depth - 1, 0);
    } else if (StringRef("([{<").contains(text[i]) &&
               ++depth > limits::nesting) {
      failAt(rest.begin(), "the text is nested more than {0} deep",
             limits::nesting);
    }
  }
}

static ProgramOp parse(const SourceFile &file, Builder &builder,
                       mlir::Block &block) {
  checkNesting(file.text());
  MLIRContext *context = builder.location.getContext();
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBuffer(file.text(), file.name()), {});
  builder.check([&] {
    return mlir::parseAsmSourceFile(sources, &block,
                                    mlir::ParserConfig(context));
  });

  mlir::Block *top = &block;
  if (llvm::hasSingleElement(block))
    if (auto module = dyn_cast<mlir::ModuleOp>(block.front()))
      top = module.getBody();
  if (!llvm::hasSingleElement(*top) || !isa<ProgramOp>(top->front()))
    fail("expected one kiln.program, alone or in a module");
  return cast<ProgramOp>(top->front());
}

OwnedProgram readMLIR(const SourceFile &file, Builder &builder) {
  mlir::Block block;
  ProgramOp program = parse(file, builder, block);
  MLIRContext *context = program.getContext();
  Shape dims = program.getDims();
  SmallVector<StringRef> names;
  for (const Expr &dim : dims)
    names.push_back(dim.asAtom()->name);
  builder.checkOverrides(names, {});
  std::map<Expr, Expr> newDims;
  for (auto [name, dim] : llvm::zip_equal(names, dims))
    newDims[dim] = builder.declareDim(name, dim.min(), dim.max());
  auto rebound = [&](Shape shape) {
    for (Expr &extent : shape)
      extent = extent.substitute(
          [&](const Expr &dim) { return std::optional(newDims.at(dim)); });
    return shape;
  };
  auto retype = [&](Value value) {
    return builder.makeType(dtypeOf(value), rebound(shapeOf(value)));
  };

  mlir::IRMapping copies;
  for (Operation &op : *program.getBody()) {
    builder.location = op.getLoc();
    SmallVector<Value> operands;
    for (Value operand : op.getOperands())
      operands.push_back(copies.lookup(operand));
    if (auto output = dyn_cast<OutputOp>(op)) {
      builder.declareStoredOutput(output.getName(), operands.front(),
                                  output.getColumnMajor());
    } else if (auto input = dyn_cast<InputOp>(op)) {
      Datum range = input.getRange() ? List::of(*input.getRange()) : Datum();
      copies.map(input.getResult(),
                 builder.declareStoredInput(input.getName(), retype(input),
                                            range, input.getColumnMajor()));
    } else if (auto weight = dyn_cast<WeightOp>(op)) {
      copies.map(weight.getResult(),
                 builder.declareWeight(weight.getName(), retype(weight),
                                       weight.getFile(), weight.getKey()));
    } else if (findSignature(op.getName())) {
      mlir::NamedAttrList attributes(op.getAttrDictionary());
      for (mlir::NamedAttribute attribute : op.getAttrs())
        if (auto list = dyn_cast<DimsAttr>(attribute.getValue()))
          attributes.set(attribute.getName(),
                         DimsAttr::get(context, rebound(list.getValue())));
      copies.map(op.getResult(0),
                 builder.create(op.getName(), operands,
                                attributes.getDictionary(context)));
    } else {
      fail("only the compiler makes {0}; give the program before fusion",
           op.getName());
    }
  }
  return builder.finish();
}

} // namespace kiln
