// Builds Prelude.kiln into the compiler.
#include "Elaborator.h"

namespace kiln {

static constexpr char preludeText[] = {
#embed "lib/Frontend/Prelude.kiln"
};

void definePrelude(Builder &builder) {
  static const Phrase program =
      parseProgram(StringRef(preludeText, sizeof preludeText));
  auto evaluator = std::make_shared<Elaborator>(builder);
  evaluator->run(program);
  for (const Function &function : evaluator->definitions()) {
    if (function.name.starts_with('_'))
      continue;
    Function exported = function;
    // The capture keeps the evaluator alive as long as the library.
    exported.body = [evaluator, &function](ArrayRef<Datum> arguments) {
      return function.body(arguments);
    };
    builder.define(std::move(exported));
  }
}

} // namespace kiln
