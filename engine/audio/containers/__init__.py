"""Parsers for the structure of audio files: tags, chunks and pages."""
