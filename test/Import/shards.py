# RUN: %python %s
"""Finding the files of a split checkpoint. Execution/containers.py runs them."""

import unittest

from handmade_gguf import ImportTest, gguf, split, tensor

NAMES = [f"m-0000{i}-of-00003.gguf" for i in (1, 2, 3)]


class Shards(ImportTest):
    def setUp(self):
        super().setUp()
        for index, name in enumerate("abc"):
            self.write(gguf([tensor(name, [8])], split(index, 3, 3)), NAMES[index])

    def assert_message(self, name, message):
        self.assertEqual(self.import_refusal(name), "error: " + message)

    def test_each_weight_names_its_own_shard(self):
        module = self.imported(NAMES[0])
        for weight, name in zip("abc", NAMES, strict=True):
            self.assertIn(f'bq.weight "{weight}" in "{self.folder / name}"', module)

    def test_missing(self):
        (self.folder / NAMES[1]).unlink()
        self.assert_message(
            NAMES[0], f"{NAMES[0]}: shard 2 of 3 is missing: {NAMES[1]}"
        )

    def test_not_the_first(self):
        self.assert_message(
            NAMES[2], f"{NAMES[2]}: this is shard 3 of 3; name the first, {NAMES[0]}"
        )

    def test_renamed(self):
        for number in [1, 2]:
            (self.folder / NAMES[number - 1]).rename(self.folder / "m.gguf")
            self.assert_message(
                "m.gguf",
                f"m.gguf: this is shard {number} of 3, but the others cannot be "
                f"found unless its name ends in '-0000{number}-of-00003.gguf'",
            )

    def test_wrong_shard(self):
        self.write(gguf([tensor("b", [8])], split(2, 4, 3)), NAMES[1])
        self.assert_message(
            NAMES[0],
            f"{NAMES[1]}: this should be shard 2 of 3, but its header says 3 of 4",
        )

    def test_damaged_shard(self):
        self.write(b"", NAMES[2])
        self.assert_message(NAMES[0], f"{NAMES[2]}: the file is empty")

    def test_tensor_in_two_shards(self):
        self.write(gguf([tensor("a", [8])], split(2, 3, 3)), NAMES[2])
        self.assert_message(NAMES[0], f"{NAMES[2]}: tensor 'a': appears twice")

    def test_tensor_count(self):
        self.write(gguf([], split(2, 3, 3)), NAMES[2])
        self.assert_message(
            NAMES[0],
            f"{NAMES[0]}: the shards hold 2 tensors, but split.tensors.count is 3",
        )

    def test_merged_file_keeps_a_count_of_zero(self):
        name = self.write(gguf([tensor("w", [8])], split(0, 0, 1)))
        self.assertIn("@matmul_w(", self.imported(name))


unittest.main()
