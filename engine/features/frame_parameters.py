"""Validation of frame extractor parameters, and their conversion to the JSON values that a store records."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

lazy import numpy as np

from ..base.errors import ParameterError
from ..base.validation import validate_integer
lazy from ..audio.frames.stft import create_window

type _Validator = Callable[[str, Any], Any]
_MAX_FRAME_SIZE = 2**17


def _create_integer_validator(min_value: int, max_value: int) -> _Validator:
    return lambda name, value: validate_integer(name, value, min_value, max_value)


def _create_number_validator(min_value: float, max_value: float = 1e6, *, is_optional: bool = False) -> _Validator:
    def validate_value(name: str, value: Any) -> float | None:
        if value is None and is_optional:
            return None
        if not isinstance(value, Real) or isinstance(value, bool) or not min_value <= float(value) <= max_value:
            raise ParameterError(f"{name} must be a number from {min_value:g} to {max_value:g}, not {value!r:.40}")
        return float(value)

    return validate_value


def _create_choice_validator(*choices: Any) -> _Validator:
    def validate_value(name: str, value: Any) -> Any:
        if not (value is None or np.isscalar(value)) or value not in choices:
            raise ParameterError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r:.40}")
        return choices[choices.index(value)]

    return validate_value


def _create_norm_validator(*norm_names: str) -> _Validator:
    def validate_value(name: str, value: Any) -> Any:
        if isinstance(value, Real) and not isinstance(value, bool) and float(value) > 0:
            return "inf" if math.isinf(value) else float(value)  # JSON has no infinity
        if value is None or (isinstance(value, str) and value in norm_names):
            return value
        raise ParameterError(
            f"{name} must be {', '.join(map(repr, [*norm_names, None]))} or a positive number, not {value!r:.40}"
        )

    return validate_value


def _validate_dtype(name: str, value: Any) -> str:
    return _create_choice_validator("float32", "float16")(name, getattr(value, "__name__", None) or str(value))


_VALIDATORS: Mapping[str, _Validator] = frozendict(
    **dict.fromkeys(("hop_length", "win_length"), _create_integer_validator(1, _MAX_FRAME_SIZE)),
    **dict.fromkeys(("n_mels", "n_mfcc", "n_chroma"), _create_integer_validator(1, 4096)),
    **dict.fromkeys(("center", "htk", "base_c"), _create_choice_validator(True, False)),
    **dict.fromkeys(("fmin", "lifter"), _create_number_validator(0)),
    **dict.fromkeys(("roll_percent", "quantile"), _create_number_validator(1e-6, 1 - 1e-6)),
    **dict.fromkeys(("fmax", "octwidth"), _create_number_validator(1e-3, is_optional=True)),
    sample_rate=_create_integer_validator(1000, 768_000),
    n_fft=_create_integer_validator(2, _MAX_FRAME_SIZE),
    n_bands=_create_integer_validator(1, 16),
    pad_mode=_create_choice_validator("constant", "reflect", "edge", "symmetric"),
    power=_create_number_validator(0.01, 4),
    scale=_create_choice_validator("power", "db"),
    dct_type=_create_choice_validator(1, 2, 3),
    mel_norm=_create_norm_validator("slaney"),
    top_db=_create_number_validator(0, is_optional=True),
    tuning=_create_number_validator(-12, 12, is_optional=True),
    ctroct=_create_number_validator(-20, 20),
    dtype=_validate_dtype,
    pooling=_create_choice_validator(None, "mean_std"),
)
_NORM_VALIDATORS = frozendict(
    mel=_create_norm_validator("slaney"),
    mfcc=_create_choice_validator("ortho", None),
    chromagram=_create_norm_validator(),
)


def _validate_window(window: Any, win_length: int) -> Any:
    try:
        if callable(window) or isinstance(window, list | np.ndarray):
            weights = np.asarray(window(win_length) if callable(window) else window, float)
            if weights.shape != (win_length,) or not np.isfinite(weights).all():
                raise ValueError(f"expected win_length={win_length} finite values")
            return weights.tolist()
        if window != "hann":
            create_window(window, win_length)
    except (ValueError, TypeError, IndexError) as error:
        raise ParameterError(f"window={window!r:.40} is invalid: {error}") from error
    return list(window) if isinstance(window, tuple) else window


def validate_frame_parameters(transform: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    parameters = dict(arguments)
    if parameters["win_length"] is None:
        parameters["win_length"] = _VALIDATORS["n_fft"]("n_fft", parameters["n_fft"])
    if parameters["hop_length"] is None:
        parameters["hop_length"] = max(_VALIDATORS["win_length"]("win_length", parameters["win_length"]) // 4, 1)
    for name, value in parameters.items():
        if name != "window":
            parameters[name] = (_NORM_VALIDATORS[transform] if name == "norm" else _VALIDATORS[name])(name, value)
    for name, limit_name in ("win_length", "n_fft"), ("n_mfcc", "n_mels"):
        if name in parameters and parameters[name] > parameters[limit_name]:
            raise ParameterError(f"{name}={parameters[name]} must not exceed {limit_name}={parameters[limit_name]}")
    if "fmax" in parameters and parameters["fmin"] >= (fmax := parameters["fmax"] or parameters["sample_rate"] / 2):
        raise ParameterError(f"fmin={parameters['fmin']:g} must be below fmax={fmax:g}")
    return parameters | {
        "window": _validate_window(parameters["window"], parameters["win_length"]),
        "transform": transform,
    }
