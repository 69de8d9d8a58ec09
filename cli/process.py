"""Process-wide settings, which the CLI may change and the library must not."""

import atexit
import gc
import os
import sys
from typing import Any
lazy import logging

from .messages import to_flag_names
from .output import print_stderr

_BLOCKED_IMPORTERS = "mmengine_music", "pyarrow"


class _PandasImportBlocker:
    """Blocks PyArrow's optional import of pandas, which takes a third of the start-up time."""

    @staticmethod
    def find_spec(name: str, path: Any, target: Any = None) -> None:
        if name == "pandas":
            frame: Any = sys._getframe(1)
            while frame.f_globals.get("__name__", "").startswith("importlib"):
                frame = frame.f_back
            # Other importers, such as a user's extractor, may need pandas.
            if frame.f_globals.get("__name__", "").startswith(_BLOCKED_IMPORTERS):
                raise ModuleNotFoundError(name=name)


def _configure_logging() -> None:
    class StderrHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            print_stderr(to_flag_names(record.getMessage()))

    logging.getLogger("mmengine_music").addHandler(StderrHandler(logging.WARNING))
    logging.getLogger("mmengine_music.failures").disabled = True  # each command lists its failures itself


def _skip_final_garbage_collection() -> None:
    """Skip the garbage collection at exit, which takes a tenth of a short run.

    The collection still runs if PyTorch is loaded, because PyTorch's extensions would otherwise report leaks.
    """
    if "torch" not in sys.modules:
        gc.freeze()


def tune_interpreter() -> None:
    gc.set_threshold(50_000)  # imports and rows allocate many objects, but little garbage
    sys.setswitchinterval(0.0002)  # threads need the GIL briefly between kernels; the default interval is 5 ms


def configure_process(thread_count: int | None, *, block_pandas: bool) -> None:
    """Apply the settings; call this before NumPy is imported. Set `block_pandas` if the command needs no pandas."""
    if thread_count:  # by default, BLAS starts a busy-waiting thread per core
        for variable in "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS":
            os.environ[variable] = str(max(thread_count, 1))
    if block_pandas:
        sys.meta_path.insert(0, _PandasImportBlocker)
    tune_interpreter()
    atexit.register(_skip_final_garbage_collection)
    _configure_logging()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
