"""Other projects' test suites, run through the `kiln` program."""
