"""Pretrained encoders as feature sets. Only these modules need the `pretrained` extra. They are imported lazily."""
