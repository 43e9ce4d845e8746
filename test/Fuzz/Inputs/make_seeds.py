"""Usage: make_seeds.py FOLDER. Writes a folder of first inputs for each fuzzer."""

import importlib
import io
import re
import struct
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
from tiny import CONFIGS, Model

ROOT = Path(__file__).parents[3]
MAX_DATA = 30_000


def save(fuzzer, name, data):
    path = Path(sys.argv[1], fuzzer, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    # An even size asks for zeros after the input.
    path.write_bytes(data + b" " * (len(data) % 2))


def save_folder(folder):
    contents = (folder / "model.safetensors").read_bytes()
    end = 8 + int.from_bytes(contents[:8], "little")
    data = contents[end:] if len(contents) < MAX_DATA else b""
    parts = (folder / "config.json").read_bytes(), contents[8:end], data
    save("safetensors", folder.name, b"\0".join(parts))


def save_checkpoints(scratch):
    for name in CONFIGS:
        model = Model.make(
            name, **{"n_layer" if "gpt2" in name else "num_hidden_layers": 1}
        )
        save_folder(model.save(scratch / name))
    for name in "gpt2", "llama3", "qwen2", "qwen3", "qwen3-moe":
        path = Model.make(name).save_gguf(scratch / f"{name}.gguf")
        save("gguf", name, path.read_bytes()[: gguf.GGUFReader(path).data_offset])
    for path in (ROOT / "test/Conventions/Inputs/published").glob("*.py"):
        (scratch / path.stem).mkdir()
        module = importlib.import_module(f"published.{path.stem}")
        for checkpoint in getattr(module, "make", list)():
            checkpoint.write(scratch / path.stem)
            save_folder(scratch / path.stem / checkpoint.name)


with tempfile.TemporaryDirectory() as folder:
    save_checkpoints(Path(folder))

for path in (ROOT / "lib/Formats").glob("*.mlir"):
    for text in re.split("(?m)^(?=bq.declare)", path.read_text())[1:]:
        save("format", text.split('"')[1], text.encode())

for number, values in enumerate(
    [np.int8(1), np.ones((2, 3), "f4"), np.ones((2, 3, 2)).T]
):
    np.save(stream := io.BytesIO(), values)
    save("npy", str(number), stream.getvalue())

save("weights", "0", (b"BQWEIGHT" + struct.pack("<4Q", 1, 64, 1, 2)).ljust(4160, b"\0"))
