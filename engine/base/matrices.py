"""Operations that accept both dense and sparse matrices."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

Matrix = Any  # a float32 ndarray or csr_array
_VALUES_PER_CHUNK = 2**24


def to_dense(matrix: Matrix) -> np.ndarray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def split_rows(row_count: int, column_count: int) -> Iterator[slice]:
    """Split `row_count` rows into slices of at most 64 MB each, at `column_count` float32 values per row."""
    rows_per_chunk = max(_VALUES_PER_CHUNK // max(column_count, 1), 1)
    return (slice(start, start + rows_per_chunk) for start in range(0, row_count, rows_per_chunk))


def stack_columns(blocks: Sequence[Matrix]) -> Matrix:
    if len(blocks) == 1:
        return blocks[0]
    if any(map(sparse.issparse, blocks)):
        return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr", np.float32)
    return np.hstack(blocks)


def compute_inner_products(left: Matrix, right: Matrix) -> np.ndarray:
    """Return `left @ right.T`. At bag-of-words density, BLAS on dense chunks is faster than a sparse product."""
    if not sparse.issparse(left):
        return left @ right.T
    inner_products = np.zeros((left.shape[0], right.shape[0]), np.float32)
    for column_slice in split_rows(left.shape[1], max(inner_products.shape)):
        dense_chunk = left[:, column_slice].toarray()
        inner_products += dense_chunk @ (dense_chunk if left is right else right[:, column_slice].toarray()).T
    return inner_products


def compute_squared_norms(matrix: Matrix) -> np.ndarray:
    return matrix.multiply(matrix).sum(axis=1) if sparse.issparse(matrix) else np.einsum("ij,ij->i", matrix, matrix)


def normalize_rows(matrix: Matrix) -> Matrix:
    """Scale the rows to unit L2 norm in place. Zero rows are unchanged."""
    if not sparse.issparse(matrix):
        return np.divide(
            matrix, np.maximum(np.sqrt(compute_squared_norms(matrix)), np.float32(1e-12))[:, None], out=matrix
        )
    nonzero_counts = np.diff(matrix.indptr)
    squared_norms = np.add.reduceat(matrix.data**2, matrix.indptr[:-1][nonzero_counts > 0], dtype=np.float64)
    matrix.data /= np.repeat(np.sqrt(squared_norms).astype(np.float32), nonzero_counts[nonzero_counts > 0])
    return matrix


def apply_sublinear_tf(counts: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array((1 + np.log(counts.data), counts.indices, counts.indptr), counts.shape)


def encode_one_hot(labels: np.ndarray, class_count: int) -> np.ndarray:
    return np.eye(class_count, dtype=np.float32)[labels]
