# RUN: %python %s
"""Every count, size and offset in a header is checked."""

import struct
import unittest

from gguf import GGMLQuantizationType as Type
from handmade_gguf import (
    ARRAY,
    F32,
    I32,
    STRING,
    U8,
    U32,
    U64,
    ImportTest,
    array,
    entry,
    gguf,
    header,
    string,
    tensor,
)

ONE = [tensor("w", [8])]
HUGE = 2**64 - 1


def too_many(count, what, left):
    return (
        f"the file is cut short or corrupt: {count} {what} "
        f"cannot fit in the remaining {left} bytes"
    )


class Header(ImportTest):
    def test_version(self):
        for version in [0, 1, 4]:
            self.assert_refused(
                gguf(ONE, version=version),
                f"GGUF version {version} is not supported, only 2 and 3",
            )

    def test_end_inside_a_field(self):
        self.assert_refused(
            gguf(ONE)[:10],
            "the file is cut short: it ends inside its header, after 10 bytes",
        )

    def test_counts(self):
        start = b"GGUF" + struct.pack("<I", 3)
        self.assert_refused(
            start + struct.pack("<QQ", HUGE, 0), too_many(HUGE, "tensors", 8)
        )
        self.assert_refused(
            start + struct.pack("<QQ", 0, 2**63),
            too_many(2**63, "metadata entries", 0),
        )

    def test_no_tensors(self):
        self.assert_refused(header([]), "the file holds no tensors")


class Metadata(ImportTest):
    def test_key_length(self):
        self.assert_refused(
            header([], [struct.pack("<Q", HUGE) + bytes(5)]),
            too_many(HUGE, "bytes of a name", 5),
        )
        self.assert_refused(
            gguf(ONE, [entry("k" * 65536, U8, 0)]),
            "a name has 65536 bytes, and the limit is 65535",
        )

    def test_string_length(self):
        self.assert_refused(
            header([], [entry("k", STRING, struct.pack("<Q", HUGE))]),
            "key 'k': " + too_many(HUGE, "bytes of a string", 0),
        )

    def test_array_whose_size_wraps_to_zero(self):
        self.assert_refused(
            header([], [entry("k", ARRAY, array(U64, 2**61))]),
            "key 'k': " + too_many(2**61, "array elements", 0),
        )

    def test_value_type(self):
        for bad in [entry("k", 13, b"\0"), entry("k", ARRAY, array(13, 0))]:
            self.assert_refused(gguf(ONE, [bad]), "key 'k': unknown value type 13")

    def test_nesting(self):
        def nested(depth):
            value = array(ARRAY, 1) * (depth - 1) + array(U8, 0)
            return gguf(ONE, [entry("k", ARRAY, value)])

        self.imported(self.write(nested(16)))
        for depth in [17, 100_000]:
            self.assert_refused(nested(depth), "key 'k': arrays nest more than 16 deep")

    def test_repeated_key(self):
        self.assert_refused(
            gguf(ONE, [entry("k", U8, 1)] * 2), "key 'k': appears twice"
        )

    def test_alignment(self):
        key = "general.alignment"
        for kind, value in [(U32, 0), (U64, 2**32)]:
            self.assert_refused(
                gguf(ONE, [entry(key, kind, value)]),
                f"key '{key}': the value must be from 1 to 2^32 - 1, but is {value}",
            )
        for kind, value in [(I32, -32), (F32, 32.0), (STRING, string("32"))]:
            self.assert_refused(
                gguf(ONE, [entry(key, kind, value)]),
                f"key '{key}': the value must be an integer that is not negative",
            )


class Tensors(ImportTest):
    def test_repeated_name(self):
        self.assert_refused(
            gguf([*ONE, tensor("w", [8], offset=32)]), "tensor 'w': appears twice"
        )

    def test_rank(self):
        contents = header([string("w") + struct.pack("<IQQ", 3, 1, 1)])
        self.assert_refused(
            contents,
            "tensor 'w': the file is cut short: it ends inside its header, "
            f"after {len(contents)} bytes",
        )

    def test_element_count(self):
        for dims in [[2**63], [1, HUGE], [2**32, 2**32], [1, 2**32, 2**32]]:
            self.assert_refused(
                gguf([tensor("w", dims)]),
                "tensor 'w': the number of elements overflows 63 bits",
            )

    def test_byte_count_that_wraps_to_zero(self):
        message = self.import_refusal(self.write(gguf([tensor("w", [2**31, 2**31])])))
        self.assertIn("tensor 'w': the file is cut short: the tensor needs", message)

    def test_misaligned_offset(self):
        self.assert_refused(
            gguf([tensor("w", [8], offset=8)]),
            "tensor 'w': offset 8 is not a multiple of the alignment, 32",
        )

    def test_offset_beyond_the_end(self):
        for offset in [288, 2**64 - 32]:
            self.assert_refused(
                gguf([tensor("w", [8], offset=offset)]),
                "tensor 'w': the file is cut short or corrupt: it has 320 bytes, "
                "and the tensor starts beyond them",
            )

    def test_data_cut_short(self):
        self.assert_refused(
            gguf([tensor("w", [64, 2], Type.Q4_0)], data=71),
            "tensor 'w': the file is cut short: the tensor needs 72 bytes, and has 71",
        )

    def test_overlap(self):
        for offset in [0, 32]:
            self.assert_refused(
                gguf([tensor("a", [9]), tensor("b", [8], offset=offset)]),
                "tensor 'a': it overlaps the next: the tensor needs 36 bytes, "
                f"and has {offset}",
            )

    def test_row_of_partial_blocks(self):
        self.assert_refused(
            gguf([tensor("ffn.weight", [4544, 4], Type.Q4_K)], data=20_000),
            "tensor 'ffn.weight': a row of 4544 elements is not a whole number "
            "of blocks of 256",
        )

    def test_unknown_type(self):
        contents = gguf([*ONE, tensor("new", [8], kind=999, offset=32)])
        self.assert_refused(
            contents,
            "tensor 'new': unknown tensor type 999; declare it with --formats, "
            "or leave it out with --tensors",
        )
        self.assertIn("@matmul_w(", self.imported("m.gguf", "--tensors=^w$"))

    def test_no_elements(self):
        name = self.write(gguf([*ONE, tensor("none", [8, 0])]))
        self.assertRegex(
            self.import_refusal(name),
            "^error: m.gguf: tensor 'none': .*has 0 rows of 8$",
        )
        self.assertIn("@matmul_w(", self.imported(name, "--tensors=w"))

    def test_a_name_cannot_break_the_message(self):
        self.assert_refused(
            gguf([tensor(b"a\n\x1b\0" + b"x" * 300, [8], offset=1)]),
            f"tensor 'a\\0A\\1B\\00{'x' * 196}...': "
            "offset 1 is not a multiple of the alignment, 32",
        )


unittest.main()
