// A JSON document whose values know their places in the text.
#ifndef KILN_LIB_FRONTEND_JSONSYNTAX_H
#define KILN_LIB_FRONTEND_JSONSYNTAX_H

#include "Datum.h"

namespace kiln {

struct JSON {
  enum Kind : uint8_t { Scalar, Array, Object };
  Kind kind = Scalar;
  /// The value's first character.
  const char *where = nullptr;
  Datum scalar;
  std::vector<JSON> children;
  /// Of a member of an object.
  std::string key;

  const JSON *find(StringRef name) const;
  /// The JSON Pointer to the value that starts at `place`.
  std::string pointerTo(const char *place) const;
};

JSON parseJSON(StringRef text);

} // namespace kiln

#endif // KILN_LIB_FRONTEND_JSONSYNTAX_H
