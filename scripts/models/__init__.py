"""Whole models in PyTorch, with their published weights or with seeded random ones."""
