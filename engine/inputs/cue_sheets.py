"""Cue sheets, which split one audio file into tracks."""

import os
import re
from dataclasses import dataclass, field
from itertools import pairwise

from ..base.song_files import open_song_file
from ..lyrics.decoding import decode_text, read_bounded
from .song import Track

_COMMAND_PATTERN = re.compile(
    r"(?im)^[ \t\ufeff]*(?:REM[ \t]+)?(FILE|TRACK|TITLE|PERFORMER|GENRE|INDEX)[ \t]+(.*?)[ \t\r]*$"
)
_START_INDEX_PATTERN = re.compile(r"0*1\s+(\d{1,4}):(\d{1,2}):(\d{1,2})")
_FRAMES_PER_SECOND = 75


@dataclass
class _CueEntry:
    commands: dict[str, str] = field(default_factory=dict)
    file_name: str = ""
    start: float | None = None


@dataclass(frozen=True)
class CueTrack:
    number: int
    track: Track
    title: str | None
    artist: str | None
    album: str | None


def _unquote(text: str) -> str:
    return text[1 : text.rindex('"')] if text.startswith('"') and text.count('"') > 1 else text


def read_cue_sheet(path: str, encoding: str | None) -> dict[str, list[CueTrack]]:
    with open_song_file(path) as file:
        return parse_cue_sheet(decode_text(read_bounded(file, os.fstat(file.fileno()).st_size), encoding))


def parse_cue_sheet(text: str) -> dict[str, list[CueTrack]]:
    """Return the tracks of each file with more than one track, keyed by the file name in the sheet."""
    sheet_entry, file_name = _CueEntry(), ""
    entries: list[_CueEntry] = []
    for command, value in (
        (command.upper(), value) for command, value in _COMMAND_PATTERN.findall(text.replace("\r", "\n"))
    ):
        if command == "FILE":
            file_name = (_unquote(value) if value.startswith('"') else value.rpartition(" ")[0]).replace("\\", "/")
        elif command == "TRACK":
            entries.append(_CueEntry({"TRACK": value.upper()}))
        elif command == "INDEX" and entries and (start_match := _START_INDEX_PATTERN.match(value)):
            minutes, seconds, frame_count = map(int, start_match.groups())
            entries[-1].file_name = file_name
            entries[-1].start = 60 * minutes + seconds + frame_count / _FRAMES_PER_SECOND
        else:
            (entries[-1] if entries else sheet_entry).commands[command] = _unquote(value).strip()
    tracks_by_file: dict[str, list[CueTrack]] = {}
    timed_entries = [entry for entry in entries if entry.start is not None]
    for track_number, (entry, next_entry) in enumerate(pairwise([*timed_entries, _CueEntry()]), 1):
        if entry.commands["TRACK"].endswith("AUDIO"):
            commands = sheet_entry.commands | {"TITLE": ""} | entry.commands
            track = Track(
                entry.start or 0,
                next_entry.start if next_entry.file_name == entry.file_name else None,
                commands.get("GENRE"),
            )
            metadata = (
                commands["TITLE"] or None,
                commands.get("PERFORMER") or None,
                sheet_entry.commands.get("TITLE") or None,
            )
            tracks_by_file.setdefault(entry.file_name, []).append(CueTrack(track_number, track, *metadata))
    return {file_name: tracks for file_name, tracks in tracks_by_file.items() if len(tracks) > 1}
