"""The iTunes item list of an MP4 file. mutagen moves the atoms and corrects the sample offsets."""

import shutil
from typing import Any, BinaryIO, override

from mutagen import mp4

from .base import EditableTag, Entry

_ITEM_LIST_PATH = b"moov", b"udta", b"meta", b"ilst"
_KEY_NAME = "----:com.apple.iTunes:initialkey"


def _get_item_name(atom_type: bytes, content: bytes) -> str:
    """Return the name that mutagen uses. A freeform item's name continues in its `mean` and `name` atoms."""
    if atom_type == b"----":
        name_start = int.from_bytes(content[:4])
        name_stop = name_start + int.from_bytes(content[name_start : name_start + 4])
        atom_type = b":".join([atom_type, content[12:name_start], content[name_start + 12 : name_stop]])
    return atom_type.decode("latin-1")


class Mp4Items(EditableTag):
    ENTRY_NAMES = frozendict(bpm=("tmpo",), key=(_KEY_NAME,), genre=("\xa9gen", "gnre"))

    def __init__(self, source: BinaryIO) -> None:
        source.seek(0)
        self._source, atoms = source, mp4.Atoms(source)
        has_items = b".".join(_ITEM_LIST_PATH) in atoms
        contents = [(atom.name, atom.read(source)[1]) for atom in atoms[_ITEM_LIST_PATH].children] if has_items else []
        entries = [(_get_item_name(atom_type, content), content) for atom_type, content in contents]
        self.entries = sorted(entries, key=lambda entry: entry[0])  # mutagen writes the items of one type together
        self._parsed_tags: Any = mp4.MP4Tags(atoms, source) if has_items else {}

    @override
    def decode_entry(self, entry: Entry) -> list[str]:
        """Return all of a field's values for its first item and none for the others, since mutagen merges them."""
        names = next(names for names in self.ENTRY_NAMES.values() if entry[0] in names)
        if names[0] not in self._parsed_tags and entry[1][16:].strip(b"\0"):
            raise ValueError(f"the MP4 item {entry[0]} cannot be parsed")
        is_first = entry is next(candidate for candidate in self.entries if candidate[0] in names)
        values = self._parsed_tags.get(names[0], []) if is_first else []
        return [value.decode(errors="surrogateescape") if isinstance(value, bytes) else str(value) for value in values]

    @override
    def encode_field(self, field: str, values: list[str]) -> list[Entry]:
        name, is_integer = self.ENTRY_NAMES[field][0], field == "bpm"
        data_type = mp4.AtomDataType.INTEGER if is_integer else mp4.AtomDataType.UTF8
        _, *freeform_names = name.encode("latin-1").split(b":")
        atoms = [
            (atom_type, bytes(4) + text) for atom_type, text in zip((b"mean", b"name"), freeform_names, strict=False)
        ]
        for value in values:
            data = int(value).to_bytes(2, signed=True) if is_integer else value.encode(errors="surrogateescape")
            atoms.append((b"data", data_type.to_bytes(4) + bytes(4) + data))
        return [(name, b"".join(mp4.Atom.render(*atom) for atom in atoms))]

    @override
    def write_file(self, target: BinaryIO, new_entries: list[Entry], other_entries: list[Entry]) -> None:
        tags = mp4.MP4Tags()
        for name, content in other_entries + new_entries:
            # mutagen writes `_failed_atoms` back unparsed. It would normalize parsed items, such as gnre to ©gen.
            tags._failed_atoms.setdefault(name[:4], []).append(content)
        self._source.seek(0)
        shutil.copyfileobj(self._source, target)
        target.seek(0)
        tags.save(target)
