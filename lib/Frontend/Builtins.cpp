// The functions that are neither one op nor expressible in the prelude.
#include "Numbers.h"
#include "Operators.h"

namespace kiln {

static Datum makeRange(Builder &builder, ArrayRef<Datum> given) {
  bool fromZero = given[1].is<None>();
  int64_t start = fromZero ? 0 : given[0].toInt("start");
  int64_t stop = given[fromZero ? 0 : 1].toInt("stop");
  int64_t step = given[2].toInt("step");
  if (step == 0)
    fail("a step cannot be 0");
  builder.spend(std::max<int64_t>((stop - start) / step, 0));
  std::vector<Datum> items;
  for (int64_t i = start; step > 0 ? i < stop : i > stop; i += step)
    items.emplace_back(i);
  return List(std::move(items));
}

void defineBuiltins(Builder &builder) {
  using Given = ArrayRef<Datum>;
  builder.define({"matmul",
                  {{"a"}, {"b"}, {"out", Datum()}},
                  "a @ b; `out` may widen the result's type",
                  [&builder](Given given) {
                    return matmul(builder, given[0], given[1], given[2]);
                  }});
  for (auto [name, op] : {std::pair{"min", "minimum"}, {"max", "maximum"}})
    builder.define(
        {name,
         {{"a"}, {"b"}},
         kiln::format("`{0}`, as extents spell it", op),
         [&builder, op](Given given) { return builder.call(op, given); }});
  for (auto [part, summary] :
       {std::pair{Atom::FloorDiv, "a // b, for integers and dimensions"},
        {Atom::Mod, "The remainder of a // b, with the sign of b"}})
    builder.define(
        {nameOf(part).str(), {{"a"}, {"b"}}, summary, [part](Given given) {
           return divideFloor(part, given[0], given[1]);
         }});
  builder.define(
      {"len", {{"list"}}, "The number of entries in a list", [](Given given) {
         return int64_t{std::ssize(given[0].toList("list"))};
       }});
  builder.define({"as_list",
                  {{"x"}},
                  "A list as it is, and anything else as a list of one",
                  [](Given given) { return List::of(given[0].entries()); }});
  builder.define(
      {"range",
       {{"start"}, {"stop", Datum()}, {"step", 1}},
       "The list of integers that Python's `range` gives",
       [&builder](Given given) { return makeRange(builder, given); }});
}

} // namespace kiln
