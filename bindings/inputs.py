"""Partitioning of the `inputs` argument of `Model.predict` and `describe` by type."""

import pathlib
from collections.abc import Iterable, Mapping
from typing import Any

from .engine.base.errors import ParameterError
from .engine.base.paths import is_store
from .engine.base.sources import is_file, is_in_memory, is_path
from .engine.inputs.discovery import validate_paths
from .engine.inputs.memory_tables import is_memory_table
from .engine.store.reader import StoreReader
from .stores import Store, get_reader, open_store


def partition_inputs(
    inputs: Any, where: str | None, *, allow_no_match: bool = False
) -> tuple[list[StoreReader], list[str], list[tuple[str, Any]]]:
    """Split `inputs` into stores, other paths and in-memory files. An in-memory file's id is its index in `inputs`."""
    if is_memory_table(inputs):
        raise ParameterError("a table in memory can only be passed to `extract`; pass the resulting store")
    is_single_source = is_file(inputs) or isinstance(inputs, Store | Mapping) or not isinstance(inputs, Iterable)
    sources = [inputs] if is_single_source else list(inputs)
    memory_sources = [(str(index), source) for index, source in enumerate(sources) if is_in_memory(source)]
    stores = [
        source
        for source in sources
        if isinstance(source, Store) or (is_path(source) and is_store(pathlib.Path(source)))
    ]
    paths = [source for source in sources if not is_in_memory(source) and not any(source is store for store in stores)]
    if where is not None and len(stores) < len(sources):
        raise ParameterError("`where` selects songs of a store; extract the other inputs first")
    readers = [
        get_reader(open_store(store, where=where)) if allow_no_match else get_reader(store, where) for store in stores
    ]
    return (
        readers,
        validate_paths(paths) if paths or not sources else [],
        memory_sources,
    )
