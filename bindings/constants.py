"""The valid values and defaults of parameters, for programs that build their own user interface."""

lazy from .engine.base.settings import PRESETS
lazy from .engine.dataset.description import DESCRIPTION_FIELDS
lazy from .engine.dataset.keys import KEY_NOTATIONS
lazy from .engine.features.catalog import AUDIO_SETS, DEFAULT_SETS, GROUPS, LYRICS_SETS
lazy from .engine.features.embeddings import DEFAULT_MODELS
lazy from .engine.inputs.song import COLUMNS
lazy from .engine.report.tables import METRIC_TITLES

__all__ = [
    "AUDIO_SETS",
    "COLUMNS",
    "DEFAULT_MODELS",
    "DEFAULT_SETS",
    "DESCRIPTION_FIELDS",
    "GROUPS",
    "KEY_NOTATIONS",
    "LYRICS_SETS",
    "METRIC_TITLES",
    "PRESETS",
]
