"""Unoptimized reference implementations of docs/features.md, which the kernels are tested against."""
