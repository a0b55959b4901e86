#include "Constants.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>

using llvm::APFloat;
using llvm::APInt;

namespace kiln {

using Bytes = SmallVector<char, 16>;

static void forEachLeaf(ArrayRef<Datum> values,
                        function_ref<void(const Datum &)> visit) {
  for (const Datum &value : values)
    if (value.is<List>())
      forEachLeaf(value.entries(), visit);
    else
      visit(value);
}

std::optional<DType> findTensorType(ArrayRef<Datum> values) {
  std::optional<DType> found;
  forEachLeaf(values, [&](const Datum &leaf) {
    if (!found && leaf.is<Value>())
      found = dtypeOf(*leaf.getIf<Value>());
  });
  return found;
}

DType commonType(ArrayRef<Datum> values) {
  if (std::optional<DType> dtype = findTensorType(values))
    return *dtype;
  std::optional<DType> widest;
  forEachLeaf(values, [&](const Datum &leaf) {
    DType own = leaf.is<bool>()            ? DType::Bool
                : leaf.is<Whole, Expr>()   ? DType::I64
                : leaf.is<ComplexNumber>() ? DType::C64
                                           : DType::F32;
    widest = std::max(widest.value_or(own), own);
  });
  return widest.value_or(DType::F32);
}

static const llvm::fltSemantics &semanticsOf(DType dtype) {
  if (isHalf(dtype))
    return dtype == DType::F16 ? APFloat::IEEEhalf() : APFloat::BFloat();
  return dtype == DType::F32 ? APFloat::IEEEsingle() : APFloat::IEEEdouble();
}

/// Fails unless an integer or bool type holds every value from `low` to `high`.
static void checkFits(const Datum &number, Whole low, Whole high, DType dtype) {
  Whole count = dtype == DType::Bool ? 2 : Whole(1) << (8 * bytesOf(dtype));
  Whole least = belongsTo(dtype, Signed) ? -count / 2 : 0;
  Whole most = least + count - 1;
  if (low < least || high > most)
    fail("{0} does not fit in {1}, which holds {2}..{3}", number.describe(),
         dtype, Datum(least).str(), Datum(most).str());
}

[[noreturn]] static void rejectInexact(const Datum &number, DType dtype) {
  fail("{0} is not a value of {1}; convert the tensor first", number.describe(),
       dtype);
}

static APInt bitsOf(const Datum &number, DType dtype) {
  if (!belongsTo(dtype, Float)) {
    std::optional<Whole> whole = number.asWhole();
    if (!whole)
      rejectInexact(number, dtype);
    checkFits(number, *whole, *whole, dtype);
    return toAPInt(*whole).trunc(8 * bytesOf(dtype));
  }
  APFloat real(semanticsOf(dtype));
  if (const auto *whole = number.getIf<Whole>()) {
    real.convertFromAPInt(toAPInt(*whole), true, APFloat::rmNearestTiesToEven);
  } else if (std::optional<double> given = number.asReal()) {
    bool inexact = false;
    real = APFloat(*given);
    real.convert(semanticsOf(dtype), APFloat::rmNearestTiesToEven, &inexact);
  } else {
    rejectInexact(number, dtype);
  }
  return real.bitcastToAPInt();
}

static void appendElement(Bytes &bytes, const Datum &number, DType dtype) {
  if (belongsTo(dtype, Complex)) {
    const auto *parts = number.getIf<ComplexNumber>();
    appendElement(bytes, parts ? parts->real() : number, realTypeOf(dtype));
    appendElement(bytes, parts ? parts->imag() : 0.0, realTypeOf(dtype));
    return;
  }
  uint64_t bits = bitsOf(number, dtype).getZExtValue();
  for (int byte = 0; byte < bytesOf(dtype); ++byte)
    bytes.push_back(static_cast<char>(bits >> (8 * byte)));
}

static void appendElements(Bytes &bytes, const Datum &value,
                           ArrayRef<int64_t> shape, DType dtype) {
  if (shape.empty() && !value.is<List>())
    return appendElement(bytes, value, dtype);
  if (shape.empty() || !value.is<List>() ||
      std::ssize(value.entries()) != shape.front())
    fail("the lists of a constant differ in length or depth");
  for (const Datum &entry : value.entries())
    appendElements(bytes, entry, shape.drop_front(), dtype);
}

static bool isAllLiteral(const Datum &value) {
  bool literal = true;
  forEachLeaf(value, [&](const Datum &leaf) { literal &= leaf.isLiteral(); });
  return literal;
}

/// Appends the elements of nested lists to `bytes`, and gives their shape.
static Axes flatten(Bytes &bytes, const Datum &value, DType dtype) {
  Axes shape;
  for (const Datum *level = &value; level && level->is<List>();) {
    ArrayRef<Datum> entries = level->entries();
    shape.push_back(std::ssize(entries));
    level = entries.empty() ? nullptr : &entries.front();
  }
  appendElements(bytes, value, shape, dtype);
  return shape;
}

/// A list with tensors or dimensions in it.
static Value stack(Builder &builder, ArrayRef<Datum> entries, StringRef what,
                   DType dtype) {
  std::vector<Datum> rows;
  for (const Datum &entry : entries) {
    Value row = toTensor(builder, entry, what, dtype);
    Shape shape = insertAxes(shapeOf(row), {0}, {1});
    rows.emplace_back(builder.op("reshape", {row, List::of(shape)}));
  }
  return builder.op("concatenate", rows, {{0, "axis"}});
}

Value toTensor(Builder &builder, const Datum &value, StringRef what,
               std::optional<DType> wanted) {
  if (const auto *tensor = value.getIf<Value>())
    return *tensor;
  DType dtype = wanted ? *wanted : commonType(value);
  if (isAllLiteral(value)) {
    Bytes bytes;
    Axes shape = flatten(bytes, value, dtype);
    return builder.createConstant(dtype, shape, bytes);
  }
  if (value.is<List>())
    return stack(builder, value.entries(), what, dtype);
  if (const auto *size = value.getIf<Expr>()) {
    if (!belongsTo(dtype, Inexact))
      checkFits(value, size->min(), size->max(), dtype);
    return builder.op("convert", {builder.op("size", {value}), dtype});
  }
  const auto *formula = value.getIf<Formula>();
  if (!formula)
    value.reject("a tensor or a number", what);
  if (!belongsTo(dtype, Inexact))
    rejectInexact(value, dtype);
  std::vector<Datum> operands;
  for (const Datum &operand : formula->operands.items())
    operands.emplace_back(
        toTensor(builder, operand, what, widen(realTypeOf(dtype))));
  return builder.op("convert", {builder.op(formula->op, operands), dtype});
}

static Bytes decodeBytes(const Datum &given, DType dtype) {
  Bytes bytes;
  std::string decoded;
  if (given.is<List>() && isAllLiteral(given))
    flatten(bytes, given, DType::U8);
  else if (StringRef digits = given.toText("bytes");
           digits.size() % 2 == 0 && llvm::tryGetFromHex(digits, decoded))
    bytes.assign(decoded.begin(), decoded.end());
  else
    given.reject("pairs of hexadecimal digits", "bytes");
  if (dtype == DType::Bool &&
      llvm::any_of(bytes, [](char byte) { return byte != 0 && byte != 1; }))
    fail("each byte of a bool must be 0 or 1");
  return bytes;
}

static Value makeConstant(Builder &builder, const Datum &value,
                          const Datum &type, const Datum &extents,
                          const Datum &raw) {
  if (value.is<None>() == raw.is<None>())
    fail("expected either a value, or dtype, shape and bytes");
  if (findTensorType(value))
    value.reject("numbers", "value");
  DType dtype = type.is<None>() && raw.is<None>() ? commonType(value)
                                                  : type.toDType("dtype");
  if (extents.is<None>() && raw.is<None>())
    return toTensor(builder, value, "value", dtype);

  TensorType result = builder.makeType(dtype, extents.toShape("shape"));
  if (raw.is<None>() &&
      !(isAllLiteral(value) && isAllLiteral(List::of(result.getShape()))))
    return builder.op(value.is<List>() ? "reshape" : "broadcast_in_dim",
                      {toTensor(builder, value, "value", dtype), extents},
                      value.is<List>()
                          ? ArrayRef<Argument>()
                          : ArrayRef<Argument>({List({}), "dims"}));
  Axes shape = extents.toInts("shape");
  Bytes bytes;
  if (raw.is<None>())
    flatten(bytes, value, dtype);
  else
    bytes = decodeBytes(raw, dtype);
  int64_t needed = result.getByteCount().constant();
  // One element fills any shape.
  if (std::ssize(bytes) == bytesOf(dtype) && !value.is<List>())
    bytes.truncate(std::min<int64_t>(bytesOf(dtype), needed));
  else if (std::ssize(bytes) != needed)
    fail("{0} takes {1} bytes, but the data has {2}", result.str(), needed,
         bytes.size());
  return builder.createConstant(dtype, shape, bytes);
}

void defineConstant(Builder &builder, const Signature &signature) {
  builder.define({signature.name.str(),
                  {{"value", Datum()},
                   {"dtype", Datum()},
                   {"shape", Datum()},
                   {"bytes", Datum(), Parameter::Text}},
                  signature.summary.str(),
                  [&builder](ArrayRef<Datum> given) {
                    return makeConstant(builder, given[0], given[1], given[2],
                                        given[3]);
                  }});
}

/// The number in the first bytes, or nothing if no literal has those bits.
static std::optional<Datum> readElement(ArrayRef<char> bytes, DType dtype) {
  if (belongsTo(dtype, Complex))
    return std::nullopt;
  APInt bits(8 * bytesOf(dtype), 0);
  llvm::LoadIntFromMemory(bits, reinterpret_cast<const uint8_t *>(bytes.data()),
                          bytesOf(dtype));
  if (dtype == DType::Bool)
    return !bits.isZero();
  if (belongsTo(dtype, Integer))
    return belongsTo(dtype, Signed) ? Whole(bits.getSExtValue())
                                    : Whole(bits.getZExtValue());
  double real = APFloat(semanticsOf(dtype), bits).convertToDouble();
  if (std::isnan(real)) {
    Datum plain = std::numeric_limits<double>::quiet_NaN();
    return bitsOf(plain, dtype) == bits ? std::optional(plain) : std::nullopt;
  }
  // The fewest digits that round to these bits: 0.1, not 0.10000000149011612.
  for (int digits = 1; digits < 17; ++digits) {
    char text[32];
    double shorter = real;
    std::from_chars(text,
                    std::to_chars(text, std::end(text), real,
                                  std::chars_format::general, digits)
                        .ptr,
                    shorter);
    if (bitsOf(shorter, dtype) == bits)
      return shorter;
  }
  return real;
}

static Datum nest(ArrayRef<Datum> &elements, ArrayRef<int64_t> shape) {
  if (shape.empty())
    return elements.consume_front();
  std::vector<Datum> rows;
  rows.reserve(shape.front());
  for (int64_t row = 0; row < shape.front(); ++row)
    rows.push_back(nest(elements, shape.drop_front()));
  return List(std::move(rows));
}

std::vector<Argument> spellConstant(ConstantOp op) {
  // Longer constants are not read by eye, and load faster as bytes.
  constexpr size_t mostListed = 1024;
  DType dtype = dtypeOf(op);
  ArrayRef<int64_t> shape = op.getValue().getType().getShape();
  Argument type{dtype, "dtype"}, extents{List::of(shape), "shape"};
  ArrayRef<char> unread = op.getBytes();
  std::vector<Datum> elements;
  for (; !unread.empty() && elements.size() < mostListed;
       unread = unread.drop_front(bytesOf(dtype))) {
    std::optional<Datum> element = readElement(unread, dtype);
    if (!element)
      break;
    elements.push_back(*element);
  }
  if (!unread.empty() || elements.empty()) {
    StringRef bytes = llvm::toStringRef(op.getBytes());
    return {type, extents, {llvm::toHex(bytes, /*LowerCase=*/true), "bytes"}};
  }
  if (std::ssize(elements) < op.getValue().getNumElements())
    return {{elements.front(), "value"}, type, extents};
  ArrayRef<Datum> all = elements;
  return {{nest(all, shape), "value"}, type};
}

} // namespace kiln
