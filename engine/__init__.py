"""Everything between the public API and the kernels."""
