"""Translation of Python parameter names in library messages to command-line flags."""

import re

_PARAMETER_NAMES = (
    "by encoding features fields folds force frames group keep_segments label layout lyrics_dir model "
    "normalize other_artists overwrite protocol prune segments separator shard split task text undo where "
    "audio_model lyrics_model"
)
_PARAMETER_PATTERN = re.compile(rf"""`({"|".join(_PARAMETER_NAMES.split())})(?:=True|="([^"`]*)")?`""")
_IRREGULAR_FLAG_BY_PARAMETER = frozendict(
    {
        "`columns`": "--audio-column or --lyrics-column",
        "`labels=False`": "--no-labels",
        "`mm.load_plugin`": "--plugin",
    }
)


def to_flag_names(message: str) -> str:
    """Convert `` `split="random"` `` to ``--split random``, and `` `force=True` `` to ``--force``."""
    for parameter, flag in _IRREGULAR_FLAG_BY_PARAMETER.items():
        message = message.replace(parameter, flag)
    return _PARAMETER_PATTERN.sub(lambda match: f"--{match[1].replace('_', '-')} {match[2] or ''}".rstrip(), message)
