"""Usage: produce.py PRODUCER REPOSITORY FOLDER

Has producers/PRODUCER.py quantize the first layer of a Hugging Face model, and
saves the checkpoints in FOLDER with the values that the producer gives them.
"""

import importlib
import pickle
import shutil
import sys
from pathlib import Path

from producers.model import Model

name, repository, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3]).resolve()
shutil.rmtree(folder, ignore_errors=True)
model = Model(repository, folder)
producer = importlib.import_module(f"producers.{name}")
(folder / "expected.pickle").write_bytes(pickle.dumps(list(producer.make(model))))
