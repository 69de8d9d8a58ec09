import numpy as np

def compute_extents(codes: np.ndarray, offsets: np.ndarray) -> np.ndarray: ...
def select_keys(codes: np.ndarray, offsets: np.ndarray, extents: np.ndarray, keys_per_song: int) -> np.ndarray: ...
def find_alignments(
    inner_codes: np.ndarray,
    inner_offsets: np.ndarray,
    inner_extents: np.ndarray,
    entries: np.ndarray,
    bucket_starts: np.ndarray,
    bucket_shift: int,
    outer_codes: np.ndarray,
    outer_offsets: np.ndarray,
    is_self_join: bool,
    max_conflict_ratio: float,
    max_disagreeing_fraction: float,
    max_uncovered_fraction: float,
) -> list[tuple[int, ...]]: ...
