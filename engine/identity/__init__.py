"""Song identity resolution in three read-only steps: merge, match, decide."""
