"""Similarity search by seed songs or by a text query."""
