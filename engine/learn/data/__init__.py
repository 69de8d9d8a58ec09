"""Labelled songs, learning tasks and train/test splits."""
