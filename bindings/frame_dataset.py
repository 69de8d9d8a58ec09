"""Random crops of stored frames, for training a network."""

import operator
from typing import Any

import numpy as np
import xxhash

from .engine.base.errors import ParameterError
from .engine.base.paths import Path
from .engine.base.validation import validate_integer
from .engine.learn.data.targets import get_split_mask, read_targets
from .engine.store.frame_reader import FrameReader
from .stores import Store, get_reader

_SILENCE_DB = -100


class FrameDataset:
    """A sequence of (frames, target) pairs, one for each song. PyTorch's `DataLoader` accepts it directly.

    Songs without frames or without a label are excluded.

    Parameters
    ----------
    store : path or Store
    name : str
        A frame set, or a set that was named in `keep_segments`.
    crop_frames : int, optional
        The number of frames in each float32 crop. A shorter song is padded at its end. By default, the whole song.
    label : str or None
        The column of the targets: a class's index, a vector of 0 and 1 for tags, or a number. With None, the target
        is the song's index in `ids`.
    task : {"class", "tags", "number"}, optional
        By default, inferred from the column's values, as in `evaluate`.
    split : str or int, optional
        Use only the songs with this value in `split_column`: "train", "validation", "test" or a fold's number.
    split_column : str
    seed : int
        The seed, the epoch and the song's id together determine the offset of each crop.
    pad_value : float, optional
        By default the value of silence: -100 for decibels, and otherwise 0.

    Attributes
    ----------
    ids : list of str
    classes : list of str
        The classes or tags of the whole store, so that all splits have the same indices.

    Examples
    --------
    >>> _ = mm.extract("examples", "mel-songs", features=mm.MelSpectrogram(scale="db"))
    >>> dataset = mm.FrameDataset("mel-songs", "mel", crop_frames=256)
    >>> frames, target = dataset[5]
    >>> len(dataset), frames.shape, dataset.classes[target]
    (12, (256, 128), 'folk')
    """

    def __init__(
        self,
        store: Path | Store,
        name: str,
        crop_frames: int | None = None,
        *,
        label: str | None = "label",
        task: str | None = None,
        split: str | int | None = None,
        split_column: str = "split",
        seed: int = 0,
        pad_value: float | None = None,
    ) -> None:
        reader = get_reader(store)
        self._frame_reader = FrameReader(reader, name)
        self._crop_length = None if crop_frames is None else validate_integer("crop_frames", crop_frames, 1)
        self._seed, self._epoch = validate_integer("seed", seed, 0), 0
        is_decibel_scale = self._frame_reader.feature_set.parameters.get("scale") == "db"
        self._pad_value = _SILENCE_DB * is_decibel_scale if pad_value is None else pad_value
        is_used = self._frame_reader.is_present & (
            True if split is None else get_split_mask(reader, split_column, split)
        )
        if label is None:
            self.classes, self._row_indices = list[str](), np.flatnonzero(is_used)
            self._targets = np.arange(len(self._row_indices))
        else:
            self.classes, labelled_row_indices, targets = read_targets(reader, label, task)
            self._row_indices, self._targets = (
                labelled_row_indices[is_used[labelled_row_indices]],
                targets[is_used[labelled_row_indices]],
            )
        if not len(self._row_indices):
            raise ParameterError(f"no song has frames of {name} with label={label!r} and split={split!r}")
        self.ids = [reader.ids[row_index] for row_index in self._row_indices]

    def set_epoch(self, epoch: int) -> None:
        """Reseed the crops. Call this method before each epoch.

        Do not use a loader's `persistent_workers`, because those workers would not receive the new epoch.

        Parameters
        ----------
        epoch : int
        """
        self._epoch = validate_integer("epoch", epoch, 0)

    def __len__(self) -> int:
        return len(self._row_indices)

    def __getitem__(self, index: int) -> tuple[np.ndarray, Any]:
        frames = self._frame_reader.read(self._row_indices[index := operator.index(index)])
        crop_length, target = self._crop_length or len(frames), self._targets[index].copy()
        if len(frames) < crop_length:
            crop = np.full((crop_length, frames.shape[1]), self._pad_value, np.float32)
            crop[: len(frames)] = frames
            return crop, target
        # A hash costs far less than seeding a generator, and is the same in every worker.
        digest = xxhash.xxh3_64_intdigest(f"{self._seed} {self._epoch} {self.ids[index]}".encode())
        start_frame = digest % (len(frames) - crop_length + 1)
        return frames[start_frame : start_frame + crop_length].astype(np.float32), target
