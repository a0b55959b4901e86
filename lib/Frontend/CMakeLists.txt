kiln_library(KilnFrontend KilnDialect)
kiln_embed(Prelude.cpp Prelude.kiln)
kiln_embed(OpReference.cpp Examples.kiln)
