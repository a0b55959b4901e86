kiln_library(KilnCodegen KilnDialect)
