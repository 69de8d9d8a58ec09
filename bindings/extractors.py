"""User-defined feature sets."""

import json
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal

from .engine.base.errors import ParameterError
from .engine.base.paths import Path, validate_path
from .engine.base.validation import validate_integer
from .engine.extractor import interface
from .engine.extractor.feature_set import validate_value_names
from .engine.features import plugins
from .engine.features.catalog import validate_set_name

_SONG_NEEDS, _SEGMENT_NEEDS = ("waveform", "channels"), ("waveform", "spectra", "sonogram", "modulation")
_POOLINGS = ("mean", "median", "statistics")


def _validate_needs(modality: str, needs: str | None, pooling: str | None) -> str:
    if modality not in ("audio", "lyrics"):
        raise ParameterError(f"modality must be 'audio' or 'lyrics', not {modality!r}")
    if pooling is not None and (modality == "lyrics" or pooling not in _POOLINGS):
        raise ParameterError(f"pooling requires modality='audio' and one of {', '.join(_POOLINGS)}; got {pooling!r}")
    allowed_needs = ("text",) if modality == "lyrics" else _SEGMENT_NEEDS if pooling else _SONG_NEEDS
    if needs is not None and needs not in allowed_needs:
        pooling_clause = "" if modality == "lyrics" else f" {'with' if pooling else 'without'} pooling"
        raise ParameterError(
            f"for {modality}{pooling_clause}, needs must be {' or '.join(allowed_needs)}, not {needs!r}"
        )
    return needs or allowed_needs[0]


def _validate_parameters(parameters: Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        json_parameters = json.loads(json.dumps(dict(parameters or {}), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise ParameterError(
            f"parameters must be a JSON-serializable dict, because the store records it: {error}"
        ) from error
    if reserved_names := json_parameters.keys() & {"needs", "sample_rate", "pooling", "revision", "modality", "values"}:
        raise ParameterError(f"{min(reserved_names)} is an option of the Extractor, and cannot be a key of parameters")
    return json_parameters


class Extractor(interface.Extractor):
    """A user-defined feature set, accepted by any `features` argument.

    The constructor registers it by name in this process, so that a model or a store can look it up.

    Parameters
    ----------
    name : str
        Lower-case letters, digits and _.
    compute : callable
        A function from mono float32 samples, or the cleaned lyrics, to one vector. It is called from several threads.
    modality : {"audio", "lyrics"}
    values : list of str, or int
        The names of the vector's values, or their count.
    sample_rate : int
        The rate of the samples passed to `compute`. By default 22,050 Hz, as in librosa.
    revision : int
        Increment it when the output of `compute` changes; the next `extract` then recomputes the set.
    pooling : {"mean", "median", "statistics"}, optional
        Call `compute` for each six-second segment and pool the vectors, instead of once for the whole song.
    needs : str, optional
        The input of `compute`. Without `pooling`, "channels" passes the decoded samples, of shape (n, channels), and
        their sample rate. With `pooling`, "spectra", "sonogram" or "modulation" passes that intermediate
        representation of the built-in sets.
    batched : bool
        With `pooling`: `compute` takes a stack of segments, and returns one row per segment.
    parameters : dict, optional
        Keyword arguments for `compute`. Stores and models record them, and reject an extractor with other values.
    family : str, optional
        Sets of one family share one weight in `auto` and `similar`. By default each set is a separate family.
    frame_rate : float, optional
        Frames per second. `compute` then returns an array of shape (frames, values), which is stored as a frame set.

    Examples
    --------
    >>> peak = mm.Extractor("peak", lambda samples: [abs(samples).max()], modality="audio", values=["level"])
    >>> mm.audio_features(np.full(44100, 0.25), 22050, features=[peak])
    {'peak': array([0.25], dtype=float32)}
    """

    def __init__(
        self,
        name: str,
        compute: Callable[..., Any],
        *,
        modality: Literal["audio", "lyrics"],
        values: Sequence[str] | int,
        sample_rate: int | None = None,
        revision: int = 1,
        pooling: Literal["mean", "median", "statistics"] | None = None,
        needs: str | None = None,
        batched: bool = False,
        parameters: Mapping[str, Any] | None = None,
        family: str | None = None,
        frame_rate: float | None = None,
    ) -> None:
        needs = _validate_needs(modality, needs, pooling)
        if not callable(compute):
            raise ParameterError(f"compute must be a function, not {compute!r:.60}")
        if frame_rate is not None and (
            pooling or modality != "audio" or not isinstance(frame_rate, Real) or not frame_rate > 0
        ):
            raise ParameterError(
                f"frame_rate must be a positive number, for audio without pooling, not {frame_rate!r:.40}"
            )
        if batched and not pooling:
            raise ParameterError("batched=True requires pooling, because only segments are batched")
        if needs == "waveform":
            sample_rate = validate_integer("sample_rate", 22050 if sample_rate is None else sample_rate, 1000, 768_000)
        elif sample_rate is not None:
            raise ParameterError(f"sample_rate requires needs='waveform', not {needs!r}")
        super().__init__(
            *(validate_set_name(name), compute, modality, validate_value_names(values), needs),
            *(validate_integer("revision", revision, 1), sample_rate, pooling, family and str(family)),
            *(_validate_parameters(parameters), bool(batched)),
            frame_rate=frame_rate and float(frame_rate),
        )
        plugins.register(self)


def load_plugin(path: Path) -> list[interface.Extractor]:
    """Run a Python file, as `--plugin` does, so that its extractors are registered by name.

    Parameters
    ----------
    path : path

    Returns
    -------
    list of Extractor
        The extractors that the file creates.

    Examples
    --------
    >>> code = "import mmengine_music as mm; mm.Extractor('size', len, modality='lyrics', values=1)"
    >>> _ = pathlib.Path("plugin.py").write_text(code)
    >>> mm.load_plugin("plugin.py")
    [<Extractor size: lyrics, 1 values, revision 1>]
    """
    return plugins.load_file(validate_path(path))
