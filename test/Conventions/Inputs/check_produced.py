"""Usage: check_produced.py FOLDER. Checks what produce.py left in the folder."""

import pickle
import sys
from pathlib import Path

from compare import check

for expected in pickle.loads((Path(sys.argv[1]) / "expected.pickle").read_bytes()):
    for activations in "auto", "f32":
        check(expected, activations)
    print(f"{expected.path.name}: {len(expected.weights)} weights meet the contract")
