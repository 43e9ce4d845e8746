"""Random codes and scales, bit packing, and a checkpoint made of layers."""

import json
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
from expected import Expected, Weight, round_statically
from safetensors.numpy import save_file

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
E2M1 = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
AWQ_ORDER = [0, 2, 4, 6, 1, 3, 5, 7]
SHAPE = 64, 256
ATTENTION = "model.layers.0.self_attn"
PROJECTIONS = [
    *(f"self_attn.{name}_proj" for name in "qkvo"),
    *(f"mlp.{name}_proj" for name in ("gate", "up", "down")),
]
rng = np.random.default_rng(0)


def get_module(index):
    layer, projection = divmod(index, len(PROJECTIONS))
    return f"model.layers.{layer}.{PROJECTIONS[projection]}"


@dataclass
class Layer:
    # By the part of the name that follows the module's.
    tensors: dict[str, np.ndarray]
    weight: Weight
    # What the producer's own code needs to read the tensors.
    scheme: dict = field(default_factory=dict)


@dataclass
class Checkpoint:
    name: str
    layers: list[Layer] | dict[str, Layer]
    # The `quantization_config` of config.json.
    config: dict | None
    files: dict[str, dict] = field(default_factory=dict)
    others: dict[str, np.ndarray] = field(default_factory=dict)
    kv_scales: tuple | None = None

    def __post_init__(self):
        if isinstance(self.layers, list):
            self.layers = {get_module(i): each for i, each in enumerate(self.layers)}

    def write(self, parent):
        folder = parent / self.name
        folder.mkdir()
        tensors = dict(self.others)
        for module, layer in self.layers.items():
            tensors |= {module + end: data for end, data in layer.tensors.items()}
        tensors = {name: np.array(data, order="C") for name, data in tensors.items()}
        save_file(tensors, folder / "model.safetensors")
        config = {"model_type": "llama"}
        config |= {"quantization_config": self.config} if self.config else {}
        for name, content in {"config.json": config, **self.files}.items():
            (folder / name).write_text(json.dumps(content, indent=2))
        weights = {f"{name}.weight": each.weight for name, each in self.layers.items()}
        return Expected(folder, weights, self.kv_scales)


def random_codes(bits, shape=SHAPE):
    return rng.integers(0, 1 << bits, shape)


def random_fp8(shape=SHAPE):
    """Any byte but the two NaNs."""
    magnitudes = rng.integers(0, 0x7F, shape)
    return (magnitudes | random_codes(1, shape) << 7).astype(np.uint8).view(FP8)


def random_scales(shape, dtype=np.float32, around=2**-7):
    return np.asarray(around * 2 ** rng.uniform(-2, 2, shape)).astype(dtype)


def random_exponents(shape):
    """E8M0 bytes, and their values."""
    exponents = rng.integers(116, 124, shape)
    return exponents.astype(np.uint8), np.float32(2.0 ** (exponents - 127))


def random_groups(columns, size):
    return rng.permutation(columns).astype(np.int32) // size


def get_grid(shape, block):
    return tuple(-(-size // step) for size, step in zip(shape, block, strict=True))


def spread(grid, block, shape=SHAPE):
    """The entry of `grid` for each element, as an f32."""
    rows, columns = np.indices(shape, sparse=True)
    grid = np.reshape(grid, get_grid(shape, block))
    return grid[rows // block[0], columns // block[1]].astype(np.float32)


def pack(codes, bits, dtype=np.int32):
    """Each row as one stream of bits, lowest first."""
    stream = (codes[..., None] >> np.arange(bits) & 1).reshape(*codes.shape[:-1], -1)
    packed = np.packbits(stream.astype(np.uint8), axis=-1, bitorder="little")
    return np.ascontiguousarray(packed).view(dtype)


def pack_as_awq(codes):
    return pack(codes.reshape(-1, 8)[:, AWQ_ORDER].reshape(codes.shape), 4)


def round_to_fp8(values, scale):
    scale = np.float32(np.ravel(scale)[0])

    def rounding(x):
        return np.clip(x / scale, -448, 448).astype(FP8).astype(np.float32) * scale

    return round_statically(values, 448 * scale, rounding)


def round_to_int8(values, scale):
    scale = np.float32(np.ravel(scale)[0])

    def rounding(x):
        return np.clip(np.rint(x / scale), -128, 127) * scale

    return round_statically(values, 127 * scale, rounding)


def float_layer(dtype=BF16):
    weight = rng.standard_normal(SHAPE).astype(dtype)
    precision = "bf16" if dtype == BF16 else "f32"
    return Layer({".weight": weight}, Weight(weight.astype(np.float32), precision))


def scaled_layer(codes, scales, block, scale_name="weight_scale", input_name=None):
    """Unpacked fp8 or int8 codes, perhaps with a static input scale."""
    values = codes.astype(np.float32) * spread(scales, block, codes.shape)
    tensors = {".weight": codes, f".{scale_name}": scales}
    weight = Weight(values, "bf16" if codes.dtype == FP8 else "int8")
    if input_name:
        scale = random_scales((1,) * min(scales.ndim, 1), scales.dtype)
        tensors[f".{input_name}"] = scale
        rounding = round_to_fp8 if codes.dtype == FP8 else round_to_int8
        weight.static = rounding(values, scale)
    return Layer(tensors, weight)
