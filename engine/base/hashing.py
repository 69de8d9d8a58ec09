"""Fast content hashes that detect changes to a song's files."""

from contextlib import suppress
from io import FileIO

import xxhash

from .errors import MusicError
from .paths import PCM_SUFFIXES, get_suffix
from .raw_files import read_at
from .song_files import open_song_file

_RANGE_COUNT, _RANGE_BYTES, _PARTIAL_READ_RANGE_BYTES, _CHUNK_BYTES = 16, 2**12, 2**9, 2**18


def is_uncompressed(path: str) -> bool:
    return get_suffix(path) in PCM_SUFFIXES


def is_sampled(path: str, size: int, *, reads_partially: bool = False) -> bool:
    """Return whether only evenly spaced byte ranges of the file are hashed.

    A full hash takes 1% of the decoding time for compressed audio, but about as long as extraction for PCM.
    With `reads_partially`, a run decodes only parts of each song, and hashing must not read the rest.
    """
    return size > (2**20 if is_uncompressed(path) else 2**18 if reads_partially else 2**27)


def hash_bytes(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data)


def hash_text(text: str) -> str:
    return hash_bytes(text.encode(errors="surrogatepass"))


def hash_whole_file(file: FileIO) -> str:
    digest, offset = xxhash.xxh3_64(), 0
    while chunk := read_at(file, _CHUNK_BYTES, offset):
        digest.update(chunk)
        offset += len(chunk)
    return digest.hexdigest()


def hash_file(file: FileIO, path: str, size: int, *, reads_partially: bool = False) -> str:
    if not is_sampled(path, size, reads_partially=reads_partially):
        return hash_whole_file(file)
    range_size = _RANGE_BYTES if is_sampled(path, size) else _PARTIAL_READ_RANGE_BYTES
    offsets = (index * (size - range_size) // (_RANGE_COUNT - 1) for index in range(_RANGE_COUNT))
    return hash_bytes(b"".join(read_at(file, range_size, offset) for offset in offsets))


def hash_path(path: str, size: int, *, reads_partially: bool = False) -> str:
    with suppress(MusicError), open_song_file(path) as file:
        return hash_file(file, path, size, reads_partially=reads_partially)
    return ""  # a pipe or a device has no content
