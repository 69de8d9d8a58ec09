"""The catalog of feature sets, and the registry of custom extractors. NumPy is imported only on first use."""
