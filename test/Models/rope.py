# RUN: rm -rf %t && mkdir %t && %python %s %t
"""Llama 3.1's slowest pair has turned by 0.002514 at position 8192."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from compiled import run_logits
from tiny import LLAMA3, VOCABULARY, Model

folder = Path(sys.argv[1])
model = Model.make(
    "llama3",
    head_dim=128,
    rope_theta=500000.0,
    max_position_embeddings=131072,
    rope_scaling=LLAMA3 | {"factor": 8.0, "original_max_position_embeddings": 8192},
)
for checkpoint in model.save(folder / "model"), model.save_gguf(folder / "model.gguf"):
    text = subprocess.check_output(["bq-import", checkpoint, "--model"], text=True)
    # The model is cut short, to return its table of sines.
    table = re.search(
        r"(%\w+) = linalg.generic[^%]*ins[^{]*{[^}]*math.sin[^}]*}.*", text
    )
    end = text.index("    return", table.end())
    text = f"{text[: table.end()]}\n return {table[1]} :{text[end:].split(':', 1)[1]}"
    (folder / "sines.mlir").write_text(text.replace(f"?x{VOCABULARY}xf32", "?x64xf32"))
    sines = run_logits(folder / "sines.mlir", np.zeros(8193), "--target=reference")
    np.testing.assert_allclose(np.arcsin(sines[8192, -1]), 0.002514, atol=5e-7)
