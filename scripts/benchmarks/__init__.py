"""The package behind scripts/bench."""
