"""Segment selection for songs with entirely silent segments. Other songs use only `skip` and `step`."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..base.settings import WHOLE_SONG_SECONDS
from .psychoacoustics import FRAMES_PER_SEGMENT, SEGMENT_SECONDS

_MAX_SILENT_EDGE_FRAME_COUNT = 22  # 0.25 s: a segment with more silence next to a silent segment is dropped


def _count_leading_silent_frames(audible_mask: np.ndarray) -> int:
    return int(audible_mask.argmax())


def exclude_silence(
    selected_indices: Sequence[int], audible_masks: Mapping[int, np.ndarray], skip: int, step: int
) -> Sequence[int]:
    """Select segments as if leading, trailing and internal silence were removed.

    `audible_masks` has a flag for each frame of the selected segments, of which some but not all are silent. The
    result may start before `selected_indices`: `skip` does not apply if the audio without silence is a short clip.
    """
    non_silent_indices = [index for index in selected_indices if audible_masks[index].any()]
    non_silent_set = set(non_silent_indices)

    def is_complete(index: int) -> bool:
        is_silent_before, is_silent_after = (
            index + direction * step in audible_masks and index + direction * step not in non_silent_set
            for direction in (-1, 1)
        )
        mask = audible_masks[index]
        has_silent_start = is_silent_before and _count_leading_silent_frames(mask) > _MAX_SILENT_EDGE_FRAME_COUNT
        has_silent_end = is_silent_after and _count_leading_silent_frames(mask[::-1]) > _MAX_SILENT_EDGE_FRAME_COUNT
        return not has_silent_start and not has_silent_end

    complete_indices = [index for index in non_silent_indices if is_complete(index)] or non_silent_indices
    is_padded_before = non_silent_indices[0] != selected_indices[0]
    is_padded_after = non_silent_indices[-1] != selected_indices[-1]
    start = (
        non_silent_indices[0] + _count_leading_silent_frames(audible_masks[non_silent_indices[0]]) / FRAMES_PER_SEGMENT
        if is_padded_before
        else 0
    )
    stop = (
        non_silent_indices[-1]
        + 1
        + (
            -_count_leading_silent_frames(audible_masks[non_silent_indices[-1]][::-1]) / FRAMES_PER_SEGMENT
            if is_padded_after
            else skip
        )
    )
    if step > 1:
        return complete_indices
    if (stop - start) * SEGMENT_SECONDS < WHOLE_SONG_SECONDS:
        return complete_indices if is_padded_before else [*range(selected_indices[0]), *complete_indices]
    return (
        complete_indices[skip * is_padded_before : len(complete_indices) - skip * is_padded_after] or complete_indices
    )
