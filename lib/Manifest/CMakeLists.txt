# OpenSSL's SHA-256 uses the processor's own instructions, and LLVM's does not.
set(OPENSSL_USE_STATIC_LIBS ON)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
kiln_library(KilnManifest KilnTargetHost KilnTolerance)
target_link_libraries(KilnManifest PRIVATE OpenSSL::Crypto)
