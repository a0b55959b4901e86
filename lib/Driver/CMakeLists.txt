kiln_library(KilnDriver
  KilnExecute KilnFrontend KilnManifest KilnTargetCPU KilnTargetPTX KilnTargetSPIRV
  KilnTransforms KilnVerify)
