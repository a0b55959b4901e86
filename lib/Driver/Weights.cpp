#include "Weights.h"

#include "Files.h"
#include "Kernels.h"
#include "kiln/Frontend/Frontend.h"
#include "kiln/Support/Failure.h"
#include "kiln/Support/Names.h"
#include "kiln/Tensor/Files.h"
#include "kiln/Transforms/Passes.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

#include <nlohmann/json.hpp>

namespace kiln {

/// The index of a sharded checkpoint names the file of each tensor.
std::string WeightStore::findShard(const std::string &index, WeightOp weight) {
  auto [entry, isNew] = shards.try_emplace(index);
  if (isNew) {
    auto all = readJSONFile(index);
    for (const auto &[key, file] : all["weight_map"].items())
      if (file.is_string())
        entry->second[key] = file;
  }
  std::string file = entry->second.lookup(weight.getKey());
  if (file.empty() || file.contains('/'))
    refuseAt(weight.getLoc(), "'{0}' names no file in its folder for '{1}'",
             index, weight.getKey());
  return joinPath(llvm::sys::path::parent_path(index), file);
}

Tensor WeightStore::read(WeightOp weight) {
  if (auto entry = folded.find(weight.getKey());
      weight.getFile().empty() && entry != folded.end())
    return entry->second;
  std::string path = options.weights;
  if (path.empty())
    path = llvm::sys::path::is_absolute(weight.getFile())
               ? weight.getFile().str()
               : joinPath(llvm::sys::path::parent_path(options.path),
                          weight.getFile());
  if (StringRef(path).ends_with(".index.json"))
    path = findShard(path, weight);
  auto [file, isNew] = files.try_emplace(path);
  if (isNew)
    if (Error error = (StringRef(path).ends_with_insensitive(".onnx")
                           ? readONNXWeights(path, dataFiles)
                           : readSafetensors(path))
                          .moveInto(file->second))
      refuseAt(weight.getLoc(), "{0}", llvm::toString(std::move(error)));
  auto entry = file->second.find(weight.getKey());
  if (entry == file->second.end())
    refuseAt(
        weight.getLoc(), "'{0}' has no tensor '{1}'{2}", path, weight.getKey(),
        suggest(weight.getKey(), llvm::to_vector_of<StringRef>(
                                     llvm::make_first_range(file->second))));
  if (entry->second.typeName() != weight.getType().str())
    refuseAt(weight.getLoc(), "expected {0} for '{1}' in '{2}', got {3}",
             weight.getType().str(), weight.getKey(), path,
             entry->second.typeName());
  return entry->second;
}

Tensor WeightStore::valueOf(Value stored) {
  if (auto weight = stored.getDefiningOp<WeightOp>())
    return read(weight);
  auto constant = stored.getDefiningOp<ConstantOp>();
  auto [entry, isNew] = constants.try_emplace(constant.getValue());
  if (isNew) {
    entry->second = makeTensor(stored, {});
    ArrayRef<char> bytes = constant.getBytes();
    llvm::MutableArrayRef<char> all = entry->second.bytes();
    for (size_t at = 0; at < all.size(); at += bytes.size())
      llvm::copy(bytes, &all[at]);
  }
  return entry->second;
}

NamedTensors WeightStore::interpret(ProgramOp program,
                                    const ProgramInputs &inputs) {
  return kiln::interpret(program, inputs.sizes, [&](Operation *op) {
    auto input = dyn_cast<InputOp>(op);
    return input ? inputs.tensors.find(input.getName())->second
                 : valueOf(op->getResult(0));
  });
}

/// Lets go of each of `sources`, by its address, after its last step, so that
/// a model is never in memory twice.
static void runAndRelease(const Executable &executable,
                          ArrayRef<uint64_t> arguments,
                          std::map<uint64_t, Tensor> sources) {
  std::vector<TracedStep> steps = executable.trace(arguments);
  std::map<uint64_t, int> uses;
  for (const TracedStep &step : steps)
    for (uint64_t slot : step.slots)
      ++uses[slot];
  for (const TracedStep &step : steps) {
    executable.time(step, 1);
    for (uint64_t slot : step.slots)
      if (--uses[slot] == 0)
        sources.erase(slot);
  }
}

void WeightStore::fold(ProgramOp early, const Plan &rest) {
  // As inputs, the weights are read straight from their mapped files.
  std::vector<uint64_t> arguments;
  auto pass = [&](const Tensor &tensor) {
    return arguments.emplace_back(
        reinterpret_cast<uintptr_t>(tensor.bytes().data()));
  };
  NamedTensors values;
  for (WeightOp weight : llvm::to_vector(early.getOps<WeightOp>())) {
    std::string name = std::to_string(values.size());
    values[name] = read(weight);
    OpBuilder builder(weight);
    weight.replaceAllUsesWith(Value(InputOp::create(
        builder, weight.getLoc(), weight.getType(), name, nullptr, false)));
    weight.erase();
  }
  Target host = orRefuse(Target::parse("cpu"));
  runPasses(early, host, {.contractFma = false}, /*folds=*/false);
  Plan plan = makePlan(early, "fold");
  std::string object =
      emitHostObject({{plan, host, compileKernels(plan, host)}}, "",
                     makeImage({{this, &plan}}, /*embed=*/true));
  std::map<uint64_t, Tensor> sources;
  for (InputOp input : plan.inputs) {
    Tensor source = std::move(values.find(input.getName())->second);
    sources.emplace(pass(source), source);
  }
  values.clear();
  llvm::StringSet<> kept;
  for (Value stored : rest.weights)
    if (auto weight = stored.getDefiningOp<WeightOp>())
      kept.insert(weight.getKey());
  for (NamedTensors &tensors : llvm::make_second_range(files))
    std::erase_if(tensors, [&](const auto &entry) {
      return !kept.contains(entry.first) &&
             sources.contains(
                 reinterpret_cast<uintptr_t>(entry.second.bytes().data()));
    });
  for (OutputOp output : plan.outputs)
    pass(folded[output.getName().str()] = makeTensor(output.getValue(), {}));
  runAndRelease(Executable(llvm::MemoryBuffer::getMemBuffer(object), plan.name,
                           {.threads = options.threads}),
                arguments, std::move(sources));
}

static std::string fingerprintOf(ArrayRef<StringRef> pieces) {
  std::vector<llvm::XXH128_hash_t> hashes(pieces.size());
  llvm::parallelFor(0, pieces.size(), [&](size_t i) {
    hashes[i] = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(pieces[i]));
  });
  llvm::XXH128_hash_t whole =
      llvm::xxh3_128bits({reinterpret_cast<const uint8_t *>(hashes.data()),
                          hashes.size() * sizeof(hashes[0])});
  return format("{0:x-16}{1:x-16}", whole.high64, whole.low64);
}

