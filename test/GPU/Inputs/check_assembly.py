#!/usr/bin/env python3
"""Usage: check_assembly.py LIBRARY SOURCE FLAG...

Checks a library's kernels with the tool for their target: spirv-val, or ptxas, which
must not spill.
"""

import re
import subprocess
import sys
from pathlib import Path

library, *arguments = sys.argv[1:]
listing = Path(f"{library}.listing")
subprocess.run(["bq-compile", *arguments, "--emit=asm", "-o", listing], check=True)
if "--target=vulkan" in arguments:
    sys.exit(subprocess.call(["spirv-val", "--target-env", "vulkan1.2", listing]))
chip = re.search(r"\.target (\w+)", listing.read_text())[1]
command = ["ptxas", "--warn-on-spills", "--warning-as-error", "-arch", chip, listing]
sys.exit(subprocess.call([*command, "-o", f"{library}.cubin"]))
