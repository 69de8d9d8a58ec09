"""Readers for the supported table formats."""

from ...base.members.audio_cells import MemoryCells
from ...base.paths import PLAYLIST_SUFFIXES, WORKBOOK_SUFFIXES, get_table_suffix
from ...base.song_files import MEMORY_CONTAINERS
from . import arrow_tables, delimited, json_tables, playlists, spreadsheets
from .raw_table import HeaderScorer, RawTable
from .text_file import TextFile


def open_table(path: str, encoding: str | None, score_header: HeaderScorer, separator: str | None = None) -> RawTable:
    if isinstance(container := MEMORY_CONTAINERS.get(path), MemoryCells):
        return arrow_tables.open_memory_table(container.table)
    if (suffix := get_table_suffix(path)) == ".parquet":
        return arrow_tables.open_parquet(path)
    if suffix in WORKBOOK_SUFFIXES:
        return spreadsheets.open_workbook(path, score_header)
    file = TextFile(path, encoding)
    if suffix in PLAYLIST_SUFFIXES:
        return playlists.open_playlist(file, suffix)
    if suffix in (".json", ".jsonl", ".ndjson"):
        is_document = suffix == ".json" or file.leading_text.lstrip().startswith("[")
        return json_tables.open_json_document(file, score_header) if is_document else json_tables.open_json_lines(file)
    return delimited.open_delimited(file, score_header, separator, prefers_tabs=suffix in (".tsv", ".tab"))
