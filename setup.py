"""Compiles the kernels and generates the lexicon. MMENGINE_BOUNDS_CHECKS=1 builds for fuzzing."""

import os
import runpy
import subprocess
import sys
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py


class BuildWithGeneratedData(build_py):
    def run(self) -> None:
        runpy.run_path("tools/build_lexicon.py", run_name="__main__")
        subprocess.run([sys.executable, "tools/compile_kernels.py"], check=True)
        self.__dict__.pop("data_files", None)  # the list may have been made before those files were there
        super().run()


class BuildVectorised(build_ext):
    def build_extension(self, extension: Extension) -> None:
        if self.compiler.compiler_type != "msvc":  # which vectorises by default
            # -O3 would unroll the eight-wide loops before it could vectorise them.
            extension.extra_compile_args = ["-O2", "-ftree-vectorize"]
        super().build_extension(extension)


has_bounds_checks = os.environ.get("MMENGINE_BOUNDS_CHECKS") == "1"
extensions = [
    Extension("mmengine_music.kernels.codes", ["kernels/codes.pyx"]),
    Extension("mmengine_music.kernels.sparse", ["kernels/sparse.pyx"]),
    Extension(
        "mmengine_music.kernels.lyrics",
        ["kernels/lyrics.pyx"],
        include_dirs=["kernels"],
        depends=glob("kernels/text/*"),
    ),
]
directives = {
    "boundscheck": has_bounds_checks,
    "initializedcheck": has_bounds_checks,
    "wraparound": False,
    "cdivision": True,
}
setup(
    cmdclass={"build_py": BuildWithGeneratedData, "build_ext": BuildVectorised},
    ext_modules=cythonize(extensions, compiler_directives=directives, force=True),
)
