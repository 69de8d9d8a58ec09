"""Converts raw lyrics to feature vectors."""
