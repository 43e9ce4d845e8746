"""Declarations past the limits are refused, and large ones within them are not."""

# RUN: %python %s

import subprocess


def parse(definitions):
    text = f'bq.declare "f" = #bq.format<elements = 32, bytes = 32, {definitions}>'
    return subprocess.run(
        ["bq-opt", "--verify-roundtrip"],
        input=text,
        capture_output=True,
        text=True,
        check=False,
    )


def refuse(definitions, message):
    result = parse(definitions)
    assert result.returncode == 1 and message in result.stderr, result.stderr[:500]


TOO_DEEP = "an expression may nest at most 100 deep"
refuse("value = " + "(" * 100000 + "i" + ")" * 100000, TOO_DEEP)
refuse("value = " + "-" * 100000 + "i", TOO_DEEP)
refuse("value = i" + " + i" * 100000, TOO_DEEP)
refuse(
    "".join(f"a{n} = i + {n}, " for n in range(600)) + "value = 1",
    "a format may have at most 1024 distinct subexpressions",
)

# Written out as a tree, this would have 2^90 nodes.
doubling = "".join(f"a{n + 1} = a{n} + a{n}, " for n in range(90))
result = parse(f"a0 = f16 at 0, {doubling} value = a90")
assert result.returncode == 0 and len(result.stdout) < 4000, result.stderr

planes = "".join(f"a{n + 1} = a{n} or a{n} shl 0, " for n in range(40))
refuse(
    f"a0 = u1 at 0, {planes} value = 1, store a40 = 0",
    "an encoder may store at most 1024 fields",
)
