# RUN: %python %s
"""No change to a valid header makes the importer crash or half succeed."""

import random
import unittest

from gguf import GGMLQuantizationType as Type
from handmade_gguf import (
    ARRAY,
    STRING,
    U32,
    ImportTest,
    array,
    entry,
    gguf,
    header,
    split,
    string,
    tensor,
)

ENTRIES = [
    entry("general.alignment", U32, 32),
    entry("tokens", ARRAY, array(STRING, 2, string("a") + string("bc"))),
    entry("nested", ARRAY, array(ARRAY, 1, array(U32, 1, bytes(4)))),
    *split(0, 1, 3),
]
TENSORS = [
    tensor("a", [32, 2], Type.Q4_0),
    tensor("b", [8], Type.F32, offset=64),
    tensor("c", [256, 1, 1], Type.Q4_K, offset=96),
]
EDGES = [0, 1, 9, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**61, 2**63, 2**64 - 1]


def mutate(rng):
    contents = bytearray(gguf(TENSORS, ENTRIES))
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(4, len(header(TENSORS, ENTRIES)))
        old, new = rng.choice(
            [
                (1, bytes([contents[at] ^ 1 << rng.randrange(8)])),
                (1, rng.randbytes(1)),
                (8, rng.choice(EDGES).to_bytes(8, "little")),
                (rng.randrange(9), rng.randbytes(rng.randrange(9))),
            ]
        )
        contents[at : at + old] = new
    return bytes(contents)


class Mutation(ImportTest):
    def test_imports_or_refuses(self):
        statuses = set()
        for seed in range(150):
            name = self.write(mutate(random.Random(seed)))
            result = self.run_tool("bq-import", name, "--kernels")
            statuses.add(result.returncode)
            with self.subTest(seed=seed):
                if result.returncode == 0:
                    self.assertIn("bq.matmul", result.stdout)
                    self.assertEqual(result.stderr, "")
                else:
                    self.assertEqual((result.returncode, result.stdout), (1, ""))
                    self.assertRegex(result.stderr, r"\Aerror: m\.gguf: .*\n\Z")
        self.assertEqual(statuses, {0, 1})


unittest.main()
