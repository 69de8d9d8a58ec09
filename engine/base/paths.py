"""Path validation, and file types by suffix."""

import os
import re
from collections.abc import Iterable

from .errors import ParameterError

Path = str | os.PathLike[str]
Paths = Path | Iterable[Path]

PCM_SUFFIXES = (".wav", ".wave", ".w64", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf")
_COMPRESSED_SUFFIXES = (
    ".flac .mp3 .mp2 .mp1 .mpa .ogg .oga .opus .spx .m4a .m4b .m4r .mp4 .aac .alac .wma .wv .ape .tta .tak .mpc .shn "
    ".mka .webm .weba .ac3 .eac3 .dts .dsf .dff .amr"
)
AUDIO_SUFFIXES = frozenset((*PCM_SUFFIXES, *_COMPRESSED_SUFFIXES.split()))  # other suffixes are probed by content
LOSSLESS_SUFFIXES = frozenset((*PCM_SUFFIXES, *".flac .alac .wv .ape .tta .tak .shn .dsf .dff".split()))
# In descending order of priority.
LYRICS_SUFFIXES = (
    ".txt",
    ".lrc",
    ".elrc",
    ".ttml",
    ".srt",
    ".vtt",
    ".ass",
    ".ssa",
    ".sbv",
    *".cho .chordpro .chopro .crd".split(),
)
PLAYLIST_SUFFIXES, WORKBOOK_SUFFIXES = (".m3u", ".m3u8", ".pls", ".xspf"), (".xlsx", ".xlsm", ".xls", ".ods")
_TEXT_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = frozenset((*_TEXT_TABLE_SUFFIXES, ".parquet", *WORKBOOK_SUFFIXES, *PLAYLIST_SUFFIXES))
COMPRESSION_MODULE_BY_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")
MEMORY_TABLE_SUFFIX = ">.parquet"  # the suffix of an in-memory table's virtual path
METADATA_TABLE_NAMES = ("metadata.csv", "metadata.jsonl")  # the file names that Hugging Face's AudioFolder uses
MAX_PATH_LENGTH = 4096
META_DIRECTORY = "_meta"  # the store subdirectory that contains everything except the rows
_URL_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+:(?=/)")  # pathlib reduces "//" to one slash


def validate_path(path: object) -> str:
    if not isinstance(path, str | bytes | os.PathLike) or not os.fspath(path) or "\0" in os.fsdecode(path):
        raise ParameterError(f"{repr(path)[:80]} is not a path")
    return reject_url(os.fsdecode(path))


def reject_url(text: str) -> str:
    if (scheme_match := _URL_SCHEME.match(text)) and not os.path.lexists(scheme_match[0]):
        raise ParameterError(f"{text!r:.200} is a URL; only local paths are supported")
    return text


def is_lyrics_path(text: str) -> bool:
    """Return whether `text` is the path of a lyrics file rather than inline lyrics."""
    return "\n" not in text and len(text) < MAX_PATH_LENGTH and get_suffix(text) in LYRICS_SUFFIXES


def get_table_suffix(path: str) -> str:
    suffix = get_suffix(path)
    return (
        inner_suffix
        if suffix in COMPRESSION_MODULE_BY_SUFFIX
        and (inner_suffix := get_suffix(path[: -len(suffix)])) in _TEXT_TABLE_SUFFIXES
        else suffix
    )


def is_table(path: str) -> bool:
    return get_table_suffix(path) in TABLE_SUFFIXES


def is_archive(path: str) -> bool:
    return path.lower().endswith(ARCHIVE_SUFFIXES) and os.path.isfile(path)


def resolve_origin(path: str) -> str:
    """Return an input's real path. A symlink keeps its name if its target lacks the table or archive suffix."""
    real_path, (directory, name) = os.path.realpath(path), os.path.split(path)
    is_named_by_link = (is_table(path) and not is_table(real_path) and os.path.isfile(real_path)) or (
        is_archive(path) and not is_archive(real_path)
    )
    return os.path.join(os.path.realpath(directory), name) if is_named_by_link else real_path


def get_suffix(path: str) -> str:
    return path[path.rfind(".") :].lower()


def is_store(path: Path) -> bool:
    return os.path.isfile(os.path.join(path, META_DIRECTORY, "store.json"))
