"""Scan directories and single files: pair audio with lyrics, and derive labels from directory names."""

import os
import re
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from ..base.errors import MusicError, ParameterError, to_printable
from ..base.paths import LYRICS_SUFFIXES, get_suffix, resolve_origin
from ..base.song_files import find_member
from . import file_kinds
from .cue_sheets import CueTrack, read_cue_sheet
from .listing import File, Listing, fold_file_name, get_stem, list_directory
from .song import Input, InputOptions, Song
lazy from .flac_cue_sheets import read_embedded_tracks

_LEVEL_FIELDS = {"label": "label", "genre": "label", "artist": "artist", "album": "album", "_": "", "-": "", "*": ""}
# Up to this many text files next to subdirectories are more likely documentation than songs.
_MAX_DOCUMENTATION_FILES = 4
type LyricsLookup = Callable[[str], str | None]


def parse_layout(layout: str | None) -> list[str]:
    """Return the field of each directory level: "label", "artist", "album", or "" to ignore it."""
    levels = ["label"] if layout is None else layout.lower().strip("/").split("/")
    for level in levels:
        if level not in _LEVEL_FIELDS:
            raise ParameterError(f"unknown layout level {level!r}; use label, artist, album or _, separated by slashes")
    return [_LEVEL_FIELDS[level] for level in levels]


def describe_read_error(error: OSError) -> str:
    return f"{to_printable(str(error.filename or 'the parent directory'))} cannot be read: {error.strerror}"


def _match_cue_files(sheet: File, audio_files: Sequence[File], encoding: str | None) -> dict[File, list[CueTrack]]:
    """Map each audio file that `sheet` refers to onto its tracks.

    Stems are matched too, because a sheet often lists the uncompressed WAV file or a name from before a rename.
    """
    matched_tracks, sheet_tracks = {}, read_cue_sheet(sheet[1], encoding)
    for listed_path, tracks in sheet_tracks.items():
        name = listed_path.rpartition("/")[2]
        stems = [
            get_stem(name),
            *([get_stem(sheet[0]), get_stem(get_stem(sheet[0]))] if len(sheet_tracks) == 1 else []),
        ]
        matches = [file for file in audio_files if fold_file_name(file[0]) == fold_file_name(name)]
        matches += [file for stem in stems for file in audio_files if get_stem(file[0]) == stem]
        for file in matches[:1] or (audio_files if len(audio_files) == len(sheet_tracks) == 1 else []):
            matched_tracks[file] = tracks
    return matched_tracks


def _iter_track_songs(file_song: Song, tracks: list[CueTrack], lookup_lyrics: LyricsLookup) -> Iterator[Song]:
    for cue_track in tracks:
        candidate_names = (
            f"{prefix}{cue_track.title}.cue"
            for prefix in ("", *(f"{cue_track.number:02}{separator}" for separator in (" ", " - ", ". ")))
        )
        lyrics = next(filter(None, map(lookup_lyrics, candidate_names)), None) if cue_track.title else None
        metadata = {
            "title": cue_track.title,
            "artist": file_song.artist or cue_track.artist,
            "album": file_song.album or cue_track.album,
        }
        song_id = f"{file_song.id}/{cue_track.number:02}"
        yield file_song._replace(id=song_id, lyrics=lyrics, track=cue_track.track, **metadata)  # type: ignore[arg-type]


