"""A sparse product with a dense result. SciPy would build a sparse intermediate result."""

from libc.stdint cimport int32_t


def add_product(const float[::1] values, const int32_t[::1] columns, const int32_t[::1] starts,
                const float[::1] right_values, const int32_t[::1] right_columns, const int32_t[::1] right_starts,
                float[:, ::1] out):
    """Add the product of two CSR matrices to `out`. The caller must validate their indices."""
    cdef Py_ssize_t row, left_index, right_index
    cdef float value
    cdef float* out_row
    with nogil:
        for row in range(out.shape[0]):
            out_row = &out[row, 0]
            for left_index in range(starts[row], starts[row + 1]):
                value = values[left_index]
                for right_index in range(right_starts[columns[left_index]], right_starts[columns[left_index] + 1]):
                    out_row[right_columns[right_index]] += value * right_values[right_index]
