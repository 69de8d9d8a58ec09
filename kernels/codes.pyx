"""Finds sequences of fingerprint codes inside other sequences. `engine/audio/codes.py` describes the codes."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

import numpy as np

cdef enum:
    KEY_LAG = 5  # a key is the signs of two codes that are this far apart, and so nearly independent
    WINDOW_SIZE = 16  # codes per window; agreement is decided per window
    MARGIN_SIZE = 3  # codes at each end of a sequence that are skipped, because truncation changes them
    MAX_KEY_MATCHES = 32  # candidates compared per key; further matches are assumed to be duplicates

cdef uint32_t SILENT = 0, UNREAD = 0xFFFFFFFF


cdef struct Comparison:
    int64_t agreeing_count, disagreeing_count, uncovered_count  # codes; uncovered: the outer code is silent or absent
    int64_t noisy_count  # codes in windows with over 0.4 of the allowed conflicts
    int64_t max_clean_run_length  # the longest run of codes in windows with at most one conflict
    int64_t conflict_count, strong_bit_count  # bits, in the windows that agree


cdef inline int count_bits(uint64_t bits) noexcept nogil:
    bits -= bits >> 1 & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL)
    return ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL >> 56


cdef inline uint32_t hash_key(uint32_t first_code, uint32_t second_code) noexcept nogil:
    """Hash the low 14 bits of both codes. Return 0 if either code is `SILENT` or `UNREAD`."""
    if first_code == SILENT or first_code == UNREAD or second_code == SILENT or second_code == UNREAD:
        return 0
    return ((first_code & 0x3FFF) << 14 | second_code & 0x3FFF) * 0x9E3779B1U


cdef bint compare_codes(const uint32_t* inner, int64_t start, int64_t stop, const uint32_t* outer, int64_t outer_length,
                        int64_t offset, float max_conflict_ratio, int64_t max_disagreeing_count,
                        Comparison* out) noexcept nogil:
    """Compare `inner[start:stop]` with `outer` shifted by `offset`, and write the counts to `out`.

    Return False as soon as `max_disagreeing_count` is exceeded.
    """
    cdef int64_t index, code_count, conflict_count, strong_bit_count, window_stop, clean_run_length = 0
    cdef uint32_t inner_code, outer_code
    cdef uint64_t strong_bits, differing_bits
    out[0] = Comparison(0, 0, 0, 0, 0, 0, 0)
    while start < stop:
        window_stop = start + WINDOW_SIZE if stop - start >= 2 * WINDOW_SIZE else stop
        code_count = conflict_count = strong_bit_count = 0
        for index in range(start, window_stop):
            inner_code = inner[index]
            outer_code = outer[index + offset] if 0 <= index + offset < outer_length else SILENT
            if inner_code == SILENT or inner_code == UNREAD or outer_code == UNREAD:
                continue
            if outer_code == SILENT:
                out.uncovered_count += 1
                continue
            strong_bits = inner_code >> 16 | outer_code & 0xFFFF0000U
            differing_bits = (inner_code ^ outer_code) & 0xFFFF
            conflict_count += count_bits(strong_bits & (differing_bits | differing_bits << 16))
            strong_bit_count += count_bits(strong_bits)
            code_count += 1
        clean_run_length = clean_run_length + code_count if conflict_count <= 1 else 0
        out.max_clean_run_length = max(out.max_clean_run_length, clean_run_length)
        out.noisy_count += code_count * (conflict_count > 0.4 * max_conflict_ratio * strong_bit_count + 1)
        if conflict_count > max_conflict_ratio * strong_bit_count + 1:
            out.disagreeing_count += code_count
            if out.disagreeing_count > max_disagreeing_count:
                return False
        else:
            out.agreeing_count += code_count
            out.conflict_count += conflict_count
            out.strong_bit_count += strong_bit_count
        start = window_stop
    return True


def compute_extents(const uint32_t[::1] codes, const int64_t[::1] offsets):
    """Return a row per sequence: (start, stop) of the non-silent range, audible code count, unread code count."""
    cdef int64_t[:, ::1] extents = np.zeros((offsets.shape[0] - 1, 4), np.int64)
    cdef int64_t song_index, index
    with nogil:
        for song_index in range(extents.shape[0]):
            for index in range(offsets[song_index], offsets[song_index + 1]):
                if codes[index] != SILENT:
                    if not extents[song_index, 1]:
                        extents[song_index, 0] = index - offsets[song_index]
                    extents[song_index, 1] = index - offsets[song_index] + 1
                    extents[song_index, 3 if codes[index] == UNREAD else 2] += 1
    return np.asarray(extents)


def select_keys(const uint32_t[::1] codes, const int64_t[::1] offsets, const int64_t[:, ::1] extents,
                int64_t keys_per_song):
    """Return rows of (key, song, position), evenly spaced over the audible codes of each song."""
    cdef uint32_t[:, ::1] entries = np.empty((extents.shape[0] * keys_per_song, 3), np.uint32)
    cdef int64_t song_index, index, accumulator, entry_count = 0
    cdef uint32_t key
    with nogil:
        for song_index in range(extents.shape[0]):
            accumulator = 0
            for index in range(offsets[song_index], offsets[song_index + 1] - KEY_LAG):
                key = hash_key(codes[index], codes[index + KEY_LAG])
                accumulator += keys_per_song * (key != 0)
                if key and accumulator >= extents[song_index, 2]:
                    entries[entry_count, 0], entries[entry_count, 1] = key, song_index
                    entries[entry_count, 2] = index - offsets[song_index]
                    accumulator -= extents[song_index, 2]
                    entry_count += 1
    return np.asarray(entries)[:entry_count]


def find_alignments(const uint32_t[::1] inner_codes, const int64_t[::1] inner_offsets,
                    const int64_t[:, ::1] inner_extents, const uint32_t[:, ::1] entries,
                    const int32_t[::1] bucket_starts, int bucket_shift, const uint32_t[::1] outer_codes,
                    const int64_t[::1] outer_offsets, bint is_self_join, float max_conflict_ratio,
                    float max_disagreeing_fraction, float max_uncovered_fraction):
    """Return the alignments at which an inner sequence matches an outer sequence that almost fully contains it.

    `entries` is from `select_keys`, sorted by key, and `bucket_starts[key >> bucket_shift]` is the first entry with
    those high bits. Each result is (inner_index, outer_index, offset) followed by the fields of `Comparison`.
    """
    cdef int64_t[:, ::1] last_candidates = np.full((inner_extents.shape[0], 2), -1, np.int64)
    cdef int64_t outer_index, inner_index, index, entry_index, offset, outer_length, start, stop, match_count
    cdef const uint32_t* sequence
    cdef uint32_t key
    cdef Comparison comparison
    alignments = []
    with nogil:
        for outer_index in range(outer_offsets.shape[0] - 1):
            outer_length = outer_offsets[outer_index + 1] - outer_offsets[outer_index]
            for index in range(outer_length - KEY_LAG):
                sequence = &outer_codes[outer_offsets[outer_index]]
                key, match_count = hash_key(sequence[index], sequence[index + KEY_LAG]), 0
                for entry_index in range(bucket_starts[key >> bucket_shift], bucket_starts[(key >> bucket_shift) + 1]):
                    if entries[entry_index, 0] != key:
                        continue
                    match_count += 1
                    if match_count > MAX_KEY_MATCHES:
                        break
                    inner_index, offset = entries[entry_index, 1], index - <int64_t>entries[entry_index, 2]
                    if (
                        is_self_join and inner_index == outer_index
                        or last_candidates[inner_index, 0] == outer_index and last_candidates[inner_index, 1] == offset
                    ):
                        continue
                    last_candidates[inner_index, 0], last_candidates[inner_index, 1] = outer_index, offset
                    start = inner_extents[inner_index, 0] + MARGIN_SIZE
                    stop = inner_extents[inner_index, 1] - MARGIN_SIZE
                    if max(-start - offset, stop + offset - outer_length) > max_uncovered_fraction * (stop - start):
                        continue
                    if compare_codes(
                        &inner_codes[inner_offsets[inner_index]], start, stop, sequence, outer_length, offset,
                        max_conflict_ratio, <int64_t>(max_disagreeing_fraction * inner_extents[inner_index, 2]),
                        &comparison,
                    ):
                        with gil:
                            alignments.append((
                                inner_index, outer_index, offset, comparison.agreeing_count,
                                comparison.disagreeing_count, comparison.uncovered_count, comparison.noisy_count,
                                comparison.max_clean_run_length, comparison.conflict_count, comparison.strong_bit_count,
                            ))
    return alignments
