"""Every setting that changes a feature's value."""

from collections.abc import Iterable
from dataclasses import dataclass

from .errors import ParameterError
from .validation import validate_integer

SILENT_LUFS = -70  # the absolute gate of EBU R128
PRESETS = ("paper", "rp_extract")
WHOLE_SONG_SECONDS = 45  # shorter audio is a preview: no segment is skipped, and words per minute is not computed
_MAX_PROFANITY_CHARACTER_COUNT = 500_000


def get_lyrics_duration(declared_seconds: float | None, decoded_seconds: float | None) -> float | None:
    """Return the duration from which words per minute is computed."""
    return declared_seconds or (decoded_seconds if decoded_seconds and decoded_seconds >= WHOLE_SONG_SECONDS else None)


def validate_word_list(words: Iterable[str] | None) -> tuple[str, ...] | None:
    if words is None:
        return None
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise ParameterError(f"profanity must be a list of words, not {repr(words)[:40]}")
    unique_words = {str(word).strip().lower().replace("’", "'") for word in words} - {""}
    if sum(map(len, unique_words)) > _MAX_PROFANITY_CHARACTER_COUNT:
        raise ParameterError(
            f"the profanity list exceeds the limit of {_MAX_PROFANITY_CHARACTER_COUNT:,} characters; "
            "pass a list of single words"
        )
    return tuple(sorted(unique_words))


@dataclass(frozen=True)
class Settings:
    preset: str = "paper"
    skip: int = 1
    step: int = 1
    normalize: bool = False
    segments: int | None = None  # the maximum number of segments used
    profanity: tuple[str, ...] | None = None  # None selects the built-in list

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise ParameterError(f"unknown preset {self.preset!r}; choose {' or '.join(PRESETS)}")
        if self.normalize not in (True, False):
            raise ParameterError(f"normalize must be True or False, not {self.normalize!r}")
        object.__setattr__(self, "skip", validate_integer("skip", self.skip, 0))
        object.__setattr__(self, "step", validate_integer("step", self.step, 1))
        if self.segments is not None:
            object.__setattr__(self, "segments", validate_integer("segments", self.segments, 1))
        object.__setattr__(self, "normalize", bool(self.normalize))
        object.__setattr__(self, "profanity", validate_word_list(self.profanity))

    @property
    def reads_partially(self) -> bool:
        return self.step > 1 or self.segments is not None

    def describe_differences(self, other: Settings) -> str:
        """Return text such as "skip is 1, not 0", with the value of `self` first; empty if the settings are equal."""
        return " and ".join(
            "the profanity list differs"
            if name == "profanity"
            else f"{name} is {value}, not {vars(other)[name]}".replace("None", "all")
            for name, value in vars(self).items()
            if value != vars(other)[name]
        )
