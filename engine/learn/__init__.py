"""Experiments, model training and prediction."""
