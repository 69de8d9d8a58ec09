"""Extracting features into a store."""

import os
import pathlib
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from .engine.base.errors import ParameterError
from .engine.base.paths import Path, Paths, validate_path
from .engine.base.settings import Settings, validate_word_list
from .engine.base.validation import resolve_thread_count, validate_shard
from .engine.features import embeddings
from .engine.features import plugins as registry
from .engine.features.catalog import FeatureSelection, split_features
from .engine.identity.planner import RunPolicy
from .engine.inputs.discovery import validate_input_options, validate_paths
from .engine.inputs.memory_tables import register_tables
from .engine.lyrics.decoding import decode_text
from .engine.run import cluster, extraction
from .engine.run.executors import Executor, LocalExecutor
from .engine.run.request import ExtractionRequest
from .engine.run.summary import Progress, Summary
from .engine.store.locks import Shard
lazy from .frame_features import parse_frame_specs


def extract(
    inputs: Paths | Any,
    store: Path,
    *,
    threads: int | None = None,
    features: FeatureSelection | None = None,
    frames: str | Iterable[str] = (),
    keep_segments: FeatureSelection | None = None,
    plugins: Paths = (),
    audio_model: Path | None = None,
    lyrics_model: Path | None = None,
    preset: str | None = None,
    skip: int | None = None,
    step: int | None = None,
    segments: int | None = None,
    normalize: bool | None = None,
    profanity: Iterable[str] | os.PathLike[str] | None = None,
    lyrics_dir: Path | None = None,
    layout: str | None = None,
    encoding: str | None = None,
    columns: dict[str, str] | None = None,
    separator: str | None = None,
    retry_failed: bool = False,
    prune: bool = False,
    force: bool = False,
    shard: str | tuple[int, int] | None = None,
    scheduler: Any = None,
    client: Any = None,
    progress: Callable[[Progress], None] | None = None,
) -> Summary:
    """Extract the songs that are new or changed into a store, as `mmengine extract` does.

    Parameters
    ----------
    inputs : path, table or list of them
        Directories, archives, audio and lyrics files, and tables. A table may also be a pandas, Polars or Arrow table,
        whose paths are relative to the current directory.
    store : path
        A store, or a new or empty directory.
    threads : int
        By default, the number of cores that this process may use.
    features : str, Extractor or list
        The sets of a new store, or sets to add to an existing store.
    frames : str or list of str
        Frame features in the syntax of `--frames`, such as "mel:n_fft=400,scale=db". They are appended to `features`,
        which also accepts instances of `MelSpectrogram` and the other frame classes.
    keep_segments : str, Extractor or list
        Audio sets whose values are also kept for each segment, for `Store.segments`.
    plugins : path or list of paths
        Python files that define extractors. If `features` or the store names some of a file's extractors, only those
        are used; otherwise all of the file's extractors are added.
    audio_model, lyrics_model : str or path
        Add `audio_embedding` or `lyrics_embedding`, from a name on the Hugging Face hub or a directory. If
        `features` names an embedding and no model is passed, the store's model is used, or else the default model.
    preset, skip, step, segments, normalize, profanity
        As for `audio_features` and `lyrics_features`. An existing store keeps its settings, and rejects different ones.
        `profanity` may also be the `pathlib.Path` of a file with one word per line.
    lyrics_dir, layout, encoding, columns, separator
        Options for reading `inputs`. The store records them for later runs. `columns` selects a table's columns, as
        in ``{"label": "mood"}``.
    retry_failed : bool
        Retry files that failed and have not changed.
    prune : bool
        Remove the songs that came from `inputs` and whose file or table row no longer exists. `restore` undoes this.
    force : bool
        Prune even if an input, or more than half of its songs, is missing. Also drop the stored values of an
        extractor whose value count has changed, or of an embedding whose model has different weights.
    shard : "I/N" or (I, N)
        Process only shard I of N, concurrently with the processes for the other shards.
    scheduler, client
        The address of a Dask scheduler, or a `distributed.Client`, whose workers run the extraction.
    progress : callable
        Called with a `Progress`, ten times a second, on the calling thread.

    Returns
    -------
    Summary
        A song that fails is listed in `Summary.failures`, and raises no exception.

    Examples
    --------
    >>> summary = mm.extract("examples", "all-songs", threads=2)
    >>> summary.added, summary.labels
    (12, {'dance': 4, 'folk': 4, 'metal': 4})
    """
    setting_arguments: dict[str, Any] = {
        "preset": preset,
        "skip": skip,
        "step": step,
        "segments": segments,
        "normalize": normalize,
    }
    if isinstance(profanity, os.PathLike):
        profanity = decode_text(pathlib.Path(profanity).read_bytes(), None).replace(",", " ").split()
    setting_arguments["profanity"] = validate_word_list(profanity)
    settings = {name: value for name, value in setting_arguments.items() if value is not None}
    Settings(**settings)  # validates the values
    if prune and shard is not None:
        raise ParameterError("`prune=True` cannot be combined with `shard`; prune in a separate run afterwards")
    plugin_extractors = [registry.load_file(path) for path in (validate_paths(plugins) if plugins else ())]
    shard_spec = validate_shard(shard)
    if frames:
        features = [*(() if features is None else split_features(features)), *parse_frame_specs(frames)]
    feature_items, segment_items = (
        [] if names is None else split_features(names) for names in (features, keep_segments)
    )
    model_by_set: dict[str, str | None] = {
        name: None for name in embeddings.MODALITIES if name in feature_items + segment_items
    }
    for name, model in zip(embeddings.MODALITIES, (audio_model, lyrics_model), strict=True):
        model_by_set |= {} if model is None else {name: validate_path(model)}
    non_embedding_items, non_embedding_segment_items = (
        [item for item in item_list if item not in embeddings.MODALITIES]
        for item_list in (feature_items, segment_items)
    )
    with register_tables(inputs) as input_paths:
        request = ExtractionRequest(
            validate_paths(input_paths, allow_missing=prune and force),
            pathlib.Path(validate_path(store)),
            None
            if features is None
            else registry.resolve_extractors(non_embedding_items, fitted=True)
            if non_embedding_items
            else (),
            settings,
            validate_input_options(lyrics_dir, layout, encoding, columns, separator),
            RunPolicy(shard_spec and Shard(*shard_spec), retry_failed, prune),
            [extractor.to_per_segment() for extractor in registry.resolve_extractors(non_embedding_segment_items)]
            if non_embedding_segment_items
            else (),
            plugin_extractors,
            force,
            model_by_set,
            [name for name in model_by_set if name in segment_items],
        )
        dask_target = scheduler if client is None else client
        executor_context: AbstractContextManager[Executor] = (
            nullcontext(LocalExecutor(resolve_thread_count(threads)))
            if dask_target is None
            else cluster.connect_cluster(dask_target)
        )
        with executor_context as executor:
            return extraction.extract(request, executor, progress)
