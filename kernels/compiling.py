"""Whether numba has compiled in this process. Separate from `jit`, so that the check does not import numba."""

has_started = False
