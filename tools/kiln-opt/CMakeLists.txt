kiln_program(kiln-opt KilnDialect)
