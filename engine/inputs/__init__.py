"""Discovery of the songs in directories, files and tables."""
