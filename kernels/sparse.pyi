import numpy as np

def add_product(
    values: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    right_values: np.ndarray,
    right_columns: np.ndarray,
    right_starts: np.ndarray,
    out: np.ndarray,
) -> None: ...
