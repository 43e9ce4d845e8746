# RUN: %python %s %source_root/lib/Formats
"""No built-in GGUF format is left out of the tests, or has another's type."""

import re
import sys
from pathlib import Path

from weights import FORMATS

text = "".join(path.read_text() for path in Path(sys.argv[1]).glob("*.mlir"))
declared = set(re.findall(r'^bq\.declare "(\w+)" gguf (\d+)', text, re.MULTILINE))
tested = {(kind.name.lower(), str(kind.value)) for kind in FORMATS}
assert declared == tested, f"FORMATS in weights.py differs in {declared ^ tested}"
