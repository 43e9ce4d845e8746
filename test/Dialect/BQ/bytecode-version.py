"""Bytecode from a newer version of the dialect is refused by name."""

# RUN: %python %s

import subprocess


def bq_opt(data, *flags):
    return subprocess.run(
        ["bq-opt", *flags], input=data, capture_output=True, check=False
    )


bytecode = bq_opt(b'bq.declare "f" = #bq.format<q4_0>', "--emit-bytecode").stdout
assert b"#bq.format<q4_0>" in bq_opt(bytecode).stdout

# The version is section 7, of length 1. Bytecode writes a small n as 2n + 1.
VERSION_1, VERSION_2 = bytes([7, 3, 3]), bytes([7, 3, 5])
assert bytecode.count(VERSION_1) == 1
result = bq_opt(bytecode.replace(VERSION_1, VERSION_2))
assert result.returncode == 1
assert b"version 2 of the bq dialect, but this build reads up to 1" in result.stderr
