"""The `Extractor` interface and the declaration of a feature set."""
