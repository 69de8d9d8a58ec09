"""The most recent samples of a stream, in constant memory."""

import numpy as np

from ...kernels import pcm
from .samples import create_invalid_samples_error, iter_mixable_chunks


class SampleWindow:
    def __init__(self, length: int) -> None:
        self._length, self._fed_sample_count, self._ring_buffer = length, 0, np.zeros((0, 1), np.float32)

    def feed(self, samples: np.ndarray) -> None:
        """`samples` is `(n, channels)`. A block with an invalid value is rejected entirely."""
        chunks = [
            chunk / np.float32(pcm.get_full_scale(chunk)) for chunk in iter_mixable_chunks(samples[-self._length :])
        ]
        if not all((np.abs(chunk) <= pcm.MAX_AMPLITUDE).all() for chunk in chunks):
            raise create_invalid_samples_error()
        if len(samples) and not self._fed_sample_count:
            self._ring_buffer = np.zeros((self._length, samples.shape[1]), np.float32)
        for chunk in filter(len, chunks):
            start = self._fed_sample_count % self._length
            head, tail = chunk[: self._length - start], chunk[self._length - start :]
            self._ring_buffer[start : start + len(head)], self._ring_buffer[: len(tail)] = head, tail
            self._fed_sample_count += len(chunk)

    def get_samples(self) -> np.ndarray:
        """Return a copy, oldest first."""
        start = self._fed_sample_count % self._length
        return np.concatenate([self._ring_buffer[start : self._fed_sample_count], self._ring_buffer[:start]])
