"""Usage: check_published.py CONVENTION TARGET

Checks the checkpoints that published/CONVENTION.py writes from a layout. Tuned
kernels are slow to compile, so most tests name the reference target.
"""

import importlib
import sys
import tempfile
from pathlib import Path

from compare import check

with tempfile.TemporaryDirectory() as folder:
    for checkpoint in importlib.import_module(f"published.{sys.argv[1]}").make():
        check(checkpoint.write(Path(folder)), target=sys.argv[2])
