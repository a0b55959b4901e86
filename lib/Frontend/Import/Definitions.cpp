// Builds the importers' .kiln files into the compiler.
#include "kiln/Support/LLVM.h"

namespace kiln {

// clang-format off
static constexpr char shared[] = {
#embed "lib/Frontend/Import/Shared.kiln" suffix(,)
#embed "lib/Frontend/Import/Fourier.kiln" suffix(,)
    0};

static constexpr char onnx[] = {
#embed "lib/Frontend/ONNX/Elementwise.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Shapes.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Indexing.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Reductions.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Layers.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Attention.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Sampling.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Detection.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Signals.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Sequences.kiln" suffix(,)
#embed "lib/Frontend/ONNX/Quantization.kiln" suffix(,)
    0};

static constexpr char stableHLO[] = {
#embed "lib/Frontend/StableHLO/Elementwise.kiln" suffix(,)
#embed "lib/Frontend/StableHLO/Movement.kiln" suffix(,)
#embed "lib/Frontend/StableHLO/Reductions.kiln" suffix(,)
#embed "lib/Frontend/StableHLO/Matrices.kiln" suffix(,)
    0};
// clang-format on

extern const StringRef sharedDefinitions = shared, onnxDefinitions = onnx,
                       stableHLODefinitions = stableHLO;

} // namespace kiln
