kiln_library(KilnDriver
  KilnExecute KilnFrontend KilnManifest KilnTargetCPU KilnTargetPTX KilnTargetSPIRV
  KilnTransforms KilnVerify)
kiln_embed(ExplainCommand.cpp Explain.html)
