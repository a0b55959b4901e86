kiln_library(KilnTargetHost KilnPlan KilnTargetLLVM)
kiln_embed(Header.cpp ../../../include/kiln/Runtime/kiln_runtime.h)
