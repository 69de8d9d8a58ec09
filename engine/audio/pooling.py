"""Pool per-segment rows into one vector."""

from collections.abc import Callable

import numpy as np

from ...kernels import statistics
from ..extractor.interface import PER_SEGMENT_POOLING, Extractor

_MAX_KERNEL_MEDIAN_ROW_COUNT = 128


def compute_seven_statistics(rows: np.ndarray) -> np.ndarray:
    """Reduce the last axis: from [..., row, value] to [..., statistic, row]."""
    flat_rows = np.ascontiguousarray(rows).reshape(-1, rows.shape[-1])
    output = np.empty((7, len(flat_rows)), np.float32)
    statistics.compute_row_statistics(flat_rows, np.empty(flat_rows.shape[1], np.int32), output)
    return output.reshape(7, *rows.shape[:-1]).swapaxes(0, -2)


def _compute_median(values: np.ndarray) -> np.ndarray:
    if len(values) > _MAX_KERNEL_MEDIAN_ROW_COUNT:
        return np.median(values, axis=0)
    output = np.empty(values.shape[1], np.float32)
    statistics.compute_column_medians(values.copy(), output)
    return output


_POOLING_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "median": _compute_median,
    "mean": lambda values: values.mean(axis=0, dtype=np.float64).astype(np.float32),
    "statistics": lambda values: compute_seven_statistics(values.T).ravel(),
}


def pool_rows(values: np.ndarray, method: str) -> np.ndarray:
    """Reduce the first axis of `values` with `method`, ignoring NaN, which marks a missing value."""
    if len(values) == 1 and method != "statistics":
        return values[0].copy()
    if not np.isnan(values.sum()):
        return _POOLING_FUNCTIONS[method](values)
    nan_result = _POOLING_FUNCTIONS[method](np.zeros((1, 1), np.float32)) * np.nan
    valid_columns = (column[~np.isnan(column), None] for column in values.T)
    return np.column_stack(
        [_POOLING_FUNCTIONS[method](column) if len(column) else nan_result for column in valid_columns]
    ).ravel()


def pool_segments(rows: np.ndarray, extractor: Extractor) -> np.ndarray:
    """Compute the values of `extractor` from its per-segment `rows`."""
    summarise_rows = getattr(extractor, "summary", None)
    if extractor.pooling == PER_SEGMENT_POOLING:
        return np.array([summarise_rows(row[None]) for row in rows]) if summarise_rows else rows
    return summarise_rows(rows) if summarise_rows else pool_rows(rows, extractor.pooling or "")
