"""Plots of one song, and the map of a store."""

import pathlib

from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

from .engine.base.errors import ParameterError
from .engine.base.outputs import validate_html_path
from .engine.base.paths import Path, validate_path
from .engine.base.sources import Source
from .engine.inputs.discovery import validate_input_options
from .stores import Store, get_reader
lazy from .engine.report.library_map import write_map
lazy from .engine.report.plots import draw_plots
lazy from .engine.report.song import write_song_page


def plots(
    path_or_samples: Source | ArrayLike, sample_rate: float | None = None, *, normalize: bool = False
) -> dict[str, Figure]:
    """Plot the features of a whole song.

    Parameters
    ----------
    path_or_samples, sample_rate, normalize
        As for `audio_features`.

    Returns
    -------
    dict
        The Matplotlib figures "sonogram", "chroma", "rp", "rh" and "ssd".

    Examples
    --------
    >>> mm.plots("examples/dance/last-tram.mp3")["rp"].savefig("pattern.png")
    """
    return draw_plots(path_or_samples, sample_rate, normalize=normalize)


def show(
    file: Path | Store,
    out: Path,
    *,
    force: bool = False,
    normalize: bool = False,
    lyrics_dir: Path | None = None,
    encoding: str | None = None,
    where: str | None = None,
) -> None:
    """Write a self-contained HTML page for one song, or with a map of a store's songs.

    Parameters
    ----------
    file : path or Store
        For an audio or lyrics file, the page shows the song's `plots`, and its lyrics with the rhymes marked. For a
        store, it shows a map.
    out : path
        The output path, which must end in .html.
    force : bool
        Overwrite an output file even if mmengine did not write it, or it was modified since.
    normalize, lyrics_dir, encoding
        For a song, as in `extract`.
    where : str, optional
        Use only the songs that match this filter, as for `open_store`.

    Examples
    --------
    >>> mm.show("examples/folk/ferry-bell.txt", "song.html")
    >>> mm.show(songs, "map.html")
    """
    if isinstance(file, Store) or pathlib.Path(validate_path(file)).is_dir():
        if normalize or lyrics_dir or encoding:
            raise ParameterError(
                "a store is shown as it was extracted; omit `normalize=True`, `lyrics_dir` and `encoding`"
            )
        write_map(get_reader(file, where), validate_html_path(out, force=force))
    elif where is not None:
        raise ParameterError("`where` selects songs of a store, and cannot be used with one file")
    else:
        options = validate_input_options(lyrics_dir, None, encoding, None)
        write_song_page(validate_path(file), options, validate_html_path(out, force=force), normalize=normalize)
