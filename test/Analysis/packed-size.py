# RUN: env PYTHONPATH=%inputs %python %s
"""Packing adds at most 15% to the size that GGUF gives a tensor, but for TQ1_0."""

import re
import subprocess

from gguf import GGML_QUANT_SIZES
from weights import FORMATS, Type

ROWS, COLUMNS = 64, 1024

source = "\n".join(
    f"func.func private @{kind.name}(!bq.tensor<{ROWS}x{COLUMNS}, {kind.name}, packed>)"
    for kind in FORMATS
)
lowered = subprocess.check_output(["bq-opt", "--bq-to-vector"], input=source, text=True)
packed = dict(re.findall(r"@(\w+)\(tensor<(\d+)xi8>", lowered))
for kind in FORMATS:
    # Its digits take two bits each, like those of TQ2_0.
    elements, size = GGML_QUANT_SIZES[Type.TQ2_0 if kind == Type.TQ1_0 else kind]
    ratio = int(packed[kind.name]) / (ROWS * COLUMNS // elements * size)
    assert ratio <= (1 if kind == Type.TQ1_0 else 1.15), (kind.name, ratio)
