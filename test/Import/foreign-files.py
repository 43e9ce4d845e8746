# RUN: %python %s
"""Whatever was saved in place of a checkpoint gets a message that says what."""

import json
import os
import struct
import unittest

from handmade_gguf import STRING, ImportTest, entry, gguf, string, tensor

LFS_POINTER = f"""\
version https://git-lfs.github.com/spec/v1
oid sha256:{"ab" * 32}
size 91726912
"""


class ForeignFiles(ImportTest):
    def test_missing(self):
        self.assertEqual(
            self.import_refusal("no.gguf"),
            "error: no.gguf: No such file or directory",
        )

    def test_pipe(self):
        os.mkfifo(self.folder / "pipe")
        self.assertEqual(self.import_refusal("pipe"), "error: pipe: not a regular file")

    def test_folder(self):
        (self.folder / "model").mkdir()
        self.assertEqual(
            self.import_refusal("model"),
            "error: model: the folder has no .safetensors file",
        )

    def test_empty(self):
        self.assert_refused(b"", "the file is empty")

    def test_lfs_pointer(self):
        self.assert_refused(
            LFS_POINTER,
            "this is a Git LFS pointer, not the checkpoint; run 'git lfs pull'",
        )

    def test_html(self):
        for page in ["<!DOCTYPE html>\n<title>", "\ufeff\n <HTML>", "<!-- --><html>"]:
            self.assert_refused(
                page, "this is an HTML page, not the checkpoint; download the raw file"
            )

    def test_safetensors_under_another_name(self):
        index = {"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}
        name = self.write(string(json.dumps(index)) + bytes(4))
        self.assertIn("!bq.tensor<1x1, f32>", self.imported(name))

    def test_legacy_ggml(self):
        self.assert_refused(
            struct.pack("<II", 0x67676A74, 3),
            "this is a GGML file from before GGUF; convert it to GGUF",
        )

    def test_anything_else(self):
        self.assert_refused(
            "Entry not found", "not a GGUF file: it does not start with 'GGUF'"
        )

    def test_big_endian(self):
        self.assert_refused(
            b"GGUF" + struct.pack(">IQQ", 3, 0, 0),
            "the file is big-endian GGUF, which is not supported; "
            "convert it with gguf-convert-endian",
        )

    def test_download_cut_short_at_every_length(self):
        whole = gguf(
            [tensor("a", [8]), tensor("b", [2], offset=32)],
            [entry("general.name", STRING, string("x"))],
            data=40,
        )
        self.imported(self.write(whole))
        for size in range(1, len(whole)):
            message = self.import_refusal(self.write(whole[:size]), "--tensors=a")
            self.assertRegex(message, "^error: m.gguf: .*the file is cut short")


unittest.main()
