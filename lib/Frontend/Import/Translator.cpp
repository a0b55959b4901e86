#include "Translator.h"

#include "../Constants.h"
#include "../Limits.h"
#include "../Readers.h"
#include "mlir/IR/Iterators.h"

namespace kiln {

Translator::Translator(Builder &builder, StringRef definitions)
    : builder(builder), evaluator(builder) {
  using Given = ArrayRef<Datum>;
  define({"known", {{"x"}, {"what"}}, "", [this](Given given) -> Datum {
            if (const auto *tensor = given[0].getIf<Value>())
              return knowledge.require(*tensor, given[1].str());
            return given[0].is<None>() ? given[0]
                                       : List::of(given[0].entries());
          }});
  define({"is_known", {{"x"}}, "", [this](Given given) {
            const auto *tensor = given[0].getIf<Value>();
            return !tensor || knowledge.find(*tensor).has_value();
          }});
  define({"within", {{"x"}, {"lo"}, {"hi"}}, "", [this](Given given) {
            return knowledge.isWithin(toTensor(this->builder, given[0], "x"),
                                      given[1].toExtent("lo"),
                                      given[2].toExtent("hi"));
          }});
  define({"surely", {{"condition"}}, "", [](Given given) {
            return given[0].is<bool>() && *given[0].getIf<bool>();
          }});
  define({"is_size", {{"n"}}, "", [](Given given) {
            return given[0].is<Expr>();
          }});
  define({"before_broadcast", {{"x"}}, "", [this](Given given) {
            Value tensor = toTensor(this->builder, given[0], "x");
            auto broadcast = tensor.getDefiningOp<BroadcastInDimOp>();
            return broadcast && llvm::is_sorted(broadcast.getDims())
                       ? Value(broadcast.getX())
                       : tensor;
          }});
  define({"is_iota", {{"x"}, {"axis"}}, "", [this](Given given) {
            auto iota =
                toTensor(this->builder, given[0], "x").getDefiningOp<IotaOp>();
            return iota && given[1].asWhole() == iota.getAxis();
          }});
  define({"scan", {{"n"}, {"state"}, {"f"}, {"a"}}, "", [this](Given given) {
            const Function &f = **given[2].getIf<const Function *>();
            return List(scan(given[0].toExtent("n"), given[1].entries(),
                             [&](Value trip, Given state) {
                               Datum arguments[]{trip, List::of(state),
                                                 given[3]};
                               return f.body(arguments).entries().vec();
                             }));
          }});
  for (StringRef text : {sharedDefinitions, definitions})
    evaluator.run(programs.emplace_back(parseProgram(text)));
  for (const Function &function : evaluator.definitions())
    if (llvm::isUpper(function.name.front()))
      ops[function.name] = &function;
}

void Translator::define(Function function) {
  const Function &stored = builtIn.emplace_back(std::move(function));
  set(stored.name, &stored);
}

Datum Translator::call(StringRef name, ArrayRef<Datum> positional) {
  const Function &function = evaluator.lookUpFunction(name);
  return function.body(function.bind(llvm::map_to_vector(
      positional, [](const Datum &value) { return Argument{value}; })));
}

Value Translator::settle(Value tensor) {
  constexpr int64_t few = 16;
  DType dtype = dtypeOf(tensor);
  if (typeOf(tensor).getElementCount().max() > few ||
      tensor.getDefiningOp<ConstantOp>())
    return tensor;
  std::optional<List> known = knowledge.find(tensor);
  if (!known || (belongsTo(dtype, Float) &&
                 !llvm::all_of(known->items(), std::mem_fn(&Datum::isLiteral))))
    return tensor;
  return builder.op("constant", {*known, dtype, List::of(shapeOf(tensor))});
}

std::vector<Datum> Translator::scan(
    const Expr &count, ArrayRef<Datum> state,
    function_ref<std::vector<Datum>(Value, ArrayRef<Datum>)> step) {
  size_t carried = state.size();
  auto take = [&](Value trip, ArrayRef<Datum> before) {
    std::vector<Datum> after = step(trip, before.take_front(carried));
    if (after.size() < carried)
      fail("expected at least {0} results of a step, got {1}", carried,
           after.size());
    return after;
  };
  Value zero = toTensor(builder, 0, "the trip");
  std::vector<Datum> results = take(zero, state);
  auto stacks = llvm::seq(carried, results.size());
  if (count.isConstant() && count.constant() > 0 &&
      count.constant() <= mostTripsUnrolled) {
    std::vector<std::vector<Datum>> steps{results};
    for (int64_t trip = 1; trip < count.constant(); ++trip)
      steps.push_back(results =
                          take(toTensor(builder, trip, "the trip"), results));
    for (size_t part : stacks) {
      auto rows = llvm::map_range(steps, [&](auto &all) { return all[part]; });
      results[part] = call("_stack", {List::of(rows), 0});
    }
    return results;
  }

  // That first step only showed the shapes.
  std::vector<Datum> initial(state);
  for (size_t part : stacks)
    initial.push_back(call("_no_rows", {results[part], count}));
  initial.emplace_back(zero);
  Builder::Values final = builder.loop(
      toTensors(builder, initial),
      [&](ArrayRef<Value> now) {
        return builder.op("compare", {now.back(), count, "lt"});
      },
      [&](ArrayRef<Value> now) {
        std::vector<Datum> next = take(now.back(), List::of(now).items());
        for (size_t part : stacks)
          next[part] = call("_with_row", {now[part], now.back(), next[part]});
        next.emplace_back(builder.op("add", {now.back(), 1}));
        return toTensors(builder, next);
      });
  results.assign(final.begin(), final.end() - 1);
  for (size_t part : stacks)
    results[part] = call("_slice_axis", {results[part], 0, 0, count});
  return results;
}

void Translator::noteMissing(const std::string &op, const std::string &place) {
  ++missing.try_emplace(op, place, 0).first->second.second;
}

void Translator::checkMissing() const {
  if (missing.empty())
    return;
  std::string list;
  for (const auto &[op, uses] : missing) {
    list += format("\n  {0}, at {1}", op, uses.first);
    if (uses.second > 1)
      list += format(" and {0} more", uses.second - 1);
  }
  fail("these ops are not supported:{0}", list);
}

Builder::Values toTensors(Builder &builder, ArrayRef<Datum> values) {
  return llvm::map_to_vector(values, [&](const Datum &value) {
    return toTensor(builder, value, "a value");
  });
}

void checkImportDepth(int depth) {
  if (depth > limits::nesting)
    fail("functions and regions are nested more than {0} deep",
         limits::nesting);
}

void removeUnused(ProgramOp program) {
  program.walk<mlir::WalkOrder::PostOrder, mlir::ReverseIterator>(
      [&](Operation *op) {
        // A truncation also gives its dim a value.
        if (op != program && !isa<DynamicTruncateOp>(op) &&
            mlir::isOpTriviallyDead(op))
          op->erase();
      });
}

} // namespace kiln
