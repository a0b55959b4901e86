kiln_library(KilnPlan KilnAnalysis)
