"""Small safetensors checkpoints, for tests that get one thing wrong at a time."""

import json
import subprocess
from types import SimpleNamespace

import ml_dtypes
import numpy as np
from handmade_gguf import ImportTest
from kernels import Kernels
from safetensors.numpy import save_file

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
ATTENTION = "model.layers.0.self_attn"
Q, K, V = (f"{ATTENTION}.{name}_proj" for name in "qkv")


def module(name, **tensors):
    """Python's floats become f32."""
    return {
        f"{name}.{key}": data if hasattr(data, "dtype") else np.float32(data)
        for key, data in tensors.items()
    }


def fp8(name=Q, shape=(4, 32), **tensors):
    """A module whose codes are all 1."""
    return module(name, weight=np.ones(shape, FP8), **tensors)


class SafetensorsTest(ImportTest):
    def save(self, tensors, quantization=None, name="m/model.safetensors", **config):
        """Returns the folder, which also gets a config.json."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file({k: np.array(v, order="C") for k, v in tensors.items()}, path)
        config |= {"quantization_config": quantization} if quantization else {}
        path.with_name("config.json").write_text(json.dumps(config, indent=2))
        return str(path.parent.relative_to(self.folder))

    def described(self, name, *flags):
        result = self.run_tool("bq-import", name, "--describe", *flags)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def canonical(self, name, passes=()):
        return subprocess.check_output(
            ["bq-opt", "--bq-canonicalize-scales", *passes],
            input=self.imported(name),
            text=True,
        )

    def assert_values(self, name, expected):
        """`expected` has the exact matrix of each module."""
        with Kernels(self.folder / name, target="reference") as kernels:
            for key, values in expected.items():
                weight = SimpleNamespace(name=f"{key}.weight", values=values)
                np.testing.assert_array_equal(kernels.dequantize(weight), values, key)

    def assert_tensor_refused(self, name, tensor, cause):
        self.assertEqual(
            self.import_refusal(name),
            f"error: {name}/model.safetensors: tensor '{tensor}': {cause}",
        )
