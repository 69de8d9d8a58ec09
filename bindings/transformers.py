"""The features as scikit-learn transformers."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from .engine.base.errors import ParameterError
from .engine.base.settings import Settings
from .engine.base.sources import is_file
from .engine.base.validation import map_in_threads, resolve_thread_count, to_song_list
from .engine.extractor.interface import Extractor
from .engine.features.catalog import FeatureSelection
from .engine.features.plugins import resolve_supported_extractors
lazy from .engine.audio.samples import validate_sample_rate
lazy from .engine.audio.sources import analyse_audio  # lazy, so that `LyricsFeatures` loads no audio library
lazy from .engine.lyrics import analysis, texts

_SONGS_PER_TASK = 2048


class _StatelessTransformer(TransformerMixin, BaseEstimator):
    features: Any
    threads: int | None

    def _resolve_parameters(self) -> tuple[tuple[Extractor, ...], Settings]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Validate the parameters. Nothing is learned, and `X` is not read."""
        for name, value in vars(self).items():
            if isinstance(value, Iterator):
                raise ParameterError(f"{name} must be a list, not a generator, because it is iterated more than once")
        self._resolve_parameters()
        resolve_thread_count(self.threads)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array(
            [name for extractor in self._resolve_parameters()[0] for name in extractor.feature_set.columns], object
        )

    def _compute_rows(self, compute_task: Any, tasks: list[Any], extractors: tuple[Extractor, ...]) -> np.ndarray:
        empty_matrix = np.empty((0, sum(len(extractor.feature_set.values) for extractor in extractors)), np.float32)
        return np.vstack([empty_matrix, *map_in_threads(compute_task, tasks, resolve_thread_count(self.threads))])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags


class AudioFeatures(_StatelessTransformer):
    """Transform audio into feature rows. Takes paths, bytes, open files, or arrays of samples at `sample_rate`.

    Parameters
    ----------
    features, sample_rate, preset, skip, step, segments, normalize
        As for `audio_features`.
    threads : int or None
        None uses every core.

    Examples
    --------
    >>> tones = [np.sin(np.arange(2 * 22050) / period) for period in (5, 10, 20)]
    >>> mm.AudioFeatures("ssd+rh", sample_rate=22050).fit_transform(tones).shape
    (3, 228)
    """

    def __init__(
        self,
        features: FeatureSelection = "rp+ssd+rh",
        *,
        sample_rate: float | None = None,
        preset: str = "paper",
        skip: int = 1,
        step: int = 1,
        segments: int | None = None,
        normalize: bool = False,
        threads: int | None = 1,
    ) -> None:
        self.features, self.sample_rate, self.threads = features, sample_rate, threads
        self.preset, self.skip, self.step, self.segments, self.normalize = preset, skip, step, segments, normalize

    def _resolve_parameters(self) -> tuple[tuple[Extractor, ...], Settings]:
        if self.sample_rate is not None:
            validate_sample_rate(self.sample_rate)
        settings = Settings(self.preset, self.skip, self.step, self.normalize, self.segments)
        return resolve_supported_extractors(self.features, "audio"), settings

    def transform(self, X: Any) -> np.ndarray:
        """Return one float32 row for each song of `X`."""
        extractors, settings = self.fit(X)._resolve_parameters()

        def compute_row(song: Any) -> np.ndarray:
            rate = None if is_file(song) else self.sample_rate
            return np.concatenate(list(analyse_audio(song, rate, extractors, settings).features.values()))

        return self._compute_rows(compute_row, to_song_list(X), extractors)


class LyricsFeatures(_StatelessTransformer):
    r"""Transform lyrics into feature rows. Takes texts, bytes or open files.

    The words-per-minute value is always NaN. All values are NaN for a text that is missing or has no words. If a later
    pipeline step does not accept NaN, insert a `SimpleImputer` before that step.

    Parameters
    ----------
    features, profanity
        As for `lyrics_features`.
    threads : int or None
        None uses every core.

    Examples
    --------
    >>> mm.LyricsFeatures("mayer").fit_transform(["The sky\nA lie", "A hat\nA cap"]).shape
    (2, 38)
    """

    def __init__(
        self,
        features: FeatureSelection | None = None,
        *,
        profanity: Iterable[str] | None = None,
        threads: int | None = 1,
    ) -> None:
        self.features, self.profanity, self.threads = features, profanity, threads

    def _resolve_parameters(self) -> tuple[tuple[Extractor, ...], Settings]:
        extractors = resolve_supported_extractors("lyrics" if self.features is None else self.features, "lyrics")
        return extractors, Settings(profanity=self.profanity)  # type: ignore[arg-type]

    def transform(self, X: Any) -> np.ndarray:
        """Return one float32 row for each song of `X`."""
        (extractors, settings), songs = self.fit(X)._resolve_parameters(), to_song_list(X)

        def compute_batch(start_index: int) -> np.ndarray:
            batch = texts.clean_texts(songs[start_index : start_index + _SONGS_PER_TASK], start_index=start_index)
            lyrics_result = analysis.analyse_lyrics(batch, np.full(len(batch), np.nan), extractors, settings.profanity)
            features = lyrics_result.raise_on_error(start_index).features
            return np.hstack([features[extractor.name] for extractor in extractors])

        return self._compute_rows(compute_batch, list(range(0, len(songs), _SONGS_PER_TASK)), extractors)
