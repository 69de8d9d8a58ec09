"""The extraction run, which connects inputs, kernels and store."""
