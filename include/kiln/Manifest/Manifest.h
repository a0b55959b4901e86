// N.manifest.json, which docs/manifest.md describes.
#ifndef KILN_MANIFEST_MANIFEST_H
#define KILN_MANIFEST_MANIFEST_H

#include "kiln/Target/Host.h"
#include "kiln/Tolerance/Promise.h"

#include <nlohmann/json.hpp>

namespace kiln {

using Json = nlohmann::ordered_json;

constexpr int manifestFormat = 1;

/// What all variants share, with empty lists of files and of faster variants.
Json describeInterface(const Plan &plan, const Target &target);
/// The rest. The variant's weights are at `offset` in the data of `weights`.
Json describeVariant(const Variant &variant, ArrayRef<Promise> promises,
                     const WeightsImage &weights, int64_t offset);

/// A triple, or null.
Json describeTolerance(const std::optional<Tolerance> &tolerance);

/// What an entry of "kernels" promises, without the ops that it blames.
Promise readPromise(const Json &kernel);

/// The entry of a file that holds `pieces`, one after another.
Json describeFile(StringRef name, ArrayRef<StringRef> pieces);

/// Indented, with a last newline; bytes that are not UTF-8 are replaced.
std::string toText(const Json &value);

} // namespace kiln

#endif // KILN_MANIFEST_MANIFEST_H
