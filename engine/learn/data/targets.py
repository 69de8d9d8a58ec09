"""A store's labels and splits as arrays, for a training loop outside this package."""

import numpy as np

from ...base.errors import MusicError, ParameterError, StoreError
from ...store.reader import StoreReader
from .labels import infer_task_type, parse_labels, read_cells
from .splitting import parse_partitions
from .tasks import TASK_CLASS_BY_TYPE


def read_targets(store: StoreReader, column: str, task_type: str | None) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Return the names of the classes or tags, the indices of the labelled songs, and their targets."""
    cells = read_cells(store, column)
    task_type = task_type or infer_task_type(cells, store.resolve_column_name(column))
    labels_by_row = {row: label for row, label in enumerate(parse_labels(cells, task_type)) if label is not None}
    if not (labels := list(labels_by_row.values())):
        raise StoreError(f"no song has a value in the column {column!r}; choose another `label`, or None")
    tags = (tag for song_tags in labels for tag in song_tags)
    label_names = [] if task_type == "number" else sorted(set(labels if task_type == "class" else tags))
    targets = TASK_CLASS_BY_TYPE[task_type].from_labels(label_names, labels).y
    return label_names, np.array(list(labels_by_row)), targets.astype(np.int64 if task_type == "class" else np.float32)


def get_split_mask(store: StoreReader, column: str, split: str | int) -> np.ndarray:
    """Return a mask of the songs that `column` assigns to `split`, under any alias that `parse_partitions` accepts."""
    try:
        (partition,) = parse_partitions([split], "fold")
    except MusicError as error:
        raise ParameterError(f"split must be train, validation, test or a fold number, not {split!r:.40}") from error
    return parse_partitions(read_cells(store, column), column) == partition
