#include "kiln/Manifest/Manifest.h"
#include "llvm/ADT/StringExtras.h"

// The later interface would link all of the library, and read its settings.
#define OPENSSL_API_COMPAT 10101
#include <openssl/sha.h>

namespace kiln {

Json describeFile(StringRef name, ArrayRef<StringRef> pieces) {
  SHA256_CTX state;
  SHA256_Init(&state);
  for (StringRef piece : pieces)
    SHA256_Update(&state, piece.data(), piece.size());
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest;
  SHA256_Final(digest.data(), &state);
  return {{"path", name}, {"sha256", llvm::toHex(digest, /*LowerCase=*/true)}};
}

} // namespace kiln
