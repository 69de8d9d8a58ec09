"""The fingerprints for duplicate detection. They are computed with any audio set, and are not used for learning.

The fingerprint of a song's start is kept for comparisons with rows and models that have no whole-song fingerprint.
"""

lazy import numpy as np

from ...extractor.feature_set import FINGERPRINT, SONG_FINGERPRINT, combine_names, generate_numbered_names
from ...extractor.interface import TIMELINE_POOLING, BuiltInExtractor
lazy from ....kernels import fingerprint
lazy from ...audio.codes import encode_timeline

PROFILE_SIZE, CURVE_COUNT, POINT_COUNT = 38, 6, 96  # the points span three segments


def compute_points(powers: np.ndarray) -> np.ndarray:
    coarse_powers = np.empty(
        (len(powers), (powers.shape[2] + 1) // fingerprint.FRAMES_PER_POINT, fingerprint.BAND_COUNT), np.float32
    )
    fingerprint.downsample_powers(np.ascontiguousarray(powers), coarse_powers)
    return coarse_powers


def summarise_points(rows: np.ndarray) -> np.ndarray:
    """Return the profile and the curves, rounded to integers, which compress well in a store."""
    band_powers = rows.reshape(-1, fingerprint.BAND_COUNT)
    values = np.zeros(PROFILE_SIZE + CURVE_COUNT * POINT_COUNT, np.float32)
    scratch = np.empty(band_powers.shape[::-1], np.float32)
    fingerprint.compute_profile_and_curves(
        band_powers, scratch, values[:PROFILE_SIZE], values[PROFILE_SIZE:].reshape(CURVE_COUNT, POINT_COUNT)
    )
    return np.rint(values, out=values)


AUDIO_FINGERPRINT = BuiltInExtractor(
    FINGERPRINT,
    compute_points,
    "audio",
    (
        *generate_numbered_names("profile", PROFILE_SIZE),
        *combine_names(generate_numbered_names("curve", CURVE_COUNT), generate_numbered_names("point", POINT_COUNT)),
    ),
    needs="bands",
    pooling="summary",
    summary=summarise_points,
    used_by=(),
)
WHOLE_SONG_FINGERPRINT = AUDIO_FINGERPRINT.replace_fields(
    name=SONG_FINGERPRINT, values=(), pooling=TIMELINE_POOLING, summary=lambda points: encode_timeline(points)
)
