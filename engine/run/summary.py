"""A run's progress reports and final summary."""

from dataclasses import dataclass, field

from ..base.result import Serializable
from ..store.records import Failure


@dataclass(frozen=True)
class Progress(Serializable):
    """The progress of a run.

    Attributes
    ----------
    done, total : int
        The numbers of processed songs and of all songs. `total` is an estimate while a table is being read.
    audio_seconds : float
        The duration of the audio decoded so far.
    compiling : bool
        Whether the audio kernels are being compiled, which happens once after installation.

    Examples
    --------
    >>> reports = []
    >>> _ = mm.extract("examples/folk", "folk", progress=reports.append)
    >>> reports[-1].done
    4
    """

    done: int
    total: int
    audio_seconds: float
    compiling: bool


@dataclass
class Summary(Serializable):
    """The result of `extract`.

    Attributes
    ----------
    added, updated, moved, unchanged : int
        The number of songs in this run's inputs with each outcome.
    failures : list
        Each failure has an `id`, a `path` and a `reason`. Unresolved failures from earlier runs are included.
    repeated : int
        The number of duplicate songs found through a link or another input.
    without_audio : int
        The number of lyrics-only songs that were skipped because the store has only audio sets.
    gone, pruned : int
        The numbers of rows with a deleted source that were kept (`gone`) and removed (`pruned`).
    incomplete, outdated : int
        The numbers of rows outside this run's inputs that lack a set, or have an older revision of a set.
    skipped : dict
        The number of skipped files, directories and cells, by category.
    remarks : list of str
        Messages about unused inputs and remaining work.
    songs, with_audio, with_lyrics : int
        Song counts for the whole store. `labels`, `notes` and the user-defined `columns` also cover the whole store.

    Examples
    --------
    >>> mm.extract("examples/metal", "metal").added
    4
    """

    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    failures: list[Failure] = field(default_factory=list)
    repeated: int = 0
    without_audio: int = 0
    gone: int = 0
    pruned: int = 0
    incomplete: int = 0
    outdated: int = 0
    damaged_parts: list[str] = field(default_factory=list)
    skipped: dict[str, int] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    songs: int = 0
    with_audio: int = 0
    with_lyrics: int = 0
    labels: dict[str, int] = field(default_factory=dict)
    notes: dict[str, int] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    audio_seconds: float = 0
    seconds: float = 0

    @property
    def failed(self) -> int:
        return len(self.failures)
