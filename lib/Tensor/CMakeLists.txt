kiln_library(KilnTensor KilnSupport)
