// How programs call an op. It is generated from the op's definition, and it is
// all that the readers and writers of programs know about the op.
#ifndef KILN_DIALECT_SIGNATURE_H
#define KILN_DIALECT_SIGNATURE_H

#include "kiln/Support/LLVM.h"

#include <vector>

namespace kiln {

enum class Tag : uint8_t {
  Unary,
  Elementwise,
  Reduction,
  MatMul,
  Transpose,
  ArrayConstruct
};
StringRef nameOf(Tag tag);

/// An attribute.
struct Param {
  enum Kind : uint8_t {
    Int,     ///< An i64 IntegerAttr.
    Ints,    ///< A DenseI64ArrayAttr.
    Axis,    ///< An Int, which a program may count from the end.
    Axes,    ///< Ints, likewise.
    Dims,    ///< A DimsAttr.
    Flag,    ///< A BoolAttr.
    Type,    ///< A DTypeAttr.
    Text,    ///< A StringAttr.
    Elements ///< A DenseElementsAttr.
  };
  StringRef name;
  Kind kind;
  /// In the text language. Empty if a program must give the attribute, and
  /// "none" if the op then goes without it.
  StringRef defaultValue;
  /// An axis counts from the rank of operand `rankOf`, or from the length of
  /// the `shape` attribute if that is -1, plus `extraRank`.
  int rankOf, extraRank;
  /// The words that a Text may be, with spaces between; empty if it is free.
  StringRef choices;
};

struct Signature {
  StringRef name;
  Tag tag;
  /// The last may end in "..." (one or more) or "?" (may be left out).
  std::vector<StringRef> operands;
  std::vector<Param> params;
  StringRef summary;
  /// Only passes make the op; programs cannot name it.
  bool internal;
};

} // namespace kiln

#endif // KILN_DIALECT_SIGNATURE_H