class DirectoryScanner:
    """Finds the songs in one run's directories and files."""

    def __init__(
        self, *, has_multiple_inputs: bool, is_single_song: Callable[[str], bool] = lambda path: False
    ) -> None:
        """A file for which `is_single_song(path)` is true is not opened to search for an embedded cue sheet."""
        self._has_multiple_inputs, self._is_single_song = has_multiple_inputs, is_single_song
        self._get_listing = lru_cache(maxsize=64)(self._list_directory_or_empty)

    @staticmethod
    def _list_directory_or_empty(directory: str) -> Listing:
        try:
            return list_directory(directory)
        except FileNotFoundError, NotADirectoryError:
            return Listing()

    def _read_embedded_tracks(self, path: str, options: InputOptions) -> list[CueTrack]:
        may_have_tracks = get_suffix(path) == ".flac" and not self._is_single_song(path)
        return read_embedded_tracks(path, options.encoding) if may_have_tracks else []

    def _find_lyrics_in_directory(
        self, lyrics_dir: str | None, subdirectory_names: Sequence[str], name: str
    ) -> str | None:
        if lyrics_dir is None:
            return None
        for part in subdirectory_names:
            matches = [
                entry
                for entry in self._get_listing(lyrics_dir).directories
                if fold_file_name(entry[0]) == fold_file_name(part)
            ]
            if not matches:
                return None
            lyrics_dir = min(matches, key=lambda entry: entry[0] != part)[1]
        return self._get_listing(lyrics_dir).find_lyrics(name)

    def find_lyrics(self, audio_path: str, subdirectory_names: Sequence[str], options: InputOptions) -> str | None:
        """Return the lyrics path for `audio_path`. `subdirectory_names` is the path under `options.lyrics_dir`."""
        directory, name = os.path.split(audio_path)
        return self._get_listing(directory).find_lyrics(name) or self._find_lyrics_in_directory(
            options.lyrics_dir, subdirectory_names, name
        )

    def scan_file(self, input_path: str, options: InputOptions) -> Song:
        directory, name = os.path.split(os.path.abspath(input_path))
        directory, path = os.path.realpath(directory), os.path.realpath(input_path)
        if get_suffix(name) in LYRICS_SUFFIXES:
            return Song(to_printable(name), path, lyrics=path, encoding=options.encoding)
        try:
            lyrics = self.find_lyrics(os.path.join(directory, name), (), options)
        except OSError as error:
            return Song(to_printable(name), path, path, problem=describe_read_error(error))
        return Song(to_printable(name), path, path, lyrics, encoding=options.encoding)

    def scan_cue_sheet(self, input_path: str, options: InputOptions) -> Input:
        path = os.path.realpath(input_path)
        listing = self._get_listing(os.path.dirname(path))
        songs = [
            song
            for (name, audio_path), tracks in _match_cue_files(
                (os.path.basename(path), path), listing.audio, options.encoding
            ).items()
            for song in _iter_track_songs(
                Song(to_printable(name), path, audio_path, encoding=options.encoding), tracks, listing.find_lyrics
            )
        ]
        return Input(path, songs, len(songs), skipped=Counter([file_kinds.UNUSED_CUE_SHEETS] * (not songs)))

    def scan_tracks(self, input_path: str, options: InputOptions) -> list[Song]:
        """Return one song per track of the file's embedded cue sheet, or else the result of `scan_file`."""
        song = self.scan_file(input_path, options)
        tracks = self._read_embedded_tracks(song.audio, options) if song.audio and not song.problem else []
        directory = os.path.dirname(song.audio or "")
        track_songs = _iter_track_songs(song, tracks, lambda name: self._get_listing(directory).find_lyrics(name))
        return list(track_songs) or [song]

    def scan_archive(self, input_path: str, options: InputOptions) -> Input:
        """Scan an archive like a directory.

        A sole top-level directory becomes the root if it has subdirectories and the archive's name starts with its
        name, in any letter case.
        """
        origin, file_name = resolve_origin(input_path), os.path.basename(input_path)
        archive_stem = re.sub(r"(?i)(\.tar)?\.\w+$", "", file_name)
        try:
            archive, _ = find_member(origin) or (None, "")
            listing = list_directory(origin)
        except OSError as error:
            return Input(origin, [Song(to_printable(file_name), origin, problem=describe_read_error(error))], 1)
        assert archive
        root = origin
        if len(listing.directories) == 1 and not listing.audio and not listing.lyrics:
            directory_name, directory, _ = listing.directories[0]
            if archive_stem.casefold().startswith(directory_name.casefold()) and list_directory(directory).directories:
                root = directory
        source = self._scan_tree(origin, root, archive_stem, options)
        source.skipped["links inside archives"] += archive.link_count

        def get_member_position(song: Song) -> int:
            member = archive.members.get((song.audio or song.lyrics or "")[len(origin) + 1 :])
            return member.position if member else 0

        songs = sorted(source.songs, key=get_member_position)
        songs += [Song(to_printable(file_name), origin, problem=archive.problem)] if archive.problem else []
        return replace(source, songs=songs, estimated_song_count=len(songs), is_damaged=bool(archive.problem))

    def scan_directory(self, input_path: str, options: InputOptions) -> Input:
        root = os.path.realpath(input_path)
        return self._scan_tree(root, root, os.path.basename(os.path.abspath(input_path)), options)

    def _scan_tree(self, origin: str, root: str, root_name: str, options: InputOptions) -> Input:
        metadata_tables = []
        level_fields, songs, dangling_targets, skipped_counts = parse_layout(options.layout), [], [], Counter[str]()
        visited_directories = {options.lyrics_dir} - {root}
        queue: deque[tuple[tuple[str, ...], str]] = deque([((), root)])
        while queue:
            subdirectory_names, directory = queue.popleft()
            if directory in visited_directories:
                continue
            visited_directories.add(directory)
            prefix = "".join(f"{part}/" for part in subdirectory_names)
            level_names = subdirectory_names or ((root_name,) if self._has_multiple_inputs else ())
            level_values = dict(
                zip(
                    level_fields,
                    (unicodedata.normalize("NFC", to_printable(part)) for part in level_names),
                    strict=False,
                )
            )
            missing_fields = ("label", "lyrics") if "label" in level_fields and not level_names else ("lyrics",)
            shared_fields = {name: level_values.get(name) for name in ("label", "artist", "album")} | {
                "encoding": options.encoding
            }
            template_song = Song(to_printable(prefix), origin, missing_fields=missing_fields, **shared_fields)  # type: ignore[arg-type]
            try:
                listing = list_directory(directory)
                if any(
                    name == "_meta" and os.path.exists(f"{path}/store.json") for name, path, _ in listing.directories
                ):
                    skipped_counts["stores"] += 1
                    continue
                songs += list(self._iter_songs(template_song, listing, root_name, subdirectory_names, options))
            except OSError as error:
                songs.append(
                    Song(to_printable(prefix or root_name), origin, directory, problem=describe_read_error(error))
                )
                continue
            dangling_targets += listing.dangling_targets
            metadata_tables += listing.metadata_tables
            skipped_counts += listing.skipped
            # Visit symlinks last, so that a directory that is also a symlink's target keeps its real name.
            queue.extendleft(
                ((*subdirectory_names, name), path)
                for name, path, is_symlink in reversed(listing.directories)
                if not is_symlink
            )
            queue.extend(
                ((*subdirectory_names, name), path) for name, path, is_symlink in listing.directories if is_symlink
            )
        return Input(
            origin,
            songs,
            len(songs),
            dangling_targets=tuple(dangling_targets),
            metadata_tables=metadata_tables,
            skipped=skipped_counts,
        )

    def _iter_songs(
        self,
        template_song: Song,
        listing: Listing,
        root_name: str,
        subdirectory_names: tuple[str, ...],
        options: InputOptions,
    ) -> Iterator[Song]:
        """Yield one directory's songs, based on `template_song`. Count the other files in `listing.skipped`."""

        def lookup_lyrics(name: str) -> str | None:
            lyrics_path = listing.find_lyrics(name)
            if self._has_multiple_inputs:
                lyrics_path = lyrics_path or self._find_lyrics_in_directory(
                    options.lyrics_dir, (root_name, *subdirectory_names), name
                )
            return lyrics_path or self._find_lyrics_in_directory(options.lyrics_dir, subdirectory_names, name)

        probed_audio = [file for file in listing.unknown_files if file_kinds.contains_audio(file[1])]
        listing.skipped[file_kinds.OTHER] += len(listing.unknown_files) - len(probed_audio)
        audio_files, tracks_by_file = sorted([*listing.audio, *probed_audio]), dict[File, list[CueTrack]]()
        for sheet in listing.cue_sheets:
            try:
                tracks_by_file |= (sheet_tracks := _match_cue_files(sheet, audio_files, options.encoding))
                listing.skipped[file_kinds.UNUSED_CUE_SHEETS] += not sheet_tracks
            except MusicError as error:
                yield template_song._replace(
                    id=template_song.id + to_printable(sheet[0]), audio=sheet[1], problem=str(error)
                )
        paired_stems, used_lyrics = set[str](), set[str | None]()
        for name, path in audio_files:
            if (name, path) not in tracks_by_file and (embedded_tracks := self._read_embedded_tracks(path, options)):
                tracks_by_file[name, path] = embedded_tracks
            file_song = Song(
                template_song.id + to_printable(name),
                template_song.origin,
                path,
                lookup_lyrics(name),
                *template_song[4:],
            )
            songs = (
                list(_iter_track_songs(file_song, tracks_by_file[name, path], lookup_lyrics))
                if (name, path) in tracks_by_file
                else [file_song]
            )
            if listing.lyrics and (name, path) not in tracks_by_file:
                paired_stems.update([stem := get_stem(name)], listing.qualified_stems.get(stem, ()))
            used_lyrics.update(song.lyrics for song in songs)
            yield from songs
        for stem, lyrics_files in listing.lyrics.items():
            for name, path in (file for file in lyrics_files if file[1] not in used_lyrics):
                # a.txt and A.txt are two songs, but a.lrc is an alternate lyrics file for the song a.txt.
                is_alternate_file = (
                    stem in paired_stems
                    or lyrics_files[0][1] in used_lyrics
                    or get_suffix(name) != get_suffix(lyrics_files[0][0])
                )
                if (
                    category := "further lyrics of a song"
                    if is_alternate_file
                    else _classify_text_file(name, path, listing)
                ):
                    listing.skipped[category] += 1
                else:
                    yield Song(
                        template_song.id + to_printable(name), template_song.origin, None, path, *template_song[4:]
                    )


def _classify_text_file(name: str, path: str, listing: Listing) -> str | None:
    """Return an unpaired text file's skip category, or None for a song. Only a likely rip log is opened."""
    if file_kinds.is_readme_name(stem := get_stem(name)):
        return file_kinds.READMES
    is_in_album_directory = listing.audio or (listing.directories and len(listing.lyrics) <= _MAX_DOCUMENTATION_FILES)
    is_rip_log_candidate = get_suffix(name) == ".txt" and (
        is_in_album_directory or file_kinds.REPORT_NAME_PATTERN.fullmatch(stem)
    )
    return file_kinds.REPORTS if is_rip_log_candidate and file_kinds.is_report(path) else None
