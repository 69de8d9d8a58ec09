"""Random access to the frames of one set."""

import os

import numpy as np

from ..base.errors import StoreError
from ..extractor.feature_set import SEGMENTS_SUFFIX
from .frame_files import FRAMES_DIRECTORY, get_frame_dtype, map_frames
from .reader import StoreReader
from .rows import to_matrix


class FrameReader:
    """A reader for a frame set or a `keep_segments` set. It holds no open file, so it can be pickled."""

    def __init__(self, store: StoreReader, name: str) -> None:
        available_names = [
            set_name for set_name, feature_set in store.sets.items() if feature_set.shape in ("frames", "segments")
        ]
        if not (
            matching_names := [
                set_name for set_name in available_names if name in (set_name, set_name.removesuffix(SEGMENTS_SUFFIX))
            ]
        ):
            hint = (
                f"available frame sets: {', '.join(available_names)}"
                if available_names
                else "run `extract` with `frames`"
            )
            raise StoreError(f"the store has no frames named {name!r}; {hint}")
        self.feature_set = store.sets[matching_names[0]]
        self._directory = os.path.abspath(os.path.join(store.path or "", FRAMES_DIRECTORY))
        self._width, self._dtype = len(self.feature_set.values), get_frame_dtype(self.feature_set)
        column = store.to_arrow(matching_names[:1])[0].combine_chunks()
        self.is_present = column.is_valid().to_numpy(zero_copy_only=False)
        self._segments = column if self.feature_set.shape == "segments" else None
        if self._segments is None:
            file_column = column.field("file").dictionary_encode()
            self._file_names = file_column.dictionary.to_pylist()
            fields = file_column.indices, column.field("offset"), column.field("frames")
            self._references = np.column_stack([field.fill_null(0).to_numpy() for field in fields])

    def read(self, row_index: int) -> np.ndarray:
        """Return a read-only view of the frames of the song at `row_index`. Requires `is_present[row_index]`."""
        if self._segments is not None:
            return to_matrix(self._segments[row_index].values.field("values"), self._width)
        file_index, offset, frame_count = self._references[row_index].tolist()
        return map_frames(
            self._directory, (self._file_names[file_index], offset, frame_count), self._width, self._dtype
        )
