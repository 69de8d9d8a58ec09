"""A directory's entries, grouped by type."""

import os
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from ..base.paths import AUDIO_SUFFIXES, LYRICS_SUFFIXES, METADATA_TABLE_NAMES, get_suffix
from ..base.song_files import find_member
from . import file_kinds

type File = tuple[str, str]  # a name, and its real path
# An optional qualifier between a song's name and its lyrics suffix: a language code, or the audio suffix.
_QUALIFIER = re.compile(r"\.([a-z]{2,3}(?:[-_][a-z0-9]{2,8}){0,2}|english|mp3|mp4|m4a|flac|opus)$")
_PREFERRED_LANGUAGES = ("en", "eng", "english")


def fold_file_name(name: str) -> str:
    """Normalize `name` so that comparison ignores letter case and Unicode normalization form."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def get_stem(name: str) -> str:
    return fold_file_name(name[: name.rfind(".")] if "." in name else name)


@dataclass
class Listing:
    audio: list[File] = field(default_factory=list)
    unknown_files: list[File] = field(default_factory=list)  # may contain audio
    cue_sheets: list[File] = field(default_factory=list)
    lyrics: dict[str, list[File]] = field(default_factory=dict)  # by stem, in order of suffix priority
    directories: list[tuple[str, str, bool]] = field(default_factory=list)  # (name, real path, is_symlink)
    dangling_targets: list[str] = field(default_factory=list)  # targets of broken symlinks
    metadata_tables: list[str] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    @cached_property
    def qualified_stems(self) -> dict[str, list[str]]:
        """Stems such as song.en, keyed by the unqualified stem. Sorted with "orig" first, then English."""
        ranks_by_stem: dict[str, list[tuple[bool, bool, str]]] = {}
        for stem in self.lyrics:
            if "." in stem and (qualifier_match := _QUALIFIER.search(stem)):
                rank = (
                    not stem.endswith("orig"),
                    re.split("[-_]", qualifier_match[1])[0] not in _PREFERRED_LANGUAGES,
                    stem,
                )
                ranks_by_stem.setdefault(stem[: qualifier_match.start()], []).append(rank)
        return {base_stem: [stem for *_, stem in sorted(ranks)] for base_stem, ranks in ranks_by_stem.items()}

    def find_lyrics(self, name: str) -> str | None:
        if not self.lyrics:
            return None
        stem = get_stem(name)
        candidates = self.lyrics.get(stem) or self.lyrics.get(self.qualified_stems.get(stem, [stem])[0])
        if not candidates:
            return None
        exact_name = name[: name.rfind(".")] + LYRICS_SUFFIXES[0]
        return next((path for candidate_name, path in candidates if candidate_name == exact_name), candidates[0][1])


def _list_entries(directory: str) -> list[tuple[str, str, bool, bool]]:
    """Return (name, real path, is_symlink, is_directory) for each entry."""
    try:
        with os.scandir(directory) as entries:
            return [
                (entry.name, os.path.realpath(entry.path), True, os.path.isdir(entry.path))
                if entry.is_symlink()
                else (entry.name, entry.path, False, entry.is_dir())
                for entry in entries
            ]
    except NotADirectoryError, FileNotFoundError:
        if (member := find_member(directory)) is None or member[1] not in member[0].directories:
            raise
    is_directory_by_name = member[0].directories[member[1]]
    return [(name, f"{directory}/{name}", False, is_directory) for name, is_directory in is_directory_by_name.items()]


def list_directory(directory: str) -> Listing:
    listing = Listing()
    for name, path, is_symlink, is_directory in sorted(_list_entries(directory)):
        suffix = get_suffix(name)
        if file_kinds.is_hidden(name):
            listing.skipped[file_kinds.HIDDEN] += 1
        elif is_directory and file_kinds.is_system_directory(name):
            listing.skipped[file_kinds.SYSTEM] += 1
        elif is_directory:
            listing.directories.append((name, path, is_symlink))
        elif suffix in AUDIO_SUFFIXES:
            listing.audio.append((name, path))
        elif suffix in LYRICS_SUFFIXES:
            listing.lyrics.setdefault(get_stem(name), []).append((name, path))
        elif is_symlink and not os.path.exists(path):
            listing.dangling_targets.append(path)
            listing.skipped["broken links"] += 1
        elif category := file_kinds.classify_by_name(name):
            listing.skipped[category] += 1
            listing.metadata_tables += [f"{directory}/{name}"] * (name.lower() in METADATA_TABLE_NAMES)
        else:
            (listing.cue_sheets if suffix == ".cue" else listing.unknown_files).append((name, path))
    for lyrics_files in listing.lyrics.values():
        lyrics_files.sort(key=lambda file: LYRICS_SUFFIXES.index(get_suffix(file[0])))
    return listing
