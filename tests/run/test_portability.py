"""Portability checks that can run on Linux."""

import os
import subprocess

from factories import FORMATS, ROOT, read_rows, run_command, write_song, write_text

import mmengine_music as mm

DISABLE_UNIX_CALLS = """
import os, signal, sys
del os.pread, os.pwrite, os.chown, signal.SIGBUS
import mmengine_music.engine.base.raw_files as raw_files
raw_files.sys = type("sys", (), {"platform": "win32"})
print("patched", file=sys.stderr)
"""


def test_the_rows_are_the_same_without_unix_only_system_calls(tmp_path, store):
    for audio_format in FORMATS:
        write_song(tmp_path / f"in/a.{audio_format}", 40 if audio_format in ("flac", "48k.ogg") else 2)
    environment = os.environ | {
        "PYTHONPATH": str(write_text(tmp_path / "site/sitecustomize.py", DISABLE_UNIX_CALLS).parent)
    }
    result = run_command("extract", tmp_path / "in", "-o", store, "--segments", 2, env=environment)
    assert result.returncode == 0, result.stderr
    assert result.stderr.startswith("patched")  # Python ignores an error in sitecustomize
    mm.extract(tmp_path / "in", tmp_path / "expected", segments=2)
    assert read_rows(store) == read_rows(tmp_path / "expected")


def test_the_portable_c_agrees_with_the_compiler_builtins(tmp_path):
    c_source = """
        #include <stdint.h>
        #undef __GNUC__
        #include "portable.h"
        int main(void) {
            for (int bit = 0; bit < 64; bit++)
                if (prefetch(&bit), count_trailing_zeros(~0ULL << bit) != __builtin_ctzll(~0ULL << bit)) return 1;
        }
    """
    subprocess.run(
        ["cc", "-I", ROOT / "kernels", "-o", tmp_path / "a", write_text(tmp_path / "a.c", c_source)], check=True
    )
    assert subprocess.run(tmp_path / "a").returncode == 0
