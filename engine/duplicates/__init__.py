"""Content-based duplicate detection, independent of name, level, codec and offset."""
