"""Estimators and transformers that are fitted on training songs."""
