"""Writes GGUF field by field, so that a test can get any one field wrong."""

import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

U8, I8, U16, I16, U32, I32, F32, BOOL, STRING, ARRAY, U64, I64, F64 = range(13)
CODES = dict(zip(range(13), "BbHhIif?__Qqd", strict=True))


def string(text):
    data = text.encode() if isinstance(text, str) else text
    return struct.pack("<Q", len(data)) + data


def array(kind, count, elements=b""):
    return struct.pack("<IQ", kind, count) + elements


def entry(key, kind, value):
    if not isinstance(value, bytes):
        value = struct.pack("<" + CODES[kind], value)
    return string(key) + struct.pack("<I", kind) + value


def tensor(name, dims, kind=0, offset=0):
    """A tensor's record. `dims` run from the innermost."""
    fields = struct.pack(f"<I{len(dims)}QIQ", len(dims), *dims, kind, offset)
    return string(name) + fields


def header(tensors, entries=(), version=3):
    counts = struct.pack("<IQQ", version, len(tensors), len(entries))
    return b"GGUF" + counts + b"".join(entries) + b"".join(tensors)


def gguf(tensors, entries=(), *, data=256, version=3, alignment=32):
    """A whole file with `data` bytes of tensor data."""
    start = header(tensors, entries, version)
    return start + bytes(-len(start) % alignment + data)


def split(index, count, tensors):
    return [
        entry("split.no", U16, index),
        entry("split.count", U16, count),
        entry("split.tensors.count", I32, tensors),
    ]


class ImportTest(unittest.TestCase):
    """Runs the tools in an empty folder."""

    maxDiff = None

    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.folder = Path(folder).resolve()

    def write(self, contents, name="m.gguf"):
        data = contents.encode() if isinstance(contents, str) else contents
        (self.folder / name).write_bytes(data)
        return name

    def run_tool(self, *command):
        return subprocess.run(
            command,
            cwd=self.folder,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )

    def imported(self, name, *flags):
        result = self.run_tool("bq-import", name, "--kernels", *flags)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def refusal(self, *command):
        """Returns the one line of a tool that fails and writes nothing."""
        before = set(self.folder.iterdir())
        result = self.run_tool(*command)
        self.assertEqual((result.returncode, result.stdout), (1, ""), result.stderr)
        self.assertEqual(set(self.folder.iterdir()), before)
        self.assertEqual(result.stderr.count("\n"), 1, result.stderr)
        return result.stderr.rstrip("\n")

    def import_refusal(self, name, *flags):
        return self.refusal("bq-import", name, "--kernels", *flags, "-o", "k.mlir")

    def assert_refused(self, contents, cause, *flags):
        message = self.import_refusal(self.write(contents), *flags)
        self.assertEqual(message, f"error: m.gguf: {cause}")
