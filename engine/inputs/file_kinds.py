"""Categories of the files and directories that are not songs. The category names appear in a run's summary."""

import re

from ..base.paths import PLAYLIST_SUFFIXES, TABLE_SUFFIXES, get_table_suffix
from ..base.song_files import open_song_file
lazy from ..audio.audio_file import AudioFile  # the decoders are needed only to probe unknown file types

HIDDEN, SYSTEM, REPORTS, OTHER = "hidden", "recycle bins and system folders", "rip logs and track lists", "other files"
READMES, UNUSED_CUE_SHEETS = "READMEs and licences", "cue sheets that divide no file"
_CATEGORY_BY_SUFFIX = {
    f".{suffix}": category
    for category, suffixes in {
        "pictures": "jpg jpeg png gif bmp webp tif tiff svg heic avif ico",
        "playlists": "m3u m3u8 pls xspf wpl fpl",
        "tables": " ".join(suffix[1:] for suffix in TABLE_SUFFIXES.difference(PLAYLIST_SUFFIXES)),
        REPORTS: "log nfo sfv md5 ffp st5 accurip toc",
        "unfinished downloads": "part partial crdownload !qb !ut tmp",
        "archives": "zip rar 7z tar tgz tbz2 txz gz bz2 xz zst iso",
        OTHER: "pdf doc docx rtf odt md html htm xml yaml yml toml ini cfg db sqlite url lnk exe dll py ipynb sh bat "
        "cls npy npz h5 pkl pt mat arff model mid midi lab jams beats cdg "
        "torrent bak asd pkf reapeaks sfk rp ssd rh",
    }.items()
    for suffix in suffixes.split()
}
_SYSTEM_DIRECTORY_PATTERN = re.compile(
    r"(?i:__macosx|\$recycle\.bin|[#@]recycle|[#@~]snapshots?|@recently-snapshot|@eadir|@sharebin|@sharesnap|@gmt-[\d.-]+"
    r"|system volume information|lost\+found|network trash folder|temporary items|backups\.backupdb|found\.\d{3})"
    r"|RECYCLE[RD]"  # case-sensitive, because "Recycler" may be an album title
)
_README_OR_LICENSE = re.compile(
    r"readme([._ -].*)?|read[ _-]me([ _-]first|\W*\d*\W*)|copying(\..*)?|copyright"
    r"|((mit|cc|gpl|apache|bsd)\S*[._ -])?(un)?licen[cs]es?([._-](mit|cc|gpl|apache|bsd|md|en|\d).*)?"
)
REPORT_NAME_PATTERN = re.compile(
    r"(foo_)?dr\d*|.*(info|track ?list|track_list|checksums?|md5|ffp|aucdtect|lineage|rip|log|torrent).*"
)
_RIPPER_SIGNATURE = re.compile(
    r"(?i)exact audio copy|x lossless decoder|accuraterip|foobar2000|dbpoweramp|cuetools|aucdtect|\bDR\s+Peak\s+RMS"
    r"|torrent downloaded from"
)
_REPORT_LINE = re.compile(
    r"(?i)\s*(?:[a-d]?\d{1,3}(?:[.)]|\s*[-–]|\s\s|(?<=0\d)\s)\s*\S.*|.*\S\s+[(\[]?\d{1,2}:\d\d[)\]]?"
    r"|[-=_*~#]{5,}|.*\b[0-9a-f]{32}\b.*"
    r"|.*\.(?:mp3|flac|wav|m4a|ogg|ape|wv)\b.*"
    r"|(?:artist|album|source|format|codec|bit ?rate|quality|genre|year|label|date"
    r"|size|ripper|ripped by|encoder|total \w+|track ?list(?:ing)?|tracks|lineage|venue|(?:disc|cd) ?\d)[ .]*:.*)\s*"
)
_PROBE_BYTES = 4096


def is_hidden(name: str) -> bool:
    """Return whether `name` is a dotfile. Titles such as "...And Then" and ".38 Special" are not."""
    return name.startswith(".") and not (name[1:2] in (".", " ") or name[1:2].isdecimal())


def is_system_directory(name: str) -> bool:
    return _SYSTEM_DIRECTORY_PATTERN.fullmatch(name) is not None


def classify_by_name(name: str) -> str | None:
    """Return the skip category for the suffix of `name`, or None if the file may contain audio."""
    return _CATEGORY_BY_SUFFIX.get(get_table_suffix(name))


def is_readme_name(stem: str) -> bool:
    return _README_OR_LICENSE.fullmatch(stem) is not None


def is_report(path: str) -> bool:
    """Return whether a text file is a rip log or a track list."""
    try:
        with open_song_file(path) as file:
            text = file.read(_PROBE_BYTES).replace(b"\0", b"").decode("latin-1")  # only ASCII is matched
    except OSError, ValueError:  # reported later, when the file is read as lyrics
        return False
    lines = [line[:200] for line in text.splitlines() if line.strip()]
    report_line_count = sum(_REPORT_LINE.fullmatch(line) is not None for line in lines if not line.startswith("["))
    return _RIPPER_SIGNATURE.search(text) is not None or (report_line_count >= 2 and 2 * report_line_count > len(lines))


def contains_audio(path: str) -> bool:
    try:
        with open_song_file(path) as file:
            return AudioFile(file).has_sample_rate
    except OSError as error:  # treat an unreadable file as audio, so that the failure is recorded and retried
        return not isinstance(error, FileNotFoundError)
    except ValueError:
        return False
