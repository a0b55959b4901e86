// The ops that hold subgraphs.
#include "../Constants.h"
#include "Importer.h"

namespace kiln {

const onnx::GraphProto &
ONNXImporter::Call::graph(const std::string &attribute) const {
  auto found = attributes.find(attribute);
  if (found == attributes.end() || !found->second->has_g())
    fail("{0} needs the subgraph '{1}'", node.op_type(), attribute);
  return found->second->g();
}

static void checkCount(ArrayRef<Datum> values, size_t least, StringRef what) {
  if (values.size() < least)
    fail("expected at least {0} {1}, got {2}", least, what, values.size());
}

ONNXImporter::Values ONNXImporter::runIf(const Call &call) {
  checkCount(call.inputs, 1, "input");
  auto run = [&](bool taken) {
    return runGraph(call.graph(taken ? "then_branch" : "else_branch"),
                    call.scope, {});
  };
  Value condition = builder.op("reshape", {call.inputs[0], List({})});
  if (std::optional<List> known = translator.knowledge.find(condition))
    return run(known->items().front().toFlag("the condition"));
  Builder::Values results = builder.branch(
      condition, [&] { return toTensors(builder, run(true)); },
      [&] { return toTensors(builder, run(false)); });
  return List::of(results).items().vec();
}

/// The state is the trip, the condition, then the loop's own values.
ONNXImporter::Values ONNXImporter::runLoopAtRunTime(const Call &call) {
  auto scalar = [&](const Datum &given, const Datum &otherwise) {
    return builder.op("reshape",
                      {given.is<None>() ? otherwise : given, List({})});
  };
  Value trips = scalar(call.inputs[0], INT64_MAX);
  Builder::Values initial{scalar(0, 0), scalar(call.inputs[1], true)};
  initial.append(toTensors(builder, ArrayRef(call.inputs).drop_front(2)));
  Builder::Values final = builder.loop(
      initial,
      [&](ArrayRef<Value> state) {
        Value more = builder.op("compare", {state[0], trips, "lt"});
        return call.inputs[1].is<None>() ? more
                                         : builder.op("and", {more, state[1]});
      },
      [&](ArrayRef<Value> state) {
        Values next = runGraph(call.graph("body"), call.scope,
                               Values(state.begin(), state.end()));
        next.front() = scalar(next.front(), true);
        next.insert(next.begin(), builder.op("add", {state[0], 1}));
        return toTensors(builder, next);
      });
  return List::of(llvm::drop_begin(final, 2)).items().vec();
}

ONNXImporter::Values ONNXImporter::runLoop(const Call &call) {
  checkCount(call.inputs, 2, "inputs");
  const onnx::GraphProto &body = call.graph("body");
  auto scalar = [&](const Datum &value, const char *what) {
    return translator.call("_scalar", {value, what});
  };
  // Sequences and scan outputs grow with each trip, so they need unrolling.
  if (body.output_size() + 1 == std::ssize(call.inputs) &&
      llvm::none_of(call.inputs, std::mem_fn(&Datum::is<List>)))
    return runLoopAtRunTime(call);
  std::optional<Whole> trips;
  if (!call.inputs[0].is<None>())
    trips = scalar(call.inputs[0], "the trip count").asWhole();
  if (!call.inputs[0].is<None>() && !trips)
    fail("a trip count that depends on a dim is not supported");
  bool conditional = !call.inputs[1].is<None>();
  Values state(call.inputs.begin() + 1, call.inputs.end());
  if (!conditional)
    state[0] = toTensor(builder, true, "the condition");
  std::vector<Values> scanned(
      std::max<int64_t>(body.output_size() - std::ssize(state), 0));
  for (int64_t trip = 0;
       (!trips || trip < *trips) &&
       (!conditional ||
        scalar(state[0], "the condition").toFlag("the condition"));
       ++trip) {
    builder.spend(100);
    Values inputs{toTensor(builder, trip, "the trip")};
    llvm::append_range(inputs, state);
    Values results = runGraph(body, call.scope, inputs);
    checkCount(results, state.size(), "outputs of the body");
    std::copy_n(results.begin(), state.size(), state.begin());
    for (auto [all, one] :
         llvm::zip(scanned, llvm::drop_begin(results, state.size())))
      all.push_back(one);
  }
  state.erase(state.begin());
  for (const Values &all : scanned)
    state.push_back(translator.call("_stack", {List(all), 0}));
  return state;
}

ONNXImporter::Values ONNXImporter::runScan(const Call &call) {
  if (call.scope.opset < 9)
    fail("Scan of opset 8 is not supported");
  auto entryOf = [&](const std::string &name, size_t position) -> int64_t {
    auto found = call.attributes.find(name);
    return found == call.attributes.end() ||
                   position >= static_cast<size_t>(found->second->ints_size())
               ? 0
               : found->second->ints(static_cast<int>(position));
  };
  auto count = call.attributes.find("num_scan_inputs");
  if (count == call.attributes.end() || count->second->i() < 1)
    fail("Scan needs a positive num_scan_inputs");
  checkCount(call.inputs, count->second->i(), "inputs");
  Values state = ArrayRef(call.inputs).drop_back(count->second->i()), sources;
  for (auto [position, input] :
       llvm::enumerate(ArrayRef(call.inputs).drop_front(state.size())))
    sources.push_back(translator.call(
        "_flip",
        {translator.call("_to_first",
                         {input, entryOf("scan_input_axes", position)}),
         entryOf("scan_input_directions", position) != 0}));
  Builder::Values scanned = toTensors(builder, sources);
  Expr steps = shapeOf(scanned[0])[0];
  for (Value source : scanned)
    if (shapeOf(source)[0] != steps)
      fail("expected {0} steps in each scanned input, got {1}", steps,
           shapeOf(source)[0]);

  Values results =
      translator.scan(steps, state, [&](Value trip, ArrayRef<Datum> before) {
        Values inputs = before;
        for (const Datum &source : sources)
          inputs.push_back(translator.call("_row", {source, trip}));
        return runGraph(call.graph("body"), call.scope, inputs);
      });
  for (auto [position, all] :
       llvm::enumerate(llvm::drop_begin(results, state.size())))
    all = translator.call(
        "_first_to",
        {translator.call(
             "_flip", {all, entryOf("scan_output_directions", position) != 0}),
         entryOf("scan_output_axes", position)});
  return results;
}

} // namespace kiln
