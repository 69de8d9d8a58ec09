"""A tag as a list of raw entries. An edit replaces the entries of its fields, and copies all others byte for byte."""

import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import BinaryIO, ClassVar

FIELDS = ("bpm", "key", "genre")
type Values = Mapping[str, list[str]]  # by field; an empty list means that the field is unset
type Entry = tuple[str, bytes]  # (name, raw bytes)


class EditableTag(ABC):
    """Methods raise `ValueError` for a tag that cannot be edited without data loss."""

    ENTRY_NAMES: ClassVar[Mapping[str, tuple[str, ...]]]  # by field
    entries: list[Entry]

    @abstractmethod
    def decode_entry(self, entry: Entry) -> list[str]: ...

    @abstractmethod
    def encode_field(self, field: str, values: list[str]) -> list[Entry]: ...

    @abstractmethod
    def write_file(self, target: BinaryIO, new_entries: list[Entry], other_entries: list[Entry]) -> None:
        """Copy the source file to `target` with a tag of both entry lists. `target` is empty, readable and writable."""

    def format_values(self, values: list[str]) -> list[str]:
        """Return a field's new values in the form that this tag format can store."""
        return values

    def get_values(self) -> Values:
        return {
            field: [value for entry in self.entries if entry[0] in names for value in self.decode_entry(entry)]
            for field, names in self.ENTRY_NAMES.items()
        }

    def get_other_entries(self, fields: Iterable[str]) -> list[Entry]:
        names = {name for field in fields for name in self.ENTRY_NAMES[field]}
        return [entry for entry in self.entries if entry[0] not in names]

    def write_copy(self, target: BinaryIO, values: Values) -> None:
        new_entries = [entry for field, texts in values.items() if texts for entry in self.encode_field(field, texts)]
        self.write_file(target, new_entries, self.get_other_entries(values))


def read_range(file: BinaryIO, byte_range: range) -> bytes:
    file.seek(byte_range.start)
    return file.read(len(byte_range))


def copy_with_replacement(source: BinaryIO, target: BinaryIO, byte_range: range, replacement: bytes) -> None:
    source.seek(0)
    for start in range(0, byte_range.start, 2**20):
        target.write(source.read(min(2**20, byte_range.start - start)))
    target.write(replacement)
    source.seek(byte_range.stop)
    shutil.copyfileobj(source, target)
