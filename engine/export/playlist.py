"""M3U playlists."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..base.log import logger
from ..base.outputs import open_output, validate_output_path
from ..base.song_files import is_in_container
from ..store.records import Record


def validate_playlist_path(path: object, *, force: bool) -> Path:
    return validate_output_path(path, (".m3u", ".m3u8"), force=force)


def write_playlist(records: Iterable[Record], playlist_path: Path) -> None:
    """Write absolute paths. M3U has no quoting, so a path that contains a line break is omitted."""
    lines = ["#EXTM3U"]
    container_member_count = 0
    for record in records:
        if record.audio and is_in_container(record.audio):
            container_member_count += 1
        elif record.audio and record.audio.splitlines() == [record.audio]:
            # M3U cannot specify a time range, such as a cue sheet's track. These options are VLC extensions.
            time_options = zip(("start", "stop"), record.track or (), strict=False)
            lines += [f"#EXTVLCOPT:{name}-time={seconds:.3f}" for name, seconds in time_options if seconds is not None]
            lines.append(record.audio)
    if container_member_count:
        logger.warning(
            "Songs omitted from the playlist because they are inside an archive or a table: %d", container_member_count
        )
    with open_output(playlist_path) as file:
        file.write(b"".join(os.fsencode(line) + b"\n" for line in lines))
