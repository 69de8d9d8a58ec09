"""Detection of recordings that are contained in other recordings, based on whole-song fingerprints."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
import xxhash

from ...kernels import codes as kernels
from ..audio.codes import SECONDS_PER_CODE

_KEYS_PER_SONG = 96
# Conflicting bits / strong bits in a window. Low-bitrate encoding gives nearly 0.1, and unrelated audio gives 0.5.
_MAX_CONFLICT_RATIO = 0.1
# Codec noise is uniform over a song, so a long conflict-free run plus many noisy codes indicates an added voice.
_MIN_CLEAN_RUN_LENGTH, _MAX_NOISY_FRACTION = 96, 0.25
_MAX_DISAGREEING_FRACTION, _MAX_UNCOVERED_FRACTION = 0.05, 0.1
_MIN_CODE_COUNT, _MIN_STRONG_BIT_COUNT = 24, 160
# If a song was only partly read, a match is confirmed only if the number of agreeing codes reaches both minimums.
_MIN_COMPARED_FRACTION, _MIN_COMPARED_CODE_COUNT = 0.6, 80
_MAX_TRIMMED_CODE_COUNT = 20  # the number of codes that a duplicate of a short song may lack
_MARGIN_CODE_COUNT = 6  # the number of codes at the ends of a sequence that the kernel does not compare


class Containment(NamedTuple):
    inner: int  # the index of the contained song
    outer: int  # the index of the containing song
    offset: float  # the inner song's start time within the outer song, in seconds
    is_duplicate: bool  # the inner song also covers nearly all of the outer one
    is_confirmed: bool  # False if too few codes of the two songs were read to verify the match


class _Alignment(NamedTuple):
    """A result of `kernels.find_alignments`. The kernel's `Comparison` struct documents the counts."""

    inner_index: int
    outer_index: int
    offset: int
    agreeing_count: int
    disagreeing_count: int
    uncovered_count: int
    noisy_count: int
    max_clean_run_length: int
    conflict_count: int
    strong_bit_count: int

    @property
    def is_match(self) -> bool:
        compared_count = self.agreeing_count + self.disagreeing_count
        has_added_voice = (
            self.max_clean_run_length >= _MIN_CLEAN_RUN_LENGTH
            and self.noisy_count > _MAX_NOISY_FRACTION * compared_count
        )
        return (
            self.agreeing_count >= (1 - _MAX_UNCOVERED_FRACTION) * (compared_count + self.uncovered_count)
            and self.disagreeing_count <= _MAX_DISAGREEING_FRACTION * (compared_count + _MARGIN_CODE_COUNT)
            and self.strong_bit_count >= _MIN_STRONG_BIT_COUNT
            and not has_added_voice
        )


@dataclass
class CodeSequences:
    """The fingerprints of several songs, concatenated. A song with no fingerprint has an empty sequence."""

    codes: np.ndarray
    offsets: np.ndarray

    def __post_init__(self) -> None:
        # The kernels do not check bounds, and a model file may be corrupt.
        if self.offsets[0] or self.offsets[-1] != len(self.codes) or (np.diff(self.offsets) < 0).any():
            raise ValueError(f"offsets must be non-decreasing from 0 to len(codes)={len(self.codes)}")

    @classmethod
    def concatenate(cls, sequences: Sequence[np.ndarray]) -> CodeSequences:
        offsets = np.cumsum([0, *map(len, sequences)], dtype=np.int64)
        return cls(np.concatenate([np.zeros(0, np.uint32), *sequences]), offsets)

    def __getitem__(self, rows: np.ndarray) -> CodeSequences:
        code_ranges = zip(self.offsets[:-1][rows].tolist(), self.offsets[1:][rows].tolist(), strict=True)
        return self.concatenate([self.codes[start:stop] for start, stop in code_ranges])

    def iter_digests(self) -> Iterator[int]:
        return (xxhash.xxh3_64_intdigest(self.codes[start:stop]) for start, stop in pairwise(self.offsets.tolist()))

    @cached_property
    def _extents(self) -> np.ndarray:
        return kernels.compute_extents(self.codes, self.offsets)

    @property
    def is_searchable(self) -> np.ndarray:
        return self._extents[:, 2] >= _MIN_CODE_COUNT

    @property
    def is_complete(self) -> np.ndarray:
        return self._extents[:, 3] == 0

    @property
    def seconds(self) -> np.ndarray:
        """Each song's length without leading and trailing silence."""
        return (self._extents[:, 1] - self._extents[:, 0]) * SECONDS_PER_CODE

    @cached_property
    def _key_index(self) -> tuple[np.ndarray, np.ndarray, int]:
        """The hash index of `_KEYS_PER_SONG` keys per song. A subset suffices: most of an inner song must match."""
        entries = kernels.select_keys(self.codes, self.offsets, self._extents, _KEYS_PER_SONG)
        entries = entries[np.argsort(entries[:, 0], kind="stable")]
        bucket_bit_count = min(len(entries).bit_length() + 1, 25)
        bucket_starts = np.zeros(2**bucket_bit_count + 1, np.int32)
        np.add.at(bucket_starts, (entries[:, 0] >> (32 - bucket_bit_count)) + 1, np.int32(1))
        return entries, np.cumsum(bucket_starts, out=bucket_starts), 32 - bucket_bit_count

    def find_containments(self, outer_sequences: CodeSequences) -> list[Containment]:
        """Return each pair of a song of `self` and a song of `outer_sequences` that contains it, at the best offset."""
        alignments = kernels.find_alignments(
            *(
                self.codes,
                self.offsets,
                self._extents,
                *self._key_index,
                outer_sequences.codes,
                outer_sequences.offsets,
                outer_sequences is self,
            ),
            *(_MAX_CONFLICT_RATIO, _MAX_DISAGREEING_FRACTION, _MAX_UNCOVERED_FRACTION),
        )
        best_by_pair: dict[tuple[int, int], Containment] = {}
        # Sort by ascending score, so that the best alignment of a pair overwrites the others.
        for alignment in sorted(
            starmap(_Alignment, alignments),
            key=lambda alignment: 0.1 * alignment.strong_bit_count - alignment.conflict_count,
        ):
            if alignment.is_match:
                flags = _classify_match(
                    self._extents[alignment.inner_index],
                    outer_sequences._extents[alignment.outer_index],
                    alignment.agreeing_count + _MARGIN_CODE_COUNT,
                )
                best_by_pair[alignment[:2]] = Containment(*alignment[:2], alignment.offset * SECONDS_PER_CODE, *flags)
        return sorted(best_by_pair.values())


def _classify_match(inner_extents: np.ndarray, outer_extents: np.ndarray, agreeing_count: int) -> tuple[bool, bool]:
    """Return `is_duplicate` and `is_confirmed`. `inner_extents` and `outer_extents` are rows of `compute_extents`."""
    (inner_start, inner_stop, inner_count, inner_unread_count) = inner_extents.tolist()
    (outer_start, outer_stop, outer_count, outer_unread_count) = outer_extents.tolist()
    if not inner_unread_count and not outer_unread_count:
        max_missing_count = max(_MAX_UNCOVERED_FRACTION * outer_count, min(_MAX_TRIMMED_CODE_COUNT, outer_count / 6))
        return outer_count - agreeing_count <= max_missing_count, True
    is_duplicate = inner_stop - inner_start >= (1 - _MAX_UNCOVERED_FRACTION) * (outer_stop - outer_start)
    return is_duplicate, agreeing_count >= max(_MIN_COMPARED_FRACTION * inner_count, _MIN_COMPARED_CODE_COUNT)
