#include "Compilation.h"

#include "Kernels.h"
#include "Samples.h"
#include "Text.h"
#include "Toolchain.h"
#include "kiln/Support/Names.h"
#include "kiln/Support/Parsing.h"
#include "kiln/Target/SPIRV.h"
#include "kiln/Transforms/Passes.h"
#include "mlir/IR/Verifier.h"

#include <future>

namespace kiln {

FusedProgram::FusedProgram(Session &session, const Target &target)
    : program(session.readSource()) {
  if (!program->getOps<BlueprintOp>().empty())
    refuseAt(program->getLoc(), "the program is fused already; expected the "
                                "program that it was made from");
  early = runPasses(*program, target,
                    {.contractFma = session.options.fpContract != "off"},
                    /*folds=*/true);
  assert(succeeded(mlir::verify(*program)));
  plan = makePlan(*program, session.programName());
}

CompiledVariant::CompiledVariant(Session &session, const Target &target,
                                 bool isFaster)
    : FusedProgram(session, target), target(target), store(session.options) {
  if (isFaster)
    for (Plan::Kernel &kernel : plan.kernels)
      kernel.name += "_" + toIdentifier(target.variant);
  Progress progress;
  Progress::show("packing the weights");
  if (early)
    store.fold(*early, plan);
  for (Value stored : plan.weights)
    store.valueOf(stored);
  for (const std::string &path : store.filesRead())
    session.filesRead.insert(path);
  Progress::show(format("compiling {0} for {1}",
                        countOf(plan.kernels.size(), "kernel"), target.name));
  kernels = compileKernels(plan, target, session.tuning());
  Progress::show("bounding the errors");
  promises =
      makePromises(plan, target,
                   llvm::map_to_vector(kernels,
                                       [](const CompiledKernel &kernel) {
                                         return declareError(kernel.schedule);
                                       }),
                   sampleDomains(session, *program, plan, store),
                   [&](Value stored) { return store.valueOf(stored); });
}

static bool hasType(ProgramOp program, DType dtype) {
  auto isIt = [&](Value value) { return dtypeOf(value) == dtype; };
  return program
      .walk([&](Operation *op) {
        return llvm::any_of(op->getResults(), isIt)
                   ? mlir::WalkResult::interrupt()
                   : mlir::WalkResult::advance();
      })
      .wasInterrupted();
}

/// Leaves out the faster variants that gain nothing for this program.
static std::list<CompiledVariant> compileVariants(Session &session,
                                                  const Target &target) {
  std::list<CompiledVariant> all;
  ProgramOp program = *all.emplace_back(session, target, false).program;
  for (const std::string &name : target.fasterVariants) {
    Target faster = orRefuse(Target::parse(target.spell(name)));
    if (faster.gainsOnlyFor && !hasType(program, *faster.gainsOnlyFor))
      continue;
    const CompiledVariant &slower = all.back();
    all.emplace_back(session, faster, true);
    if (target.family == Target::Vulkan &&
        std::ranges::equal(slower.kernels, all.back().kernels, isSameShader,
                           &CompiledKernel::code, &CompiledKernel::code))
      all.pop_back();
  }
  return all;
}

Compilation::Compilation(Session &session, const Target &target)
    : options(session.options), variants(compileVariants(session, target)),
      plan(variants.front().plan) {
  SmallVector<std::pair<WeightStore *, const Plan *>> stores;
  for (CompiledVariant &variant : variants)
    stores.emplace_back(&variant.store, &variant.plan);
  weights = WeightStore::makeImage(stores, options.embedWeights);
  manifest = describeInterface(plan, target);
  for (auto [variant, offset] : llvm::zip_equal(variants, weights.offsets)) {
    Json entry =
        describeVariant(variant.code(), variant.promises, weights, offset);
    if (&variant == &variants.front())
      manifest.update(entry);
    else
      manifest["faster_variants"].push_back(entry);
  }
}

/// With locations, but nothing that depends on the present folder. Constants
/// are in the weights too, and keep their values here for the reference.
static std::string printPortably(ProgramOp program) {
  mlir::OwningOpRef<ProgramOp> copy = program.clone();
  copy->walk([](Operation *op) {
    op->setLoc(withoutFolder(op->getLoc()));
    if (auto blueprint = dyn_cast<BlueprintOp>(op))
      for (Value argument : blueprint.getBody()->getArguments())
        argument.setLoc(withoutFolder(argument.getLoc()));
  });
  std::string text;
  llvm::raw_string_ostream os(text);
  copy->print(os, mlir::OpPrintingFlags().enableDebugInfo().useLocalScope());
  return text + "\n";
}

/// The manifest of an earlier compilation says which files were Kiln's.
static void retireEarlierFiles(StagedFiles &files, StringRef folder,
                               const std::string &name) {
  auto text =
      llvm::MemoryBuffer::getFile(joinPath(folder, name + suffix::manifest));
  if (!text)
    return;
  Json earlier =
      llvm::expectedToOptional(parseJSONObject<Json>((*text)->getBuffer()))
          .value_or(Json());
  for (const Json &file : earlier["files"])
    if (file.contains("path") && file["path"].is_string())
      if (StringRef path = file["path"].get_ref<const std::string &>();
          path == libraryFile(name) ||
          (path.starts_with(name) && !path.contains('/')))
        files.retire(joinPath(folder, path));
}

void Compilation::stage(StagedFiles &files, StringRef folder) {
  retireEarlierFiles(files, folder, plan.name);
  Json complete = manifest;
  auto add = [&](const llvm::Twine &name, ArrayRef<StringRef> pieces) {
    auto entry = std::async(describeFile, name.str(), pieces);
    files.add(joinPath(folder, name), pieces);
    complete["files"].push_back(entry.get());
  };
  const Target &target = variants.front().target;
  std::string ptx = collectPTX(variants.front().kernels, target);
  std::string cubin =
      options.cubin && !ptx.empty() ? assemblePTX(ptx, target) : "";
  std::string object = emitHostObject(
      llvm::map_to_vector(variants, std::mem_fn(&CompiledVariant::code)),
      cubin.empty() ? ptx : cubin, weights);
  add(plan.name + suffix::object, {object});
  if (options.shared)
    add(libraryFile(plan.name),
        {linkSharedLibrary(libraryFile(plan.name), object, target)});
  add(plan.name + ".h", {emitHeader(plan, target)});
  if (!ptx.empty())
    add(plan.name + ".ptx", {ptx});
  if (!cubin.empty())
    add(plan.name + ".cubin", {cubin});
  for (const CompiledVariant &variant : variants) {
    add(plan.name + (&variant == &variants.front()
                         ? suffix::fused.str()
                         : fusedSuffixOf(variant.target.variant)),
        {printPortably(*variant.program)});
    if (target.family == Target::Vulkan)
      for (auto [kernel, compiled] :
           llvm::zip_equal(variant.plan.kernels, variant.kernels))
        add(kernel.name + ".spv", {compiled.code});
  }
  if (!weights.embedded) {
    std::vector<StringRef> pieces{weights.header};
    llvm::append_range(pieces, weights.pieces);
    add(plan.name + suffix::weights, pieces);
  }
  files.add(joinPath(folder, plan.name + suffix::manifest), {toText(complete)});
}

} // namespace kiln
