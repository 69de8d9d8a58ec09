"""A progress bar on standard error, drawn only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm

import mmengine_music as mm

type ProgressCallback = Callable[..., None]


@contextmanager
def open_progress_bar(unit: str) -> Iterator[ProgressCallback]:
    """Yield a callback that takes `done_count`, `total_count` and an optional `postfix` text."""
    if not sys.stderr.isatty():
        yield lambda done_count, total_count, postfix="": None
        return
    bar_format = "{percentage:3.0f}% {bar} {n:,}/{total_fmt} " + unit + "{postfix}, {remaining} left"
    with tqdm(
        total=1, leave=False, bar_format=bar_format, dynamic_ncols=True, miniters=0, smoothing=0.05
    ) as progress_bar:

        def update_progress(done_count: int, total_count: int, postfix: str = "") -> None:
            progress_bar.total = max(total_count, 1)
            progress_bar.set_postfix_str(postfix, refresh=False)
            progress_bar.update(done_count - progress_bar.n)

        yield update_progress


@contextmanager
def open_extraction_bar() -> Iterator[Callable[[mm.Progress], None]]:
    start_time = time.monotonic()
    with open_progress_bar("songs") as update_progress:

        def on_progress(progress: mm.Progress) -> None:
            real_time_factor = progress.audio_seconds / (time.monotonic() - start_time)
            update_progress(
                progress.done, progress.total, f"{real_time_factor:,.0f}× real time" if real_time_factor else ""
            )

        yield on_progress
