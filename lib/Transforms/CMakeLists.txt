kiln_library(KilnTransforms KilnPlan)
