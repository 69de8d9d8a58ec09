"""The interface of a file that contains other files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import IO, NamedTuple


class Member(NamedTuple):
    size: int
    version: int  # changes when the content does, like a file's mtime
    position: int  # reading members by ascending `position` is fastest


def normalize_member_name(name: str) -> str:
    """Remove the empty, "." and ".." components of `name`, so that it stays under the archive root."""
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


class Container(ABC):
    """An archive or a table with embedded files. Implementations are thread-safe."""

    members: Mapping[str, Member]
    problem: str | None = None  # the error message if some members could not be listed
    link_count = 0  # symbolic links and devices, which are not listed

    @abstractmethod
    def open_member(self, name: str) -> IO[bytes]:
        """Return a seekable stream."""

    @cached_property
    def directories(self) -> dict[str, dict[str, bool]]:
        """A map from directory path to {entry name: is_directory}. The root's path is ""."""
        directories: dict[str, dict[str, bool]] = {"": {}}
        for path in self.members:
            is_directory = False
            while path:
                path, _, name = path.rpartition("/")
                directories.setdefault(path, {})[name], is_directory = is_directory, True
        return directories
