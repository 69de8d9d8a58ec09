"""Audio decoders and seeking."""
