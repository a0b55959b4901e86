#include "kiln/Support/DType.h"

#include <array>

namespace kiln {
namespace {

struct Facts {
  StringRef name;
  int bytes;
  TypeClass family;
};

// In the order of the enumeration.
constexpr Facts facts[] = {
    {"bool", 1, Boolean}, {"i8", 1, Signed},    {"i16", 2, Signed},
    {"i32", 4, Signed},   {"i64", 8, Signed},   {"u8", 1, Unsigned},
    {"u16", 2, Unsigned}, {"u32", 4, Unsigned}, {"u64", 8, Unsigned},
    {"f16", 2, Float},    {"bf16", 2, Float},   {"f32", 4, Float},
    {"f64", 8, Float},    {"c64", 8, Complex},  {"c128", 16, Complex}};

const Facts &factsOf(DType type) { return facts[static_cast<int>(type)]; }

} // namespace

ArrayRef<DType> allDTypes() {
  static constexpr auto all = [] {
    std::array<DType, std::size(facts)> types{};
    for (size_t i = 0; i < types.size(); ++i)
      types[i] = static_cast<DType>(i);
    return types;
  }();
  return all;
}

StringRef nameOf(DType type) { return factsOf(type).name; }

std::optional<DType> parseDType(StringRef name) {
  for (DType type : allDTypes())
    if (nameOf(type) == name)
      return type;
  return std::nullopt;
}

raw_ostream &operator<<(raw_ostream &os, DType type) {
  return os << nameOf(type);
}

int bytesOf(DType type) { return factsOf(type).bytes; }

bool belongsTo(DType type, TypeClass classes) {
  return factsOf(type).family & classes;
}

DType realTypeOf(DType type) {
  if (!belongsTo(type, Complex))
    return type;
  return type == DType::C64 ? DType::F32 : DType::F64;
}

} // namespace kiln
