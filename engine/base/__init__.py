"""Errors, validation, paths, files and other definitions that every package uses."""
