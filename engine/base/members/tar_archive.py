"""Tar archives, uncompressed or gzip-compressed."""

import io
import os
import tarfile
import weakref
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from ..raw_files import open_regular_file, read_at
from .container import Container, Member, normalize_member_name
from .gzip_index import GzipIndex

type RangeReader = Callable[[int, int], bytes]  # takes a byte count and an offset


class _RangeStream(io.RawIOBase):
    def __init__(self, read_range: RangeReader, start: int, size: int) -> None:
        self._read_range, self._start, self._size, self._position = read_range, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        remaining_size = max(self._size - self._position, 0)
        data = self._read_range(remaining_size if size < 0 else min(size, remaining_size), self._start + self._position)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


class TarArchive(Container):
    def __init__(self, path: str) -> None:
        file = open_regular_file(path)
        weakref.finalize(self, file.close)
        self._read_range: RangeReader = (
            GzipIndex(file).read_range
            if read_at(file, 2, 0) == b"\x1f\x8b"
            else lambda byte_count, offset: read_at(file, byte_count, offset)
        )
        self.members: dict[str, Member] = {}
        try:
            # Use the archive's mtime as the version, because reproducible archives have constant member mtimes.
            self._list_members(os.fstat(file.fileno()).st_mtime_ns)
        except (tarfile.TarError, EOFError, zlib.error) as error:
            if self.members and not self._is_complete(self.members[name := next(reversed(self.members))]):
                del self.members[name]
            self.problem = f"truncated or damaged archive after {len(self.members):,} members: {error}"

    def _list_members(self, version: int) -> None:
        stream: Any = _RangeStream(self._read_range, 0, 2**62)
        # Without `ignore_zeros`, a damaged header would be treated as the end of the archive.
        archive: Any = tarfile.TarFile(fileobj=stream, ignore_zeros=True)
        expected_offset = 0
        while True:
            tar_info = archive.next()
            archive.members.clear()
            if (tar_info is None or tar_info.offset > expected_offset) and self._has_data_at(expected_offset):
                self.problem = f"damaged member header at byte {expected_offset:,}"
            if tar_info is None:
                return
            name, expected_offset = normalize_member_name(tar_info.name), archive.offset
            if tar_info.isreg() and not tar_info.issparse():
                self.members[name] = Member(tar_info.size, version, tar_info.offset_data)
            elif not tar_info.isdir():
                self.link_count += 1
                with suppress(KeyError):
                    if tar_info.islnk():
                        self.members[name] = self.members[normalize_member_name(tar_info.linkname)]
                        self.link_count -= 1

    def _is_complete(self, member: Member) -> bool:
        with suppress(EOFError, zlib.error):
            return bool(self._read_range(1, member.position + member.size - 1))
        return False

    def _has_data_at(self, offset: int) -> bool:
        block = self._read_range(tarfile.BLOCKSIZE, offset)
        return any(block) and block[156:157] != tarfile.XGLTYPE  # a global header belongs to no member

    def open_member(self, name: str) -> IO[bytes]:
        stream: Any = _RangeStream(self._read_range, self.members[name].position, self.members[name].size)
        return stream
