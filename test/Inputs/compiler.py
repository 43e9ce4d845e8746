"""Runs bq-compile for a test, which may then run somewhere else.

With BQ_SAVE=FOLDER a test only compiles, into that folder. With BQ_REPLAY=FOLDER it
takes its libraries from there, in the same order, and needs no compiler.
"""

import itertools
import os
import shutil
import subprocess
from pathlib import Path

numbers = itertools.count()


class OnlyCompiling(Exception):
    """Ends the block that would have used a library."""


def is_gpu(target):
    return target.startswith(("cuda", "rocm", "vulkan"))


def stop_if_only_compiling():
    if "BQ_SAVE" in os.environ:
        raise OnlyCompiling


def copy_outputs(library, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for path in library, library.with_suffix(".weights"):
        if path.exists():
            shutil.copy(path, folder)


def compile_library(source, library, *flags):
    number = str(next(numbers))
    if folder := os.environ.get("BQ_REPLAY"):
        copy_outputs(Path(folder, number, library.name), library.parent)
        return
    subprocess.run(["bq-compile", source, *flags, "-o", library], check=True)
    if folder := os.environ.get("BQ_SAVE"):
        copy_outputs(library, Path(folder, number))
    if script := os.environ.get("BQ_AFTER_COMPILING"):
        subprocess.run([script, library, source, *flags], check=True)
