"""Ranking of the songs in each duplicate group by audio quality."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BufferedReader
from itertools import compress
from typing import Any

import numpy as np
from tinytag import TinyTag, TinyTagException

from ..base.errors import MusicError
from ..base.paths import LOSSLESS_SUFFIXES, get_suffix
from ..base.raw_files import HEADER_BUFFER_SIZE
from ..base.song_files import open_song_file
from ..store.reader import StoreReader
from ..store.records import Record
from .groups import find_deleted_duplicates
lazy from ..audio.audio_file import AudioFile
lazy from ..audio.bandwidth import AudioContent, ContentMeter

_MAX_MISSING_SECONDS = 1.5
_BANDWIDTH_TOLERANCE_RATIO = 1.1  # bandwidths within this ratio count as equal


def _read_quality(record: Record) -> tuple[bool, int | None]:
    """Return (is_lossless, kbit/s). Suffix and size are only a fallback: ALAC and cover art make them unreliable."""
    if not (record.audio and record.seconds):
        return False, None
    with (
        suppress(TinyTagException, OSError, MusicError),
        BufferedReader(open_song_file(record.audio), HEADER_BUFFER_SIZE) as file,
    ):
        if (header := TinyTag.get(file_obj=file, tags=False)).bitrate:
            return bool(header.is_lossless), round(header.bitrate)
    estimated_kbps = None if record.track else round((record.audio_size or 0) / 125 / record.seconds)
    return get_suffix(record.audio) in LOSSLESS_SUFFIXES, estimated_kbps


def get_file_info(record: Record) -> dict[str, Any]:
    return {
        "path": record.audio or record.lyrics,
        "duration": record.seconds and round(record.seconds, 3),
        "kbps": _read_quality(record)[1],
    }


def _measure_content(record: Record) -> AudioContent | None:
    if not record.audio:
        return None
    meters: list[ContentMeter] = []

    def create_meter(sample_rate: int, expected_length: int | None) -> ContentMeter:
        meters.append(ContentMeter(sample_rate))
        return meters[-1]

    with suppress(OSError, MusicError), open_song_file(record.audio) as file:
        AudioFile(file).analyse(create_meter, span=record.track and record.track[:2])
        return meters[-1].get_content()
    return None


def _rank_copies(copies: list[Record]) -> list[str]:
    """Return the ids, best first. Each distinct payload is decoded once, unless all payloads are identical."""
    record_by_hash = {record.payload_hash or record.audio_hash: record for record in copies}
    optional_contents = (
        {content_hash: _measure_content(record) for content_hash, record in record_by_hash.items()}
        if len(record_by_hash) > 1
        else {}
    )
    content_by_hash = {content_hash: content for content_hash, content in optional_contents.items() if content}
    seconds_by_hash = {content_hash: content.music_seconds for content_hash, content in content_by_hash.items()} or {
        content_hash: record.seconds or 0 for content_hash, record in record_by_hash.items()
    }
    # One threshold for the group, so that a quieter copy does not seem to have less bandwidth.
    min_density = max((content.noise_density for content in content_by_hash.values()), default=0)
    bandwidth_by_hash = {
        content_hash: content.get_bandwidth(min_density) for content_hash, content in content_by_hash.items()
    }

    def get_sort_key(record: Record) -> tuple[Any, ...]:
        content_hash = record.payload_hash or record.audio_hash
        is_truncated = seconds_by_hash.get(content_hash, 0) < max(seconds_by_hash.values()) - _MAX_MISSING_SECONDS
        bandwidth_loss = math.log(
            max(bandwidth_by_hash.values(), default=1) / bandwidth_by_hash.get(content_hash, 1),
            _BANDWIDTH_TOLERANCE_RATIO,
        )
        is_lossless, kbps = _read_quality(record)
        quality_key = int(bandwidth_loss), not is_lossless, -(kbps or 0)
        return "damaged" in record.audio_notes, is_truncated, *quality_key, len(record.id), record.id

    return [record.id for record in sorted(copies, key=get_sort_key)]


def rank_duplicate_groups(
    store: StoreReader, records: Mapping[str, Record], group_ids: np.ndarray, threads: int
) -> list[list[str]]:
    """Return the groups, largest first. Rows that share a file, through a link or a table, count as one song."""
    groups: dict[int, dict[Any, Record]] = {}
    rows = np.flatnonzero(np.bincount(group_ids)[group_ids] > 1)
    paths = [records[store.ids[row]].audio or records[store.ids[row]].lyrics for row in rows]
    for row, path in compress(zip(rows, paths, strict=True), ~find_deleted_duplicates(paths, group_ids[rows])):
        record = records[store.ids[row]]
        groups.setdefault(group_ids[row], {}).setdefault((path, str(record.track)) if path else record.id, record)
    with ThreadPoolExecutor(threads) as pool:
        ranked_groups = list(
            pool.map(_rank_copies, ([*copies.values()] for copies in groups.values() if len(copies) > 1))
        )
    return sorted(ranked_groups, key=lambda ids: (-len(ids), ids))
