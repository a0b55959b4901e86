kiln_library(KilnDialect KilnIndex KilnSupport)
