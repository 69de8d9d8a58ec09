"""Zip archives."""

import zipfile
from contextlib import suppress
from typing import IO

from ..errors import InputError
from .container import Container, Member, normalize_member_name

_ENCRYPTED_FLAG, _UTF8_FLAG, _FILE_TYPE_MASK, _SYMLINK_FILE_TYPE = 1, 0x800, 0o170000, 0o120000


def _decode_member_name(info: zipfile.ZipInfo) -> str:
    name = info.filename
    if not info.flag_bits & _UTF8_FLAG:  # macOS and Info-ZIP write UTF-8 without the flag
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return normalize_member_name(name)


class ZipArchive(Container):
    def __init__(self, path: str) -> None:
        self._archive = zipfile.ZipFile(path)
        file_infos = [info for info in self._archive.infolist() if not info.filename.endswith(("/", "\\"))]
        regular_file_infos = [
            info for info in file_infos if info.external_attr >> 16 & _FILE_TYPE_MASK != _SYMLINK_FILE_TYPE
        ]
        self.link_count = len(file_infos) - len(regular_file_infos)
        self._info_by_name = {_decode_member_name(info): info for info in regular_file_infos}
        self.members = {
            name: Member(info.file_size, info.CRC, info.header_offset) for name, info in self._info_by_name.items()
        }

    def open_member(self, name: str) -> IO[bytes]:
        if self._info_by_name[name].flag_bits & _ENCRYPTED_FLAG:
            raise InputError("encrypted archive member; unpack the archive with its password")
        return self._archive.open(self._info_by_name[name])
