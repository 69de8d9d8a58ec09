"""Human-readable tempo, key and loudness."""

from collections.abc import Callable, Iterable
from typing import Any

from numpy.typing import ArrayLike

from .engine.base.errors import InputError, ParameterError
from .engine.base.paths import Path
from .engine.base.settings import Settings
from .engine.base.sources import Source, get_source_name, is_sample_array
from .engine.base.validation import map_in_threads, resolve_thread_count
from .engine.dataset.description import DESCRIPTION_SETS, Description, build_description, describe_store
from .engine.dataset.keys import validate_key_notation
from .engine.export.playlist import validate_playlist_path, write_playlist
from .engine.features.plugins import resolve_extractors
from .engine.identity.extraction_config import ExtractionConfig
from .engine.inputs.discovery import validate_input_options
from .engine.run import in_memory
from .engine.run.summary import Progress
from .engine.store.reader import StoreReader
from .engine.store.records import Record
from .inputs import partition_inputs
from .stores import Store
lazy from .engine.audio.sources import analyse_with_tags


def describe(
    inputs: Source | Store | ArrayLike | Iterable[Source | Store],
    sample_rate: float | None = None,
    *,
    key_notation: str = "standard",
    playlist: Path | None = None,
    force: bool = False,
    segments: int | None = None,
    threads: int | None = None,
    encoding: str | None = None,
    columns: dict[str, str] | None = None,
    separator: str | None = None,
    progress: Callable[[Progress], None] | None = None,
    where: str | None = None,
) -> list[Description]:
    """Return the tempo, key and loudness of each song, as `mmengine describe` lists them.

    Parameters
    ----------
    inputs : source or list of sources
        Audio files, directories, tables and stores; or audio files as bytes or open binary files.
    sample_rate : int
        If given, `inputs` is the samples of one song, as for `audio_features`.
    key_notation : {"standard", "camelot"}
        With "camelot", A minor is "8A".
    playlist : path
        The output path of an M3U playlist of the songs.
    force : bool
        Overwrite an output file even if mmengine did not write it, or it was modified since.
    segments, threads, encoding, columns, separator, progress
        As for `extract`. A store's songs are described from their stored values.
    where : str, optional
        Use only the songs that match this filter, as for `open_store`.

    Returns
    -------
    list of Description
        Sorted by id, followed by the in-memory songs, whose id is their index in `inputs`. A song that failed has an
        "error".

    Examples
    --------
    >>> [(round(song.bpm), song.key) for song in mm.describe("examples/dance/last-tram.mp3")]
    [(123, 'A minor')]
    """
    is_sample_input = where is None and (sample_rate is not None or is_sample_array(inputs))
    stores, paths, memory_sources = (
        ([], [], [("0", inputs)]) if is_sample_input else partition_inputs(inputs, where, allow_no_match=True)
    )
    playlist_path = None if playlist is None else validate_playlist_path(playlist, force=force)
    key_notation, records = validate_key_notation(key_notation), list[Record]()
    options = validate_input_options(None, None, encoding, columns, separator)
    worker_count = resolve_thread_count(threads)
    config = ExtractionConfig.from_extractors(resolve_extractors(DESCRIPTION_SETS), Settings(segments=segments))

    def describe_failure(song_id: str, path: str | None, reason: str) -> Description:
        return build_description({}, (), id=song_id, path=path, error=reason)

    def describe_rows(store: StoreReader) -> list[Description]:
        records.extend(store.iter_records() if playlist_path else ())
        return describe_store(store, key_notation)

    def describe_in_memory(id_and_source: tuple[str, Any]) -> Description:
        song_id, source = id_and_source
        try:
            result, tags = analyse_with_tags(source, sample_rate, config.extractors, config.settings, options.encoding)
        except InputError as error:
            return describe_failure(song_id, get_source_name(source), str(error))
        metadata = {
            "path": get_source_name(source),
            "artist": tags.artist,
            "title": tags.title,
            "duration": result.seconds,
        }
        return build_description(result.features, result.notes, key_notation, id=song_id, **metadata)

    if segments and not paths and not memory_sources:
        raise ParameterError("a store is described from its stored values; omit `segments`")
    descriptions = [song for store in stores for song in describe_rows(store)]
    if paths:
        descriptions += in_memory.collect_results(
            paths, config, options, worker_count, describe_rows, describe_failure, progress
        )
        if not descriptions:
            raise InputError("the inputs contain no audio")
    if playlist_path:
        write_playlist(sorted(records, key=lambda record: record.id), playlist_path)
    return sorted(descriptions, key=lambda song: song["id"]) + map_in_threads(
        describe_in_memory, memory_sources, worker_count
    )
