"""Frame features with librosa's parameters and values."""

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from math import inf
from typing import Any, Never

from .engine.base.errors import ParameterError
from .engine.extractor.feature_set import generate_numbered_names
from .engine.extractor.frame_extractor import FrameExtractor, get_contrast_bands
from .engine.features.catalog import validate_set_name
from .engine.features.frame_parameters import validate_frame_parameters

_DESCRIPTOR_NAMES = "centroid", "bandwidth", "rolloff", "flatness", "rms", "zero_crossing_rate"


def _get_value_names(parameters: dict[str, Any]) -> tuple[str, ...]:
    match transform := parameters["transform"]:
        case "spectrogram":
            return generate_numbered_names("bin", parameters["n_fft"] // 2 + 1)
        case "spectral":
            return *_DESCRIPTOR_NAMES, *generate_numbered_names("contrast", parameters["n_bands"] + 1)
        case _:
            count_parameter = {"mel": "n_mels", "mfcc": "n_mfcc", "chromagram": "n_chroma"}[transform]
            return generate_numbered_names(transform.removesuffix("gram"), parameters[count_parameter])


class _LibrosaFeature(FrameExtractor):
    def __init__(self, transform: str, local_variables: dict[str, Any]) -> None:
        """`local_variables` is `locals()` of the subclass's constructor, and contains that constructor's arguments."""
        arguments = {name: value for name, value in local_variables.items() if name not in ("self", "__class__")}
        for unsupported_name in arguments.pop("unsupported"):
            hint = "use sample_rate" if unsupported_name == "sr" else f"valid parameters: {', '.join(arguments)}"
            raise ParameterError(f"{type(self).__name__} does not support the parameter {unsupported_name}; {hint}")
        name = validate_set_name(arguments.pop("name"))
        parameters = validate_frame_parameters(transform, arguments)
        sample_rate, pooling = parameters.pop("sample_rate"), parameters.pop("pooling")
        super().__init__(name, _get_value_names(parameters), sample_rate, pooling, parameters)
        if transform == "spectral":  # raises if a band lies above the Nyquist frequency
            get_contrast_bands(self.stft_config, parameters["fmin"], parameters["n_bands"], parameters["quantile"])


class Spectrogram(_LibrosaFeature):
    """The frames of ``abs(librosa.stft(y)) ** power``, with ``n_fft // 2 + 1`` values each.

    Parameters
    ----------
    sample_rate : int
        The audio is mixed to mono and resampled to this rate first, as `librosa.load` does.
    n_fft, hop_length, win_length, window, center, power
        As in librosa. A `hop_length` of None is a quarter of `win_length`.
    pad_mode : {"constant", "reflect", "edge", "symmetric"}
    scale : {"power", "db"}
        "db" applies ``librosa.power_to_db(top_db=None)``.
    name : str
        The set's name in results and stores.
    dtype : {"float32", "float16"}
        The type in which frames are returned and stored.
    pooling : "mean_std", optional
        Keep only each value's mean and standard deviation over time. The result is a set of a fixed size.

    Examples
    --------
    >>> mm.audio_frames(np.sin(np.arange(22050) / 10), 22050, features=mm.Spectrogram())["spectrogram"].shape
    (44, 1025)
    """

    def __init__(
        self,
        *,
        sample_rate: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = None,
        win_length: int | None = None,
        window: Any = "hann",
        center: bool = True,
        pad_mode: str = "constant",
        power: float = 2.0,
        scale: str = "power",
        name: str = "spectrogram",
        dtype: str = "float32",
        pooling: str | None = None,
        **unsupported: Never,
    ) -> None:
        super().__init__("spectrogram", locals())


class MelSpectrogram(_LibrosaFeature):
    """The frames of `librosa.feature.melspectrogram`.

    Parameters
    ----------
    n_mels, fmin, fmax, htk, norm, power
        As in librosa.
    scale : {"power", "db"}
        "db" applies ``librosa.power_to_db(top_db=None)``.
    sample_rate, n_fft, hop_length, win_length, window, center, pad_mode, name, dtype, pooling
        As for `Spectrogram`.

    Examples
    --------
    >>> mm.audio_frames(np.sin(np.arange(22050) / 10), 22050, features=mm.MelSpectrogram(n_mels=80))["mel"].shape
    (44, 80)
    """

    def __init__(
        self,
        *,
        sample_rate: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        center: bool = True,
        pad_mode: str = "constant",
        n_mels: int = 128,
        fmin: float = 0.0,
        fmax: float | None = None,
        htk: bool = False,
        norm: str | float | None = "slaney",
        power: float = 2.0,
        scale: str = "power",
        name: str = "mel",
        dtype: str = "float32",
        pooling: str | None = None,
        **unsupported: Never,
    ) -> None:
        super().__init__("mel", locals())


class MFCC(_LibrosaFeature):
    """The frames of `librosa.feature.mfcc`.

    Parameters
    ----------
    n_mfcc, dct_type, norm, lifter, mel_norm, top_db, n_mels, fmin, fmax, htk, power
        As in librosa.
    sample_rate, n_fft, hop_length, win_length, window, center, pad_mode, name, dtype, pooling
        As for `Spectrogram`.

    Examples
    --------
    >>> mm.audio_frames(np.sin(np.arange(22050) / 10), 22050, features=mm.MFCC())["mfcc"].shape
    (44, 20)
    """

    def __init__(
        self,
        *,
        sample_rate: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        center: bool = True,
        pad_mode: str = "constant",
        n_mfcc: int = 20,
        dct_type: int = 2,
        norm: str | None = "ortho",
        lifter: float = 0,
        mel_norm: str | float | None = "slaney",
        top_db: float | None = 80.0,
        n_mels: int = 128,
        fmin: float = 0.0,
        fmax: float | None = None,
        htk: bool = False,
        power: float = 2.0,
        name: str = "mfcc",
        dtype: str = "float32",
        pooling: str | None = None,
        **unsupported: Never,
    ) -> None:
        super().__init__("mfcc", locals())


class Chromagram(_LibrosaFeature):
    """The frames of `librosa.feature.chroma_stft`.

    Parameters
    ----------
    n_chroma, tuning, norm, ctroct, octwidth, base_c
        As in librosa. If `tuning` is None, it is estimated from the whole song, which requires buffering all spectra.
    sample_rate, n_fft, hop_length, win_length, window, center, pad_mode, name, dtype, pooling
        As for `Spectrogram`.

    Examples
    --------
    >>> mm.audio_frames(np.sin(np.arange(22050) / 10), 22050, features=mm.Chromagram())["chromagram"].shape
    (44, 12)
    """

    def __init__(
        self,
        *,
        sample_rate: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        center: bool = True,
        pad_mode: str = "constant",
        n_chroma: int = 12,
        tuning: float | None = None,
        norm: float | None = inf,
        ctroct: float = 5.0,
        octwidth: float | None = 2,
        base_c: bool = True,
        name: str = "chromagram",
        dtype: str = "float32",
        pooling: str | None = None,
        **unsupported: Never,
    ) -> None:
        super().__init__("chromagram", locals())


class SpectralDescriptors(_LibrosaFeature):
    """Each frame's centroid, bandwidth, rolloff, flatness, RMS, zero-crossing rate and spectral contrast.

    The values are librosa's, with `n_fft` as the `frame_length` of the RMS and the zero-crossing rate.

    Parameters
    ----------
    roll_percent : float
        As in `librosa.feature.spectral_rolloff`.
    fmin, n_bands, quantile
        As in `librosa.feature.spectral_contrast`.
    sample_rate, n_fft, hop_length, win_length, window, center, pad_mode, name, dtype, pooling
        As for `Spectrogram`.

    Examples
    --------
    >>> mm.audio_frames(np.sin(np.arange(22050) / 10), 22050, features=mm.SpectralDescriptors())["spectral"].shape
    (44, 13)
    """

    def __init__(
        self,
        *,
        sample_rate: int = 22050,
        n_fft: int = 2048,
        hop_length: int | None = 512,
        win_length: int | None = None,
        window: Any = "hann",
        center: bool = True,
        pad_mode: str = "constant",
        roll_percent: float = 0.85,
        fmin: float = 200.0,
        n_bands: int = 6,
        quantile: float = 0.02,
        name: str = "spectral",
        dtype: str = "float32",
        pooling: str | None = None,
        **unsupported: Never,
    ) -> None:
        super().__init__("spectral", locals())


_CLASS_BY_TRANSFORM = frozendict(
    spectrogram=Spectrogram, mel=MelSpectrogram, mfcc=MFCC, chromagram=Chromagram, spectral=SpectralDescriptors
)


def _parse_value(text: str) -> Any:
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text.capitalize() if text.lower() in ("true", "false", "none") else text)
    return inf if text == "inf" else text


def parse_frame_specs(specs: str | Iterable[str]) -> list[FrameExtractor]:
    """Parse `--frames` specifications such as "mel:n_fft=400,scale=db"."""
    extractors: dict[str, FrameExtractor] = {}
    for spec in [specs] if isinstance(specs, str) else specs:
        transform, _, assignments = str(spec).partition(":")
        if (feature_class := _CLASS_BY_TRANSFORM.get(transform.strip().lower())) is None:
            raise ParameterError(
                f"`frames` must start with one of {', '.join(_CLASS_BY_TRANSFORM)}, not {transform!r:.40}"
            )
        arguments = {}
        for assignment in filter(str.strip, re.split(r",(?![^()]*\))", assignments)):
            name, separator, value = map(str.strip, assignment.partition("="))
            if not separator or name in arguments:
                raise ParameterError(
                    f"`frames` must set each parameter once, as in mel:n_fft=400, not {assignment!r:.40}"
                )
            arguments[name] = _parse_value(value)
        extractor = feature_class(**arguments)
        if extractors.setdefault(extractor.name, extractor) is not extractor:
            raise ParameterError(f"`frames` has two sets named {extractor.name}; rename one, as in name=other")
    return list(extractors.values())
