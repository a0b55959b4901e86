#include "kiln/Dialect/Types.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace kiln {
// NOLINTNEXTLINE(readability-identifier-naming): the name that LLVM looks up.
static llvm::hash_code hash_value(const Shape &shape) {
  return llvm::hash_combine_range(shape);
}
} // namespace kiln

#define GET_TYPEDEF_CLASSES
#include "kiln/Dialect/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "kiln/Dialect/Attrs.cpp.inc"

using mlir::AsmParser;
using mlir::AsmPrinter;
using mlir::ParseResult;

namespace kiln {

void KilnDialect::addTypesAndAttributes() {
  addTypes<TensorType>();
  addAttributes<DTypeAttr, DimsAttr>();
}

static ParseResult parseSum(AsmParser &parser, Expr &result);

/// 12 | B<1, 64> | floordiv(sum, sum) | ...
static ParseResult parseFactor(AsmParser &parser, Expr &result) {
  int64_t low = 0, high = 0;
  if (auto parsed = parser.parseOptionalInteger(low); parsed.has_value()) {
    result = low;
    return *parsed;
  }
  std::string name;
  llvm::SMLoc where = parser.getCurrentLocation();
  if (parser.parseKeywordOrString(&name))
    return failure();
  if (succeeded(parser.parseOptionalLess())) {
    if (parser.parseInteger(low) || parser.parseComma() ||
        parser.parseInteger(high) || parser.parseGreater())
      return failure();
    if (low < 0 || low > high)
      return parser.emitError(where, "expected bounds with 0 <= min <= max");
    result = Expr::dim(name, low, high);
    return success();
  }
  for (Atom::Kind kind : {Atom::FloorDiv, Atom::Mod, Atom::Min, Atom::Max}) {
    if (name != nameOf(kind))
      continue;
    Expr a, b;
    if (parser.parseLParen() || parseSum(parser, a) || parser.parseComma() ||
        parseSum(parser, b) || parser.parseRParen())
      return failure();
    result = apply(kind, a, b);
    return success();
  }
  return parser.emitError(where, "expected bounds, as in ")
         << name << "<1, 64>";
}

static ParseResult parseSum(AsmParser &parser, Expr &result) {
  result = 0;
  bool negative = succeeded(parser.parseOptionalMinus());
  do {
    Expr term = negative ? -1 : 1;
    do {
      Expr factor;
      if (parseFactor(parser, factor))
        return failure();
      term = term * factor;
    } while (succeeded(parser.parseOptionalStar()));
    result = result + term;
    negative = succeeded(parser.parseOptionalMinus());
  } while (negative || succeeded(parser.parseOptionalPlus()));
  return success();
}

static ParseResult parseDims(AsmParser &parser, Shape &dims) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parseSum(parser, dims.emplace_back());
  });
}

static void printDims(AsmPrinter &printer, ArrayRef<Expr> dims) {
  printer << '[';
  llvm::interleaveComma(dims, printer, [&](const Expr &dim) {
    print(printer.getStream(), dim, [&](const Atom &variable) {
      printer.printKeywordOrString(variable.name);
      printer << '<' << variable.min << ", " << variable.max << '>';
    });
  });
  printer << ']';
}

static ParseResult parseElementType(AsmParser &parser, DType &dtype) {
  StringRef name;
  llvm::SMLoc where = parser.getCurrentLocation();
  if (parser.parseKeyword(&name))
    return failure();
  std::optional<DType> parsed = parseDType(name);
  if (!parsed)
    return parser.emitError(where, "unknown element type '") << name << "'";
  dtype = *parsed;
  return success();
}

std::optional<std::string> findShapeFault(ArrayRef<Expr> shape) {
  Expr volume = 1;
  for (const Expr &extent : shape) {
    if (!isNonNegative(extent))
      return format("the extent {0} {1} negative", extent,
                    extent.isConstant() ? "is" : "may be");
    volume = volume * std::max<int64_t>(extent.max(), 1);
  }
  if (volume.max() > maxElements)
    return format("a tensor has at most 2^48 elements{0}",
                  std::ranges::all_of(shape, &Expr::isConstant)
                      ? ""
                      : ", even with each dim at its upper bound");
  return std::nullopt;
}

DType TensorType::getDType() const { return getImpl()->dtype; }
const Shape &TensorType::getShape() const { return getImpl()->extents; }

TensorType TensorType::with(DType dtype) const {
  return get(getContext(), dtype, getShape());
}

TensorType TensorType::with(ArrayRef<Expr> shape) const {
  return get(getContext(), getDType(), Shape(shape));
}

std::string TensorType::str() const {
  return format("{0}[{1}]", getDType(),
                llvm::make_range(getShape().begin(), getShape().end()));
}

mlir::Type TensorType::parse(AsmParser &parser) {
  DType dtype{};
  Shape shape;
  llvm::SMLoc where = parser.getCurrentLocation();
  if (parser.parseLess() || parseElementType(parser, dtype) ||
      parseDims(parser, shape) || parser.parseGreater())
    return {};
  if (auto fault = findShapeFault(shape)) {
    parser.emitError(where, *fault);
    return {};
  }
  return get(parser.getContext(), dtype, shape);
}

void TensorType::print(AsmPrinter &printer) const {
  printer << '<' << nameOf(getDType());
  printDims(printer, getShape());
  printer << '>';
}

mlir::Attribute DTypeAttr::parse(AsmParser &parser, mlir::Type) {
  DType dtype{};
  if (parser.parseLess() || parseElementType(parser, dtype) ||
      parser.parseGreater())
    return {};
  return get(parser.getContext(), dtype);
}

void DTypeAttr::print(AsmPrinter &printer) const {
  printer << '<' << nameOf(getValue()) << '>';
}

mlir::Attribute DimsAttr::parse(AsmParser &parser, mlir::Type) {
  Shape dims;
  if (parser.parseLess() || parseDims(parser, dims) || parser.parseGreater())
    return {};
  return get(parser.getContext(), dims);
}

void DimsAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printDims(printer, getValue());
  printer << '>';
}

} // namespace kiln
