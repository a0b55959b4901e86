// Turns each op's signature into a function of the library.
#include "Constants.h"
#include "Elaborator.h"
#include "Numbers.h"
#include "Operators.h"
#include "llvm/ADT/StringExtras.h"

namespace kiln {

const Signature *findSignature(mlir::OperationName name) {
  const auto *interface = name.getInterface<TensorOp>();
  if (!interface || interface->getSignature().internal)
    return nullptr;
  return &interface->getSignature();
}

static StringRef bareName(StringRef operand) { return operand.rtrim(".?"); }

/// The attribute that `keepdims` applies to, if the op takes `keepdims`.
static const Param *findReducedAxes(mlir::OperationName name) {
  if (name.hasInterface<ReductionOp>())
    for (const Param &param : findSignature(name)->params)
      if (param.name == "axes" || param.name == "axis")
        return &param;
  return nullptr;
}

/// Makes tensors of the operands. Numbers and lists take the type of the other
/// operands, leaving aside those that choose elements rather than supply them.
static SmallVector<Value> makeOperands(Builder &builder,
                                       const Signature &signature,
                                       ArrayRef<Datum> values) {
  auto chooses = [](StringRef name) {
    return llvm::is_contained({"pred", "indices", "starts", "size"}, name);
  };
  SmallVector<std::pair<StringRef, Datum>, 3> given;
  SmallVector<Datum, 3> supplying;
  for (auto [operand, value] : llvm::zip_equal(signature.operands, values)) {
    if (operand.ends_with("?") && value.is<None>())
      continue;
    for (const Datum &each :
         operand.ends_with("...") ? value.entries() : ArrayRef(value)) {
      given.emplace_back(bareName(operand), each);
      if (!chooses(operand))
        supplying.push_back(each);
    }
  }
  DType shared = commonType(supplying);
  SmallVector<Value> operands;
  for (const auto &[name, value] : given)
    operands.push_back(chooses(name) ? toTensor(builder, value, name)
                                     : toTensor(builder, value, name, shared));
  return operands;
}

/// An axis that is out of range stays as written, for the op's own message.
static int64_t countFromStart(int64_t axis, int64_t rank) {
  return axis < 0 && axis >= -rank ? axis + rank : axis;
}

/// `rank` is what a negative axis counts back from.
static mlir::Attribute makeAttribute(MLIRContext *context, const Param &param,
                                     const Datum &value, int64_t rank) {
  mlir::Builder make(context);
  switch (param.kind) {
  case Param::Int:
  case Param::Axis:
    return make.getI64IntegerAttr(
        countFromStart(value.toInt(param.name), rank));
  case Param::Ints:
  case Param::Axes: {
    Axes entries = value.toInts(param.name);
    for (int64_t &entry : entries)
      entry = countFromStart(entry, rank);
    return make.getDenseI64ArrayAttr(entries);
  }
  case Param::Dims:
    return DimsAttr::get(context, value.toShape(param.name));
  case Param::Flag:
    return make.getBoolAttr(value.toFlag(param.name));
  case Param::Type:
    return DTypeAttr::get(context, value.toDType(param.name));
  case Param::Text: {
    StringRef text = value.toText(param.name);
    auto choices = llvm::to_vector(llvm::split(param.choices, ' '));
    if (!param.choices.empty() && !llvm::is_contained(choices, text))
      value.reject("one of \"" + llvm::join(choices, "\", \"") + "\"",
                   param.name);
    return make.getStringAttr(text);
  }
  case Param::Elements:
    break;
  }
  llvm_unreachable("`constant` has a function of its own");
}

static mlir::DictionaryAttr makeAttributes(MLIRContext *context,
                                           const Signature &signature,
                                           ArrayRef<Value> operands,
                                           ArrayRef<Datum> values) {
  mlir::NamedAttrList attributes;
  for (auto [param, value] : llvm::zip_first(signature.params, values)) {
    if (param.defaultValue == "none" && value.is<None>())
      continue;
    size_t rank = 0;
    if (param.kind == Param::Axis || param.kind == Param::Axes) {
      if (param.rankOf < 0)
        rank = cast<DimsAttr>(attributes.get("shape")).getValue().size();
      else if (!operands.empty())
        rank = rankOf(operands[param.rankOf]);
      rank += param.extraRank;
    }
    attributes.set(param.name, makeAttribute(context, param, value,
                                             static_cast<int64_t>(rank)));
  }
  return attributes.getDictionary(context);
}

/// Gives back, with extent 1, the axes that `result` was reduced over.
static Value keepDims(Builder &builder, Value result, const Param &param) {
  mlir::Attribute reduced = result.getDefiningOp()->getAttr(param.name);
  Axes axes = param.kind == Param::Axis
                  ? Axes{cast<mlir::IntegerAttr>(reduced).getInt()}
                  : Axes(cast<mlir::DenseI64ArrayAttr>(reduced).asArrayRef());
  Shape shape = insertAxes(shapeOf(result), axes, Shape(axes.size(), 1));
  return builder.op("reshape", {result, List::of(shape)});
}

static Datum callOp(Builder &builder, mlir::OperationName name,
                    const Signature &signature, ArrayRef<Datum> values) {
  ArrayRef<Datum> given = values.take_front(signature.operands.size());
  ArrayRef<Datum> params = values.drop_front(given.size());
  bool elementwise = name.hasInterface<ElementwiseOp>();
  if (elementwise && params.empty())
    if (std::optional<Datum> number = foldNumbers(signature.name, given))
      return *number;
  // A tensor of the wanted type needs no op. Numbers take that type directly:
  // by way of the default, 0.1 would reach f64 with the precision of f32.
  if (name.getTypeID() == mlir::TypeID::get<ConvertOp>())
    if (DType to = params.front().toDType("to");
        findTensorType(given).value_or(to) == to)
      return toTensor(builder, given.front(), "x", to);

  SmallVector<Value> operands = makeOperands(builder, signature, given);
  if (elementwise)
    broadcastTogether(builder, operands);
  Value result = builder.create(
      name, operands,
      makeAttributes(name.getContext(), signature, operands, params));
  const Param *reduced = findReducedAxes(name);
  if (reduced && params.back().toFlag("keepdims"))
    return keepDims(builder, result, *reduced);
  return result;
}

static std::vector<Parameter> makeParameters(Builder &builder,
                                             mlir::OperationName name,
                                             const Signature &signature) {
  std::vector<Parameter> parameters;
  for (StringRef operand : signature.operands) {
    Parameter &parameter =
        parameters.emplace_back(Parameter{bareName(operand).str()});
    if (operand.ends_with("?")) {
      parameter.defaultValue = Datum();
      parameter.kind = Parameter::Skippable;
    } else if (operand.ends_with("...")) {
      parameter.kind = Parameter::Variadic;
    }
  }
  for (const Param &param : signature.params) {
    Parameter &parameter = parameters.emplace_back(Parameter{param.name.str()});
    // A minus sign would call `neg`, which may not be in the library yet.
    if (int64_t number = 0; !param.defaultValue.getAsInteger(10, number))
      parameter.defaultValue = number;
    else if (!param.defaultValue.empty())
      parameter.defaultValue = Elaborator(builder).evaluate(param.defaultValue);
    if (param.kind == Param::Text)
      parameter.kind = Parameter::Text;
  }
  if (findReducedAxes(name))
    parameters.push_back({"keepdims", false});
  return parameters;
}

void defineOps(Builder &builder) {
  MLIRContext *context = builder.location.getContext();
  for (mlir::OperationName name : context->getRegisteredOperations()) {
    const Signature *signature = findSignature(name);
    if (!signature)
      continue;
    if (name.getTypeID() == mlir::TypeID::get<ConstantOp>())
      defineConstant(builder, *signature);
    else
      builder.define({signature->name.str(),
                      makeParameters(builder, name, *signature),
                      signature->summary.str(),
                      [&builder, name, signature](ArrayRef<Datum> values) {
                        return callOp(builder, name, *signature, values);
                      }});
  }
}

} // namespace kiln
