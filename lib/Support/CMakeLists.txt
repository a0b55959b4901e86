kiln_library(KilnSupport)