WeightsImage WeightStore::makeImage(
    ArrayRef<std::pair<WeightStore *, const Plan *>> variants, bool embed) {
  static constexpr char zeros[bufferAlignment] = {};
  WeightsImage image;
  std::vector<std::pair<std::string, Tensor>> tensors;
  UniqueNames names;
  std::vector<SmallVector<ArrayRef<char>>> contents;
  int64_t total = 0;
  for (auto [store, plan] : variants) {
    auto own = llvm::map_to_vector(plan->weights, [&](Value stored) {
      return ArrayRef<char>(store->valueOf(stored).bytes());
    });
    size_t same = llvm::find(contents, own) - contents.begin();
    bool isNew = same == contents.size();
    image.offsets.push_back(isNew ? total : image.offsets[same]);
    contents.push_back(own);
    if (!isNew)
      continue;
    total += plan->weightsBytes;
    for (auto [stored, bytes] : llvm::zip_equal(plan->weights, own)) {
      auto weight = stored.getDefiningOp<WeightOp>();
      tensors.emplace_back(names.claim(weight ? weight.getKey() : "constant"),
                           store->valueOf(stored));
      image.pieces.emplace_back(bytes.data(), bytes.size());
      // The format allows no gaps, so padding is a tensor too.
      int64_t gap = llvm::alignTo(bytes.size(), bufferAlignment) - bytes.size();
      if (gap > 0) {
        tensors.emplace_back(names.claim("padding"), Tensor(DType::U8, {gap}));
        image.pieces.emplace_back(zeros, gap);
      }
    }
  }
  image.embedded = embed || variants[0].first->files.empty() || total == 0;
  if (image.embedded)
    return image;
  std::string fingerprint = fingerprintOf(image.pieces);
  image.header = makeSafetensorsHeader(tensors, {{"fingerprint", fingerprint}},
                                       bufferAlignment);
  image.prefixBytes = image.header.find(fingerprint) + fingerprint.size();
  return image;
}

std::vector<std::string> WeightStore::filesRead() const {
  std::vector<std::string> paths(dataFiles.begin(), dataFiles.end());
  llvm::append_range(paths, llvm::make_first_range(shards));
  llvm::append_range(paths, llvm::make_first_range(files));
  return paths;
}

} // namespace kiln
