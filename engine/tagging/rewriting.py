"""Replace an audio file with a retagged copy, after verifying that the copy preserves all other data."""

import os
import shutil
from collections.abc import Callable
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import xxhash

from ..audio.containers.file_window import open_window
from ..audio.containers.payload import compute_payload_hash
from ..audio.decoding.decoder import DecodeError
from ..audio.decoding.ffmpeg import get_container, open_audio_stream
from ..base.atomic import replace_atomically
from ..base.errors import InputError
from ..base.raw_files import open_regular_file
from .fields import get_field_name, load_tag, translate_tag_errors
from .formats.base import Values


class _FileContent(NamedTuple):
    """A file's content as read by FFmpeg, independently of the tag editor."""

    stream_hashes: set[str]  # a hash of the audio's packets, and of each picture
    tags: set[str]  # tag values, excluding the fields being changed
    payload_hash: str | None  # identifies the file for an undo


def _read_content(file: FileIO, values: Values) -> _FileContent:
    try:
        with open_window(file) as window, open_audio_stream(window) as stream:
            container = get_container(stream)
            digests = [xxhash.xxh3_64() for _ in container.streams]
            tags = [*container.metadata.items(), *stream.metadata.items()]
            for packet in container.demux():
                digests[packet.stream_index].update(bytes(packet))
    except DecodeError as error:
        raise InputError(f"audio demuxing failed: {error}") from error
    other_values = {value.strip() for name, value in tags if get_field_name(name) not in values}
    return _FileContent({digest.hexdigest() for digest in digests}, other_values - {""}, compute_payload_hash(file))


def check_writable(path: str) -> None:
    file_stat = os.stat(path)
    # A rename needs write permission only on the directory, so check the file's permission explicitly.
    if not (file_stat.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError("read-only file")
    if file_stat.st_nlink > 1:
        raise InputError("the file has another hard link, which an atomic replacement would break")


def _get_stat_signature(file_stat: os.stat_result) -> tuple[int, ...]:
    return file_stat.st_ino, file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_nlink


def rewrite_file(
    path: str, file_stat: os.stat_result, values: Values, temporary_path: Path, before_replace: Callable[[], None]
) -> None:
    """`file_stat` was taken before the old values were read. `temporary_path` is in the same directory as `path`."""
    with replace_atomically(Path(path), temporary_path) as temporary_file:
        shutil.copymode(path, temporary_path)  # before writing, so that a private file's content is never exposed
        with open(path, "rb") as source, translate_tag_errors():
            (old_tag := load_tag(source)).write_copy(temporary_file, values)
            temporary_file.flush()
            new_tag = load_tag(temporary_file)
            has_expected_entries = new_tag.get_values() == {**old_tag.get_values(), **values}
            has_expected_entries &= new_tag.get_other_entries(values) == old_tag.get_other_entries(values)
        with open_regular_file(path) as old_file, open_regular_file(str(temporary_path)) as new_file:
            old_content, new_content = _read_content(old_file, values), _read_content(new_file, values)
        if (
            not has_expected_entries
            or (old_content.stream_hashes, old_content.payload_hash)
            != (new_content.stream_hashes, new_content.payload_hash)
            or old_content.tags - new_content.tags
        ):
            raise InputError("writing the tags would change data other than the requested fields")
        temporary_stat = os.stat(temporary_path)
        if (temporary_stat.st_uid, temporary_stat.st_gid) != (file_stat.st_uid, file_stat.st_gid):
            os.chown(temporary_path, file_stat.st_uid, file_stat.st_gid)
        shutil.copystat(path, temporary_path)  # includes ACLs and extended attributes
        os.utime(temporary_path)  # update the mtime, so that players and backups detect the change
        before_replace()
        if _get_stat_signature(os.stat(path)) != _get_stat_signature(file_stat):
            raise InputError("another process modified the file while the tags were being written")
