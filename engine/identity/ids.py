"""Resolves collisions between the ids that inputs propose."""

import os
from collections.abc import Container, Iterable
from typing import NamedTuple

from ..base.errors import to_printable
from ..base.unique_ids import make_unique_id
from ..inputs.song import Song, is_numbered_row
from ..store.records import Record


class IdRequest(NamedTuple):
    song_index: int  # in this run's input order
    provisional_id: str
    requested_id: str
    qualified_id: str


def get_qualified_id(song: Song) -> str:
    """Return the song's id, prefixed with the name of its input."""
    directory = os.path.dirname(song.origin) if song.origin in (song.audio, song.lyrics) else song.origin
    return f"{to_printable(os.path.basename(directory))}/{song.id}"


def resolve_id_requests(requests: Iterable[IdRequest], reserved_ids: Container[str]) -> dict[str, str]:
    """Map provisional ids to final ids where they differ. Ids are assigned in song order, skipping `reserved_ids`."""
    provisional_by_final_id: dict[str, str] = {}
    for request in sorted(requests):
        provisional_by_final_id[
            make_unique_id(
                request.requested_id,
                request.qualified_id,
                lambda song_id: song_id in provisional_by_final_id or song_id in reserved_ids,
            )
        ] = request.provisional_id
    return {
        provisional_id: final_id
        for final_id, provisional_id in provisional_by_final_id.items()
        if provisional_id != final_id
    }


class IdAllocator:
    """Allocates song ids. Stored ids are reassigned only when the run ends, so a crash cannot leave duplicates."""

    def __init__(self, initial_ids: Container[str]) -> None:
        self._initial_ids, self._new_ids, self._requests = initial_ids, set[str](), list[IdRequest]()

    @property
    def has_provisional_ids(self) -> bool:
        return any(request.provisional_id != request.requested_id for request in self._requests)

    def assign_id(self, song_index: int, song: Song, stored_record: Record | None, *, always_request: bool) -> str:
        song_id = song.id
        if not (stored_record and stored_record.id == song_id):
            if self._is_used(song_id):
                song_id = (
                    stored_record.id
                    if stored_record
                    else make_unique_id(song_id, get_qualified_id(song), self._is_used)
                )
            self._new_ids.add(song_id)
        if song_id != song.id or always_request:
            self._requests.append(IdRequest(song_index, song_id, song.id, get_qualified_id(song)))
        return song_id

    def resolve_final_ids(self, stored_ids: set[str], deleted_rows: Iterable[Record]) -> dict[str, str]:
        """Map provisional ids to final ids, for rows whose requested id was released or whose row number changed."""
        requests = [
            request
            for request in self._requests
            if request.provisional_id in stored_ids or request.provisional_id not in self._initial_ids
        ]
        deleted_ids = (record.id for record in deleted_rows if is_numbered_row(record.row) and record.id in stored_ids)
        requests += [IdRequest(2**62, song_id, song_id, song_id) for song_id in deleted_ids]
        final_ids = resolve_id_requests(requests, stored_ids - {request.provisional_id for request in requests})
        return {
            provisional_id: final_id for provisional_id, final_id in final_ids.items() if provisional_id in stored_ids
        }

    def _is_used(self, song_id: str) -> bool:
        return song_id in self._new_ids or song_id in self._initial_ids
