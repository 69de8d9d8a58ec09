"""Audio features of one song."""

import threading
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from .engine.audio import samples, sources
from .engine.audio.analysis import AudioAnalysis
from .engine.audio.segmenter import validate_rate_range
from .engine.audio.window import SampleWindow
from .engine.base.errors import ParameterError
from .engine.base.settings import Settings
from .engine.base.sources import Source
from .engine.extractor.feature_dict import AudioFeatureDict
from .engine.extractor.frame_extractor import FrameExtractor
from .engine.features.catalog import AUDIO_SETS, DEFAULT_SETS, FeatureSelection
from .engine.features.plugins import resolve_supported_extractors
lazy from .engine.audio.loading import load_samples
lazy from .engine.features.frame_requests import compute_frames

_MAX_WINDOW_SECONDS = 3600


def audio_features(
    path_or_samples: Source | ArrayLike,
    sample_rate: float | None = None,
    *,
    features: FeatureSelection = "rp+ssd+rh",
    preset: str = "paper",
    skip: int = 1,
    step: int = 1,
    segments: int | None = None,
    normalize: bool = False,
) -> dict[str, np.ndarray]:
    """Compute the audio features of a file or of samples.

    Parameters
    ----------
    path_or_samples : path, bytes, binary file or array
        An audio file, or samples of shape (n,) or (n, channels): floats from -1 to 1, or integer PCM.
    sample_rate : int
        In Hz. Required for samples; a file has its own.
    features : str, Extractor or list
        Set names, joined by "+" or commas.
    preset : {"paper", "rp_extract"}
    skip, step : int
        For audio of 45 s or more, omit `skip` segments at each end and use every `step`-th of the rest.
    segments : int, optional
        Use at most this many of those segments, evenly spaced. In a seekable file, the others are not read.
    normalize : bool
        Scale the song to a fixed RMS level first.

    Returns
    -------
    dict
        A float32 vector for each set.

    Examples
    --------
    >>> tone = np.sin(np.arange(10 * 44100) / 10)
    >>> mm.audio_features(tone, 44100, features="rh")["rh"].shape
    (60,)
    """
    settings = Settings(preset, skip, step, normalize, segments)
    return sources.analyse_audio(
        path_or_samples, sample_rate, resolve_supported_extractors(features, "audio"), settings
    ).features


def audio_segments(
    source: Source | ArrayLike,
    sample_rate: float | None = None,
    *,
    features: FeatureSelection = "ssd+timbre",
    preset: str = "paper",
    skip: int = 1,
    step: int = 1,
    segments: int | None = None,
    normalize: bool = False,
) -> dict[str, np.ndarray]:
    """Compute the features of each six-second segment, before the pooling that `audio_features` applies.

    Parameters
    ----------
    source, sample_rate, features, preset, skip, step, segments, normalize
        As for `audio_features`. With ``skip=0`` a long song's first and last segment are included.

    Returns
    -------
    dict
        "time", the start of each segment in seconds, and a float32 array of shape (segments, values) for each set.

    Examples
    --------
    >>> segments = mm.audio_segments(np.sin(np.arange(20 * 44100) / 10), 44100, features="ssd")
    >>> segments["time"].round(1), segments["ssd"].shape
    (array([ 0. ,  5.9, 11.9]), (3, 168))
    """
    requested_extractors = resolve_supported_extractors(features, "audio")
    extractors = [extractor.to_per_segment() for extractor in requested_extractors]
    result = sources.analyse_audio(source, sample_rate, extractors, Settings(preset, skip, step, normalize, segments))
    return {"time": result.times} | dict(
        zip((extractor.name for extractor in requested_extractors), result.features.values(), strict=True)
    )


def audio_frames(
    source: Source | ArrayLike,
    sample_rate: float | None = None,
    *,
    features: FeatureSelection = "sonogram+mfcc",
    normalize: bool = False,
    sync: str | None = None,
) -> dict[str, np.ndarray]:
    """Compute features for each frame of the whole song.

    Parameters
    ----------
    source, sample_rate, normalize
        As for `audio_features`.
    features : str, Extractor or list
        `MelSpectrogram` and the other frame classes, or an `Extractor` with a `frame_rate`. These names select the
        inputs of the built-in sets, at 86.13 frames per second: "sonogram" (24 Bark bands, in sone), "mel" (32 bands,
        in dB), "mfcc" (20) and "chroma" (12, from C).
    sync : "beats", optional
        Return one row for each beat of `track_beats`: the mean of the beat's frames. "time" then holds the beat times.

    Returns
    -------
    dict
        "time", the middle of each frame in seconds, and an array of shape (frames, values) for each feature.
        A feature whose frame times differ from the first feature's also has the key "NAME_time".

    Examples
    --------
    >>> tone = np.sin(2 * np.pi * 440 * np.arange(2 * 44100) / 44100)
    >>> chroma = mm.audio_frames(tone, 44100, features="chroma")["chroma"]
    >>> chroma.shape, int(chroma[80].argmax())
    ((171, 12), 9)
    """
    return compute_frames(source, sample_rate, features, normalize=Settings(normalize=normalize).normalize, sync=sync)


