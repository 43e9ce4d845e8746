"""Writes a one-matmul model to a new folder: small_model.py FOLDER [SEED].

`model.mlir` reads `source.bin`. `x.bin` and `y.bin` hold three rows of input,
and the float64 product with the weights as the gguf package decodes them.
"""

import shutil
import sys
from pathlib import Path

import gguf
import numpy as np

ROWS, COLUMNS = 2048, 256
Q8_0 = gguf.GGMLQuantizationType.Q8_0

folder = Path(sys.argv[1])
random = np.random.default_rng(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
shutil.rmtree(folder, ignore_errors=True)
folder.mkdir(parents=True)

blocks = gguf.quantize(random.standard_normal((ROWS, COLUMNS), np.float32), Q8_0)
# Integers, with 127 in each block, are unchanged by rounding to int8.
x = random.integers(-127, 128, (3, COLUMNS)).astype(np.float32)
x[:, ::32] = 127
y = x.astype(np.float64) @ gguf.dequantize(blocks, Q8_0).T

blocks.tofile(folder / "source.bin")
x.tofile(folder / "x.bin")
y.astype(np.float32).tofile(folder / "y.bin")
weights = f"!bq.tensor<{ROWS}x{COLUMNS}, q8_0>"
inputs, results = f"tensor<?x{COLUMNS}xf32>", f"tensor<?x{ROWS}xf32>"
(folder / "model.mlir").write_text(f"""\
func.func @project(%x: {inputs}) -> {results} {{
  %w = bq.weight "w" in "{folder}/source.bin" at 0 : {weights}
  %r = bq.round_activations %x to int8 : {inputs}
  %y = bq.matmul %r, %w : {inputs}, {weights}
  return %y : {results}
}}
""")
