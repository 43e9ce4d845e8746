"""A kill or a full disk leaves the outputs of an earlier compile usable."""

# REQUIRES: mounts
# RUN: %python %inputs/small_model.py %t && cd %t && mkdir disk
# RUN: %python %inputs/small_model.py %t/other 1
# RUN: bq-compile model.mlir -o model.so
# RUN: %cc -I. %inputs/call_model.c -L. -l:model.so -o call
# RUN: unshare -rm %python %s

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

DISK = Path("disk")
OUTPUTS = ["model.h", "model.so", "model.weights"]
COMPILE = ["bq-compile", "other/model.mlir", "-o", DISK / "model.so"]


def reset_disk(spare):
    size = sum(Path(name).stat().st_size + 4096 for name in OUTPUTS) + spare
    subprocess.run(["mount", "-t", "tmpfs", f"-osize={size}", "x", DISK], check=True)
    for name in OUTPUTS:
        shutil.copy(name, DISK)


def check_outputs(tidy):
    for name in OUTPUTS:
        assert (DISK / name).read_bytes() == Path(name).read_bytes(), name
    subprocess.run(["./call"], env={"LD_LIBRARY_PATH": str(DISK)}, check=True)
    assert not tidy or sorted(path.name for path in DISK.iterdir()) == OUTPUTS


# There is no room for the weights, and then none for the library after them.
for spare, name in (
    (0, "weights"),
    (Path("model.weights").stat().st_size + 8192, "(h|so)"),
):
    reset_disk(spare)
    result = subprocess.run(COMPILE, capture_output=True, text=True, check=False)
    message = f"error: cannot write 'disk/model.{name}': No space left on device\n"
    assert result.returncode == 1 and re.fullmatch(message, result.stderr), result
    check_outputs(tidy=True)

# The compiler links twice: to pack the weights, and once they are packed.
Path("bin").mkdir()
for number in signal.SIGTERM, signal.SIGKILL:
    for link in 1, 2:
        Path("links").write_text("")
        Path("bin/cc").write_text(f"""#!/bin/sh
echo >> links
[ $(wc -l < links) = {link} ] && exec kill -{int(number)} $PPID
exec {shutil.which("cc")} "$@"
""")
        Path("bin/cc").chmod(0o755)
        reset_disk(10 << 20)
        changes = {"PATH": "bin:" + os.environ["PATH"], "TMPDIR": Path.cwd()}
        result = subprocess.run(COMPILE, env=os.environ | changes, check=False)
        assert result.returncode == -number, result
        check_outputs(tidy=number != signal.SIGKILL)
