"""Compile the numba kernels for a baseline processor into kernels/compiled. `setup.py` runs this script."""

import importlib
import os
import platform
import shutil
import sys
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    # numba reads the NUMBA_* environment variables at import time.
    cpu_name = "x86-64-v3" if platform.machine().lower() in ("x86_64", "amd64") else "generic"
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ.update(NUMBA_CPU_NAME=cpu_name, NUMBA_CPU_FEATURES="")
    # Compiled code refers to its module by name, and the package is not installed yet.
    sys.modules["mmengine_music"] = package = ModuleType("mmengine_music")
    package.__path__ = [str(ROOT)]
    cache = importlib.import_module("mmengine_music.kernels.cache")
    cache.build_directory = cache.PREBUILT_DIRECTORY
    for directory in set(cache.PREBUILT_DIRECTORY.parent.glob("*")) - {cache.PREBUILT_DIRECTORY}:
        shutil.rmtree(directory)
    for path in sorted(ROOT.glob("kernels/[!_]*.py")):
        importlib.import_module(f"mmengine_music.kernels.{path.stem}")


if __name__ == "__main__":
    main()
