"""Usage: make_data.py FOLDER. Adds a tiny model and its logits to small_model.py's."""

import sys
from pathlib import Path

import numpy as np
from oracle import Oracle
from tiny import Model

folder = Path(sys.argv[1])
model = Model.make("llama", num_hidden_layers=1)
model.save(folder / "checkpoint")
tokens = np.int32([1, 5, 77, 100])
tokens.tofile(folder / "tokens.bin")
np.float32(Oracle(model)(tokens)).tofile(folder / "logits.bin")
