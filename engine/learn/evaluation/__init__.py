"""Experiments and their metrics."""
