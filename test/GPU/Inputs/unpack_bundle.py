"""Usage: python3 gpu-check.pyz [REGEX]. Runs what tools/gpu-check compiled."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

with tempfile.TemporaryDirectory() as name, zipfile.ZipFile(sys.argv[0]) as bundle:
    folder = Path(name)
    bundle.extractall(folder)
    (folder / "serve").chmod(0o755)
    os.environ["BQ_SERVER"] = f"{folder}/serve"
    os.environ["BQ_REPLAY"] = f"{folder}/libraries"
    os.environ["PYTHONPATH"] = f"{folder}/packages:{folder}/test/Inputs"
    suite, target = folder / "test/GPU/Inputs/suite.py", (folder / "target").read_text()
    command = [sys.executable, suite, "--bench", target.strip(), *sys.argv[1:]]
    sys.exit(subprocess.call(command))
