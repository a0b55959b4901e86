// StableHLO's types and attributes, as Kiln's.
#include "Importer.h"

namespace kiln {

mlir::RankedTensorType asTensor(mlir::Type type) {
  if (auto tensor = dyn_cast<mlir::RankedTensorType>(type))
    return tensor;
  fail("the type {0} is not supported", type);
}

DType toDType(mlir::Type tensor) {
  mlir::Type element = asTensor(tensor).getElementType();
  std::string spelled = format("{0}", element);
  StringRef name = llvm::StringSwitch<StringRef>(spelled)
                       .Case("i1", "bool")
                       .Case("complex<f32>", "c64")
                       .Case("complex<f64>", "c128")
                       .Default(spelled);
  if (std::optional<DType> dtype = parseDType(
          element.isUnsignedInteger() ? "u" + name.drop_front(2).str() : name))
    return *dtype;
  fail("the type {0} is not supported", spelled);
}

Value makeConstant(Builder &builder, mlir::Attribute value) {
  auto dense = llvm::dyn_cast_if_present<mlir::DenseIntOrFPElementsAttr>(value);
  if (!dense)
    fail("a constant whose elements are left out of the text is not supported");
  DType dtype = toDType(dense.getType());
  ArrayRef<int64_t> shape = dense.getType().getShape();
  builder.makeType(dtype, Shape(shape));
  if (dtype != DType::Bool || dense.empty())
    return builder.createConstant(
        dtype, shape, dense.empty() ? ArrayRef<char>() : dense.getRawData());
  auto flags = dense.getValues<bool>().begin();
  return builder.createConstant(
      dtype, shape,
      SmallVector<char>(flags, flags + (dense.isSplat() ? 1 : dense.size())));
}

/// None for what no definition reads.
static Datum toDatum(Builder &builder, mlir::Attribute attribute) {
  return llvm::TypeSwitch<mlir::Attribute, Datum>(attribute)
      .Case([](mlir::BoolAttr flag) { return Datum(flag.getValue() ? 1 : 0); })
      .Case([](mlir::IntegerAttr number) {
        return Datum(number.getValue().trySExtValue().value_or(INT64_MAX));
      })
      .Case([](mlir::StringAttr text) { return Datum(text.str()); })
      .Case([](mlir::DenseI64ArrayAttr list) {
        return List::of(list.asArrayRef());
      })
      .Case([](mlir::DenseBoolArrayAttr list) {
        return List::of(SmallVector<int>(list.asArrayRef()));
      })
      .Case([&](mlir::ArrayAttr list) {
        return List::of(llvm::map_range(list, [&](mlir::Attribute entry) {
          return toDatum(builder, entry);
        }));
      })
      .Case([&](mlir::ElementsAttr dense) {
        return makeConstant(builder, dense);
      })
      .Default([](mlir::Attribute) { return Datum(); });
}

static StringRef shortNameOf(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Cases({"broadcast_dimensions", "dimensions", "permutation"}, "dims")
      .Cases({"dimension", "iota_dimension"}, "dim")
      .Case("dimension_numbers", "dim_numbers")
      .Case("edge_padding_high", "high")
      .Case("edge_padding_low", "low")
      .Case("fft_length", "length")
      .Case("fft_type", "type")
      .Case("interior_padding", "interior")
      .Case("lhs_dilation", "lhs_dilate")
      .Case("padding", "pad")
      .Case("rhs_dilation", "rhs_dilate")
      .Case("slice_sizes", "sizes")
      .Case("window_reversal", "reverse")
      .Case("window_strides", "stride")
      .Default(name);
}

/// These allow less precision or more speed, or concern another compiler.
static bool isAdvice(StringRef name) {
  return name.contains('.') ||
         llvm::is_contained({"algorithm", "api_version", "backend_config",
                             "indices_are_sorted", "is_stable",
                             "known_expanding_dimensions",
                             "known_nonexpanding_dimensions", "operand_layouts",
                             "precision", "precision_config", "result_accuracy",
                             "result_layouts", "unique_indices"},
                            name);
}

static void flatten(Builder &builder, mlir::Attribute structure,
                    std::vector<Argument> &arguments) {
  auto fields = llvm::dyn_cast_if_present<mlir::DictionaryAttr>(structure);
  if (!fields)
    return;
  for (mlir::NamedAttribute field : fields) {
    if (isAdvice(field.getName()))
      continue;
    if (isa<mlir::DictionaryAttr>(field.getValue()))
      flatten(builder, field.getValue(), arguments);
    else
      arguments.push_back({toDatum(builder, field.getValue()),
                           shortNameOf(field.getName()).str()});
  }
}

std::vector<Argument> readAttributes(Builder &builder, Operation *op) {
  std::vector<Argument> arguments;
  if (op->getName().stripDialect() == "composite")
    flatten(builder, op->getAttr("composite_attributes"), arguments);
  else
    flatten(builder, op->getAttrDictionary(), arguments);
  if (op->hasAttr("call_target_name"))
    flatten(builder, op->getAttr("mhlo.backend_config"), arguments);
  return arguments;
}

} // namespace kiln
