"""Loads compiled kernels from the package or from a cache. Unlike numba's cache, supports read-only directories.

`tools/compile_kernels.py` fills the package's directory when the package is built.
"""

import logging
import os
import pickle
import platform
import sys
import tempfile
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.core import caching, compiler, serialize

from . import compiling

_PACKAGE_DIRECTORY = Path(__file__).parent
# A kernel includes code from other files, so any change invalidates them all.
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in sorted(_PACKAGE_DIRECTORY.glob("*.py"))))
_VERSION = f"{sys.implementation.cache_tag}-numba{numba.__version__}-{_SOURCE_CHECKSUM:08x}"
PREBUILT_DIRECTORY = _PACKAGE_DIRECTORY / "compiled" / _VERSION
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
# The CPU features of x86-64-v3, the target of the prebuilt kernels. On other architectures the target is generic.
_BASELINE_FEATURES = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe") if _IS_X86 else ()
build_directory: Path | None = None  # set while the package is built


@cache
def _get_prebuilt_incompatibility() -> str | None:
    host_features = llvmlite.binding.get_host_cpu_features() if _BASELINE_FEATURES else {}
    if missing_features := [name for name in _BASELINE_FEATURES if not host_features.get(name)]:
        return f"this processor lacks {', '.join(missing_features)}"
    if not PREBUILT_DIRECTORY.is_dir():
        return "the package was built with another version of numba or of the kernels"
    return None


def _get_cache_directories(target_context: Any) -> list[Path]:
    if build_directory:
        return [build_directory]
    directory_name = f"mmengine-{_VERSION}-{zlib.crc32(repr(target_context.codegen().magic_tuple()).encode()):08x}"
    user_directory = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")
    roots = numba.config.CACHE_DIR, _PACKAGE_DIRECTORY / "__pycache__", user_directory
    return [Path(root, directory_name) for root in roots if root]


class KernelCache(caching.NullCache):
    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self._cache_directories: list[Path] = []

    def _get_file_name(self, signature: Any) -> str:
        return f"{self._name}.{zlib.crc32(str(signature).encode()):08x}.nbc"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        self._cache_directories = _get_cache_directories(target_context)
        incompatibility = _get_prebuilt_incompatibility()
        for directory in [*[PREBUILT_DIRECTORY] * (incompatibility is None), *self._cache_directories]:
            with suppress(Exception):  # unpickling a corrupt file can raise any exception
                payload = pickle.loads((directory / self._get_file_name(signature)).read_bytes())
                return compiler.CompileResult._rebuild(target_context, *payload)
        if not compiling.has_started:
            reason = incompatibility or "the package's compiled kernels cannot be read"
            logging.getLogger("mmengine_music").warning("Compiling the audio kernels, because %s.", reason)
        compiling.has_started = True
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        content = serialize.dumps(result._reduce())
        for directory in self._cache_directories:
            with suppress(OSError):
                directory.mkdir(parents=True, exist_ok=True)
                with tempfile.TemporaryDirectory(dir=directory) as staging_directory:
                    (staged_path := Path(staging_directory, "kernel")).write_bytes(content)
                    staged_path.replace(directory / self._get_file_name(signature))
                return
