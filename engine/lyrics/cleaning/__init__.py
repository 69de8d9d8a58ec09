"""Converts lyrics to plain text, with one module for each source format."""