def load_audio(
    source: Source,
    sample_rate: int | None = 22050,
    *,
    mono: bool = True,
    offset: float = 0.0,
    duration: float | None = None,
) -> tuple[np.ndarray, int]:
    """Decode an audio file, as `librosa.load` does.

    Parameters
    ----------
    source : path, bytes or binary file
    sample_rate : int or None
        None keeps the file's rate.
    mono : bool
        Average the channels. If False, multichannel audio has the shape (n, channels), the transpose of librosa's.
    offset, duration : float
        The start and the length of the range to decode, in seconds.

    Returns
    -------
    (array, int)
        The float32 samples, and their sample rate.

    Examples
    --------
    >>> samples, rate = mm.load_audio("examples/folk/ferry-bell.mp3", 16000, offset=2, duration=3)
    >>> samples.shape, rate
    ((48000,), 16000)
    """
    rate = None if sample_rate is None else samples.validate_sample_rate(sample_rate)
    return load_samples(source, rate, offset, duration, mono=mono)


class AudioStream:
    """`audio_features` for samples that arrive in blocks. The result does not depend on the blocks' sizes.

    Parameters
    ----------
    sample_rate, preset, skip, step, segments, normalize
        As for `audio_features`.
    features : str, Extractor or list
        By default "rp+ssd+rh". With a `window`, by default the audio sets of a new store, which a model requires.
    window : float, optional
        Analyse only the last `window` seconds, from 1 to 3,600. Memory usage is then constant.

    Examples
    --------
    >>> stream = mm.AudioStream(44100, features="ssd")
    >>> for block in np.split(np.sin(np.arange(10 * 44100) / 10), 100):
    ...     stream.feed(block)
    >>> stream.features()["ssd"].shape
    (168,)
    """

    def __init__(
        self,
        sample_rate: float,
        *,
        features: FeatureSelection | None = None,
        window: float | None = None,
        preset: str = "paper",
        skip: int = 1,
        step: int = 1,
        segments: int | None = None,
        normalize: bool = False,
    ) -> None:
        if window is not None and not (isinstance(window, Real) and 1 <= float(window) <= _MAX_WINDOW_SECONDS):
            raise ParameterError(f"window must be from 1 to {_MAX_WINDOW_SECONDS:,} seconds, not {window!r:.40}")
        if features is None:
            features = "rp+ssd+rh" if window is None else [name for name in DEFAULT_SETS if name in AUDIO_SETS]
        extractors = resolve_supported_extractors(features, "audio")
        for extractor in extractors:
            if isinstance(extractor, FrameExtractor):
                raise ParameterError(f"AudioStream cannot compute {extractor.name}; use `audio_features`")
        self._settings = Settings(preset, skip, step, normalize, segments)
        self._sample_rate = samples.validate_sample_rate(sample_rate)
        self._create_analysis = partial(AudioAnalysis, extractors, self._settings)
        self._window_length = None if window is None else round(window * validate_rate_range(self._sample_rate))
        self._lock = threading.Lock()
        self.reset()

    def reset(self) -> None:
        """Discard all samples, so that the stream can analyse another song."""
        with self._lock:
            self._channel_count: int | None = None
            self._sink = (
                SampleWindow(self._window_length) if self._window_length else self._create_analysis(self._sample_rate)
            )

    def feed(self, block: ArrayLike) -> None:
        """Append samples to the stream.

        A block with NaN raises `InputError`. Without a `window`, all later calls also raise it, until `reset`.

        Parameters
        ----------
        block : array of shape (n,) or (n, channels)
        """
        block_samples = samples.validate_samples(block)
        with self._lock:
            channel_count = samples.validate_channel_count(self._channel_count, block_samples)
            if isinstance(self._sink, SampleWindow):
                self._sink.feed(block_samples)
            else:
                samples.feed_samples(self._sink, block_samples)
            self._channel_count = channel_count

    def features(self) -> dict[str, np.ndarray]:
        """Return the features of the window, or of all samples fed so far. `feed` may be called again afterwards.

        Returns
        -------
        dict
            In the format of `audio_features`. `Model.predict_song` accepts it as `features`.
        """
        with self._lock:
            if not isinstance(self._sink, SampleWindow):
                samples.check_sample_values(self._sink)
                return AudioFeatureDict.from_result(self._sink.compute_result(), self._settings)
            window_samples = self._sink.get_samples()
        # The lock is released first, so that other threads can call `feed` during the analysis.
        result = samples.analyse_samples(window_samples, self._sample_rate, self._create_analysis)
        return AudioFeatureDict.from_result(result, self._settings)
