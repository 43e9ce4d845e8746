# RUN: %python %s
"""Containers, shards, caches and configs: as they are saved, and as they break."""

import json
import random
import struct
import unittest

import numpy as np
from handmade_gguf import string
from handmade_safetensors import K, Q, SafetensorsTest, fp8, module

BLOCKS = {"quant_method": "fp8", "weight_block_size": [2, 16]}
TENSORS = fp8(Q, weight_scale_inv=[[1, 2], [3, 4]]) | module(K, weight=[[5, 6]])
INDEX = "m/model.safetensors.index.json"


def entry(shape=(2,), offsets=(0, 8), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


class Container(SafetensorsTest):
    def check(self, header, cause, data=16):
        text = header if isinstance(header, str) else json.dumps(header)
        name = self.write(string(text) + bytes(data), "m.safetensors")
        self.assertEqual(self.import_refusal(name), f"error: m.safetensors: {cause}")

    def test_entries(self):
        needs = (
            "its entry needs a 'dtype', a 'shape' and two rising 'data_offsets', "
            "with no negative number"
        )
        for value, cause in [
            (3, needs),
            (entry([-2]), needs),
            (entry(offsets=[8, 0]), needs),
            (entry(offsets=[0]), needs),
            (entry(dtype="F33"), "unknown dtype 'F33'"),
            (entry([2**40, 2**40]), "the number of elements overflows 63 bits"),
            (entry([3]), "F32 [3] needs 12 bytes, but its offsets span 8"),
        ]:
            self.check({"w": value}, f"tensor 'w': {cause}")

    def test_overlap(self):
        self.check(
            {"a": entry(), "b": entry(offsets=[4, 12])}, "tensor 'b': it overlaps 'a'"
        )

    def test_repeated_name(self):
        first, second = json.dumps(entry()), json.dumps(entry(offsets=[8, 16]))
        self.check(f'{{"w": {first}, "w": {second}}}', "tensor 'w': appears twice")

    def test_no_tensors(self):
        self.check("{}", "the file holds no tensors")

    def test_deep_nesting(self):
        self.check(
            '{"w": ' + "[" * 100000 + "}",
            "the header is corrupt: the JSON nests more than 100 deep",
        )

    def test_huge_header(self):
        name = self.write(struct.pack("<Q", 2**31) + b"{}", "m.safetensors")
        self.assertRegex(self.import_refusal(name), "the limit is 100000000$")

    def test_cut_short(self):
        path = self.folder / self.save(TENSORS, BLOCKS) / "model.safetensors"
        whole = path.read_bytes()
        for size in 1, 8, 9, 100, len(whole) - 1:
            path.write_bytes(whole[:size])
            self.assertIn("the file is cut short", self.import_refusal("m"))

    def test_lfs_pointer(self):
        self.save(TENSORS, BLOCKS)
        self.write(
            "version https://git-lfs.github.com/spec/v1\n", "m/model.safetensors"
        )
        self.assertRegex(self.import_refusal("m"), "model.safetensors: .*git lfs pull")

    def test_stale_ir(self):
        self.write(self.imported(self.save(TENSORS, BLOCKS)), "k.mlir")
        self.save(TENSORS | module(K, weight=np.int32([[5, 6]])), BLOCKS)
        result = self.run_tool("bq-compile", "k.mlir", "-o", "k.so")
        self.assertEqual(result.returncode, 1)
        self.assertIn("if the file changed, import it again", result.stderr)


class Folders(SafetensorsTest):
    def shard(self):
        """Gives each tensor a file, so a weight and its scale lie apart."""
        files = {}
        for number, (name, data) in enumerate(TENSORS.items(), 1):
            files[name] = f"model-0000{number}-of-00003.safetensors"
            self.save({name: data}, BLOCKS, f"m/{files[name]}")
        self.write(json.dumps({"weight_map": files}), INDEX)
        return files

    def cache(self):
        """Lays a model out as huggingface_hub does."""
        self.save(TENSORS, BLOCKS, "hub/blobs/model.safetensors")
        snapshot = self.folder / "hub/snapshots/abc"
        snapshot.mkdir(parents=True)
        for name, blob in ("model.safetensors", "01"), ("config.json", "02"):
            (self.folder / "hub/blobs" / name).rename(self.folder / "hub/blobs" / blob)
            (snapshot / name).symlink_to(f"../../blobs/{blob}")
        (self.folder / "hub/snapshots/older").mkdir()
        (self.folder / "hub/refs").mkdir()
        self.write("abc", "hub/refs/main")

    def assert_whole(self, *names):
        expected = self.described(self.save(TENSORS, BLOCKS, "one/model.safetensors"))
        for name in names:
            self.assertEqual(self.described(name), expected)

    def test_shards(self):
        self.shard()
        self.save(TENSORS, BLOCKS, "m/consolidated.safetensors")
        self.assert_whole("m", INDEX)
        rows = [[1] * 16 + [2] * 16] * 2 + [[3] * 16 + [4] * 16] * 2
        self.assert_values("m", {Q: np.float32(rows), K: np.float32([[5, 6]])})

    def test_shards_without_an_index(self):
        files = self.shard()
        (self.folder / INDEX).unlink()
        self.write(b"\0\5\26\7", "m/._model-00001-of-00003.safetensors")
        self.assert_whole("m")
        (self.folder / "m" / files[f"{K}.weight"]).unlink()
        self.assertEqual(
            self.import_refusal("m"),
            "error: m: shards are missing: the folder has 2 of 3",
        )

    def test_bad_indexes(self):
        files, name = self.shard(), f"{K}.weight"
        first = files[f"{Q}.weight"]
        for shard, cause in [
            ("no", "the shard 'no' is missing; download it"),
            (7, f"tensor '{name}': its shard has no name"),
            (first, f"tensor '{name}': it is not in its shard, '{first}'"),
            (f"../m/{first}", f"the shard '../m/{first}' is outside the folder"),
        ]:
            self.write(json.dumps({"weight_map": files | {name: shard}}), INDEX)
            self.assertEqual(self.import_refusal("m"), f"error: {INDEX}: {cause}")
        self.write("{}", INDEX)
        self.assertRegex(self.import_refusal("m"), "the index has no 'weight_map'$")

    def test_tensor_in_two_files(self):
        for name in "ab":
            self.save(module(K, weight=[1]), name=f"m/{name}.safetensors")
        self.assertEqual(
            self.import_refusal("m"),
            f"error: m/b.safetensors: tensor '{K}.weight': it is also in "
            "m/a.safetensors",
        )

    def test_hub_cache(self):
        self.cache()
        snapshot = "hub/snapshots/abc"
        self.assert_whole("hub", snapshot, f"{snapshot}/model.safetensors")
        self.assertIn(f'{snapshot}/model.safetensors" at', self.imported("hub"))

    def test_broken_hub_cache(self):
        self.cache()
        (self.folder / "hub/blobs/02").unlink()
        self.assertEqual(
            self.import_refusal("hub"),
            "error: hub/snapshots/abc/config.json: No such file or directory",
        )
        (self.folder / "hub/refs/main").unlink()
        self.assertEqual(
            self.import_refusal("hub"),
            "error: hub: the cache has 2 snapshots and no refs/main; name one of them",
        )


class Configs(SafetensorsTest):
    def test_as_people_save_them(self):
        expected = self.imported(self.save(TENSORS, BLOCKS))
        config = {"quantization_config": BLOCKS}
        text = json.dumps(config, indent="\t")
        spelled = {"quant_method": "FP8", "weight_block_size": [2.0, 16.0]}
        for variant in [
            "\ufeff" + text,
            text.replace("\n", "\r\n") + "\r\n\r\n",
            json.dumps({"limit": [np.inf, -np.inf, np.nan], "NaN": "é"} | config),
            json.dumps({"name": "é"} | config, ensure_ascii=False),
            json.dumps({"text_config": config}),
            json.dumps({"compression_config": BLOCKS, "quantization_config": None}),
            json.dumps({"quantization_config": spelled | {"ignored_layers": None}}),
        ]:
            self.write(variant, "m/config.json")
            self.assertEqual(self.imported("m"), expected, variant)

    def test_a_leftover_side_file(self):
        expected = self.imported(self.save(TENSORS, BLOCKS))
        self.write('{"bits": 4, "group_size": 128}', "m/quantize_config.json")
        self.assertEqual(self.imported("m"), expected)

    def test_not_json(self):
        self.save(TENSORS, BLOCKS)
        for text, cause in [
            ("", "the file is empty"),
            ("[]", "the JSON is not an object"),
            ('{\n"a": 1,\n}', r"invalid JSON: \[3:"),
            ("<!DOCTYPE html>", "this is an HTML page"),
        ]:
            self.write(text, "m/config.json")
            self.assertRegex(
                self.import_refusal("m"), f"^error: m/config.json: {cause}"
            )

    def test_wrong_types(self):
        gptq = {"quant_method": "gptq"}
        for config, cause in [
            ("fp8", "'quantization_config' must be an object, but is \"fp8\""),
            (gptq | {"bits": "4"}, "'bits' must be an integer, but is \"4\""),
            (gptq | {"desc_act": 1}, "'desc_act' must be true or false, but is 1"),
            (gptq | {"group_size": 0}, "'group_size' must be positive or -1, but is 0"),
            (
                BLOCKS | {"weight_block_size": [2]},
                "'weight_block_size' must be two positive sizes, but is [2]",
            ),
        ]:
            message = self.import_refusal(self.save(TENSORS, config))
            self.assertEqual(message, f"error: m/config.json: {cause}")


class Mutation(SafetensorsTest):
    """No shape, type or setting makes the importer crash or emit invalid IR."""

    def mutate(self, rng):
        shapes = {"qweight": [8, 8], "qzeros": [2, 1], "scales": [2, 8], "g_idx": [64]}
        config = {"quant_method": "gptq", "bits": 4, "group_size": 32}
        if rng.random() < 0.3:
            shapes = {"qweight": [64, 1], "qzeros": [2, 1], "scales": [2, 8]}
            config["quant_method"] = "awq"
        elif rng.random() < 0.5:
            shapes = {"weight": [8, 64], "scales": [8, 2], "zero_point": [8, 2]}
            config = {"format": "rbln", "weights": "int8"}
        dtypes = dict.fromkeys(shapes, "i4") | {"scales": "f2"}
        dtypes |= {"weight": "i1", "zero_point": "i1"}
        name, change = rng.choice(list(shapes)), rng.randrange(4)
        if change == 0:
            dtypes[name] = rng.choice(["i1", "u1", "i4", "i8", "f2", "f4", "?"])
        elif change == 1:
            key = rng.choice(["bits", "group_size"])
            config[key] = rng.choice([-1, 0, 1, 2, 3, 8, 33, 2**31, 2**63 - 1])
        else:
            at = rng.randrange(3)
            shapes[name][at : at + change - 2] = [rng.choice([0, 1, 1, 2, 3, 8])]
        tensors = {key: np.ones(shape, dtypes[key]) for key, shape in shapes.items()}
        return self.save(module(Q, **tensors), config)

    def test_imports_or_refuses(self):
        modules = []
        for seed in range(60):
            name = self.mutate(random.Random(seed))
            result = self.run_tool("bq-import", name, "--kernels")
            with self.subTest(seed=seed):
                if result.returncode == 0:
                    modules.append(result.stdout)
                else:
                    self.assertEqual((result.returncode, result.stdout), (1, ""))
                    self.assertRegex(result.stderr, r"\Aerror: m/.*\n\Z")
        self.assertIn(len(modules), range(10, 50))
        self.write("// -----\n".join(modules), "all.mlir")
        passes = "--bq-canonicalize-scales", "--bq-lower-scales"
        result = self.run_tool("bq-opt", "--split-input-file", *passes, "all.mlir")
        self.assertEqual((result.returncode, result.stderr), (0, ""))


unittest.main()
