kiln_library(KilnIndex)
