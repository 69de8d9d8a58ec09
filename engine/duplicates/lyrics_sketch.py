"""Feature hashing of lyrics to short vectors, which are close if two texts differ by a few lines."""

import numpy as np
import xxhash
from scipy import sparse

from ..base.matrices import apply_sublinear_tf, normalize_rows
from ..store.terms import TermCounts

RADIUS = (2 - 2 * 0.8) ** 0.5  # the distance between unit vectors with a cosine similarity of 0.8
_SKETCH_SIZE, _BUCKETS_PER_WORD, _QUANTIZATION_SCALE = 256, 4, 400
_MIN_WORD_COUNT = 3  # songs whose entire lyrics are "la la la" are not duplicates


def compute_sketches(terms: TermCounts) -> np.ndarray:
    """Hash each song's sublinear term counts into `_SKETCH_SIZE` bytes. A song with too few words gets zeros."""
    hashes = np.fromiter(map(xxhash.xxh3_64_intdigest, map(str.encode, terms.words)), "<u8", len(terms.words))
    bucket_hashes = hashes.view("<u2").astype(np.int32)
    signs = np.where(bucket_hashes & _SKETCH_SIZE, np.float32(1), np.float32(-1))
    row_offsets = np.arange(len(hashes) + 1) * _BUCKETS_PER_WORD
    projection = sparse.csr_array(
        (signs, bucket_hashes % _SKETCH_SIZE, row_offsets.astype(np.int32)), (len(hashes), _SKETCH_SIZE)
    )
    counts = terms.counts
    rows = (
        normalize_rows((apply_sublinear_tf(counts) @ projection).toarray())
        * (np.diff(counts.indptr) >= _MIN_WORD_COUNT)[:, None]
    )
    return np.rint(rows * _QUANTIZATION_SCALE).clip(-127, 127).astype(np.int8)


def compute_centroid(sketch_rows: np.ndarray) -> np.ndarray:
    """Return the mean sketch, which is subtracted before comparing. With few songs it is shrunk towards 0."""
    return sketch_rows.sum(axis=0, dtype=np.float32) / np.float32(np.count_nonzero(sketch_rows.any(axis=1)) + 5)


def centre_and_normalize(sketch_rows: np.ndarray, centroid: np.ndarray) -> np.ndarray:
    return normalize_rows(sketch_rows - centroid)
