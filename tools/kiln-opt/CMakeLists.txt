kiln_program(kiln-opt KilnFrontend KilnTransforms)
