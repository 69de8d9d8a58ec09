"""M3U, PLS and XSPF, as tables with one column of paths. Remote URLs are never opened."""

import html
import platform
import re
from urllib.parse import unquote

from .raw_table import RawTable
from .text_file import TextFile

_URL_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")


def _convert_file_url(url: str) -> str:
    """Convert `url` to a path. URL parsers fail on the relative paths and unescaped "#?[]" that players write."""
    prefix_pattern = rf"(?i)^file:(?://(?:(?:localhost|{re.escape(platform.node())})(?=/))?)?"
    return unquote(re.sub(prefix_pattern, "", url), errors="surrogateescape")


def open_playlist(file: TextFile, suffix: str) -> RawTable:
    with file.open() as stream:
        text = stream.read().replace("\r", "\n")
    if suffix == ".xspf":
        locations = re.findall(r"<location>([^<]*)</location>", text.partition("<trackList")[2])
        entries = [
            entry if _URL_SCHEME.match(entry) else unquote(entry)
            for entry in map(html.unescape, map(str.strip, locations))
        ]
    else:
        pattern = r"(?im)^[ \t]*File\d+[ \t]*=(.*)" if suffix == ".pls" else r"(?m)^[ \t]*([^#\s].*)"
        entries = [entry.strip() for entry in re.findall(pattern, text)]
    converted_entries = [_convert_file_url(entry) if entry.lower().startswith("file:") else entry for entry in entries]
    paths = list(dict.fromkeys(path for path in converted_entries if not _URL_SCHEME.match(path)))
    remote_count = sum(_URL_SCHEME.match(path) is not None for path in converted_entries)
    warning = f"remote URLs were skipped ({remote_count:,})" if remote_count else None
    return RawTable(
        ["path"], len(paths), lambda indices: ([path] for path in paths), lambda indices: [], warning=warning
    )
