"""Multiply two CSR matrices into a dense result, using BLAS for the high-density columns."""

import numpy as np
from scipy import sparse

from ...kernels.sparse import add_product
from ..base.matrices import split_rows

# BLAS is faster for columns above this density, if the batch has enough rows to amortize the conversion to dense.
_DENSITY_THRESHOLD = 0.05
_MAX_SPARSE_ONLY_ROW_COUNT = 16


def _get_csr_arrays(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    indices = (np.asarray(array, np.int32) for array in (matrix.indices, matrix.indptr))
    return np.asarray(matrix.data, np.float32), *indices  # type: ignore[return-value]


def multiply_sparse(
    rows: sparse.csr_array, transposed_matrix: sparse.csr_array, *, is_self_product: bool = False
) -> np.ndarray:
    """Return the dense `rows @ transposed_matrix`. `is_self_product` (`rows @ rows.T`) halves the BLAS work."""
    if rows.shape[1] != transposed_matrix.shape[0]:
        raise ValueError(f"shape mismatch: rows.shape={rows.shape}, transposed_matrix.shape={transposed_matrix.shape}")
    product = np.zeros((rows.shape[0], transposed_matrix.shape[1]), np.float32)
    if rows.shape[0] > _MAX_SPARSE_ONLY_ROW_COUNT:
        is_dense = np.diff(transposed_matrix.indptr) > _DENSITY_THRESHOLD * transposed_matrix.shape[1]
        dense_columns, sparse_columns = np.flatnonzero(is_dense), np.flatnonzero(~is_dense)
        dense_block = transposed_matrix[dense_columns].toarray()
        if is_self_product:
            np.matmul(dense_block.T, dense_block, out=product)
        for batch_slice in () if is_self_product else split_rows(len(product), len(dense_columns)):
            np.matmul(rows[batch_slice][:, dense_columns].toarray(), dense_block, out=product[batch_slice])
        rows, transposed_matrix = rows[:, sparse_columns], transposed_matrix[sparse_columns]
    add_product(*_get_csr_arrays(rows), *_get_csr_arrays(transposed_matrix), product)
    return product
