# RUN: rm -rf %t && mkdir %t && %python %s %t
"""The same weights come out of every way to lay out a GGUF file."""

import sys
from pathlib import Path

import numpy as np
from contract import assert_same_bits
from gguf import GGMLQuantizationType as Type
from gguf import GGUFValueType
from handmade_gguf import U32, entry, gguf, tensor
from kernels import Kernels
from weights import moderate, write_gguf

folder = Path(sys.argv[1])
rng = np.random.default_rng(0)
weights = [moderate(f"blk.{i}.weight", Type.Q4_0, (3, 96), rng) for i in range(3)]


def check(path):
    with Kernels(path) as kernels:
        for weight in weights:
            assert_same_bits(kernels.dequantize(weight), weight.values, path.name)


def add_metadata(writer):
    for kind in GGUFValueType:
        if kind != GGUFValueType.ARRAY:
            value = "text" if kind == GGUFValueType.STRING else 1
            writer.add_key_value(kind.name, value, kind)
            writer.add_key_value(
                kind.name + "s", [value] * 3, GGUFValueType.ARRAY, kind
            )
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_custom_alignment(4096)


def write_backwards(path, version, alignment):
    """The gguf package writes only version 3, in order, at powers of two."""
    records, data = [], b""
    for weight in weights:
        records.insert(0, tensor(weight.name, [96, 3], weight.kind, len(data)))
        data += weight.data.tobytes() + bytes(-weight.data.size % alignment)
    entries = [entry("general.alignment", U32, alignment)]
    start = gguf(records, entries, data=0, version=version, alignment=alignment)
    path.write_bytes(start + data)
    return path


check(write_gguf(folder / "metadata.gguf", weights, add_metadata))
check(write_backwards(folder / "version-2.gguf", version=2, alignment=24))
check(write_backwards(folder / "unaligned.gguf", version=3, alignment=1))
write_gguf(folder / "split.gguf", weights, split_max_tensors=1)
check(folder / "split-00001-of-00003.gguf")
write_gguf(folder / "bare.gguf", weights, split_max_tensors=2, small_first_shard=True)
check(folder / "bare-00001-of-00003.gguf")
