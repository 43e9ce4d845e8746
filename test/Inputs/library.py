"""Compiles IR, and calls its functions on arrays, numbers and caches."""

import contextlib
import functools
import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
from compiler import OnlyCompiling, compile_library, stop_if_only_compiling

INVALID_ARGUMENT, OUT_OF_MEMORY, CACHE_FULL = 1, 2, 5
FOLDER = Path(__file__).parent


class Failure(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


@contextlib.contextmanager
def fails(text, status=INVALID_ARGUMENT):
    try:
        yield
    except Failure as failure:
        assert text in str(failure) and failure.status == status, failure
    else:
        raise AssertionError(f"nothing failed with '{text}'")


def get_dtype(kind, size):
    """`kind` is a BQRTElementKind. A cache is its address."""
    return ml_dtypes.bfloat16 if kind == 1 else np.dtype(f"{'f-iubi'[kind]}{size}")


class Library:
    """Has a method for each public function, which serve_library.c runs."""

    def __init__(self, server):
        self.requests, self.replies = server.stdin, server.stdout
        table = json.loads(self.replies.readline())
        for index, (name, inputs, *operands) in enumerate(table):
            signature = index, operands[:inputs], operands[inputs:]
            setattr(self, name, functools.partial(self.call, *signature))

    def read(self, size):
        reply = self.replies.read(size)
        assert len(reply) == size, "the library crashed"
        return reply

    def read_number(self):
        return int.from_bytes(self.read(8), "little")

    def read_array(self, dtype):
        return np.frombuffer(self.read(self.read_number()), dtype)

    def read_result(self, kind, size, *_):
        shape = self.read_array(np.int64)
        return self.read_array(get_dtype(kind, size)).reshape(shape)[()]

    def call(self, index, inputs, results, *arguments):
        arrays, sizes = [], []
        for argument, (kind, size, *shape) in zip(arguments, inputs, strict=True):
            arrays.append(np.asarray(argument, get_dtype(kind, size)))
            for found, wanted in zip(arrays[-1].shape, shape, strict=True):
                assert wanted in (-1, found), f"{arrays[-1].shape} is not {shape}"
                sizes += [found] * (wanted == -1)
        self.requests.write(np.int64(index).tobytes())
        for array in np.int64(sizes), *arrays:
            self.requests.write(np.int64(array.nbytes).tobytes())
            self.requests.write(array.tobytes())
        self.requests.flush()
        if status := self.read_number():
            raise Failure(status, self.read_array(np.uint8).tobytes().decode())
        values = [self.read_result(*result) for result in results]
        return values[0] if len(values) == 1 else values

    def destroy(self, cache):
        self.requests.write(np.int64([-1, cache]).tobytes())


class Unloaded:
    def __getattr__(self, name):
        stop_if_only_compiling()


def build_server(path, cc="cc"):
    source, include = FOLDER / "serve_library.c", FOLDER.parent.parent / "include"
    subprocess.run([*shlex.split(cc), "-I", include, source, "-o", path], check=True)
    return path


class Machine:
    """A target, with the commands that build and run a program for it."""

    def __init__(self, target="host", cc="cc", emulator=""):
        self.target, self.emulator = target, shlex.split(emulator)
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name)
        self.server = os.environ.get("BQ_SERVER") or build_server(
            self.path / "serve", cc
        )

    @contextlib.contextmanager
    def load(self, text):
        source, library = self.path / "k.mlir", self.path / "k.so"
        source.write_text(text)
        flags = [f"--target={self.target}"] + ["--no-thread-pool"] * bool(self.emulator)
        compile_library(source, library, *flags)
        if "BQ_SAVE" in os.environ:
            with contextlib.suppress(OnlyCompiling):
                yield Unloaded()
            return
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(
            [*self.emulator, self.server, library], **pipes
        ) as server:
            yield Library(server)
        assert server.returncode == 0
