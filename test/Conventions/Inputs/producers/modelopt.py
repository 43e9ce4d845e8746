"""NVIDIA ModelOpt, from calibration to export."""
# ruff: noqa: E402

import copy

import torch

# ModelOpt decorates helpers with this, which torch has removed.
torch.jit.script = lambda function: function

import modelopt.torch.quantization as mtq
from expected import Expected
from modelopt.torch.export import export_hf_checkpoint, quant_utils
from modelopt.torch.quantization.qtensor import NVFP4QTensor
from modelopt.torch.quantization.tensor_quant import fp8_eager
from published import modelopt as published
from published.checkpoint import ATTENTION

from . import model as m


def configure():
    fp8, awq = copy.deepcopy([mtq.FP8_DEFAULT_CFG, mtq.INT4_AWQ_CFG])
    fp8["quant_cfg"] += mtq.FP8_KV_CFG["quant_cfg"]
    # The export refuses ragged groups.
    awq["quant_cfg"][1]["cfg"]["block_sizes"][-1] = 64
    awq["algorithm"]["alpha_step"] = 0.5
    return {
        "fp8": fp8,
        "fp8-channel": mtq.FP8_PER_CHANNEL_PER_TOKEN_CFG,
        "nvfp4": mtq.NVFP4_DEFAULT_CFG,
        "w4a16-awq": awq,
    }


def dequantize_int4(packed, scales, size):
    """ModelOpt has no reader, so its writer must turn our reading into the file."""
    packed = packed.view(torch.int8)
    codes = torch.stack([packed << 4 >> 4, packed >> 4], 1).flatten(0, 1)
    values = codes * scales.float().repeat_interleave(size, 1)
    repacked = quant_utils.pack_int4_in_uint8(values, scales.float(), size)
    assert torch.equal(repacked.view(torch.int8), packed)
    return values


def dequantize(tensors, scheme):
    weight, scales = tensors["weight"], tensors["weight_scale"]
    if scheme["quant_algo"] == "W4A16_AWQ":
        return dequantize_int4(weight, scales, scheme["group_size"])
    if scheme["quant_algo"] == "NVFP4":
        shape = torch.Size([len(weight), 2 * weight.shape[1]])
        return NVFP4QTensor(shape, torch.float32, weight).dequantize(
            scale=scales, double_scale=tensors["weight_scale_2"], block_sizes={-1: 16}
        )
    scales = scales.reshape(-1, 1)
    return quant_utils.from_quantized_weight(weight, scales, "fp8", torch.float32)


def read_weight(tensors, scheme):
    values = dequantize(tensors, scheme)
    if scheme["quant_algo"] == "FP8":
        limit = tensors["input_scale"] * 448
        weight = m.make_weight(values, "bf16", limit, lambda x: fp8_eager(x, limit))
        # It multiplies by a reciprocal, which may settle a near tie the other way.
        x, rounded = weight.static
        low, high = (fp8_eager(m.to_torch(x) * (1 + e), limit) for e in (-1e-6, 1e-6))
        ties = (low != high).numpy()
        x[ties] = rounded[ties]
        return weight
    weight = m.make_weight(values, "bf16" if "FP8" in scheme["quant_algo"] else "int8")
    if "pre_quant_scale" in tensors:
        weight.input_factors = m.to_numpy(tensors["pre_quant_scale"])
    return weight


def read(folder):
    scheme = m.read_config(folder, "hf_quant_config.json")["quantization"]
    layers = m.read_layers(folder)
    weights = {f"{name}.weight": read_weight(t, scheme) for name, t in layers.items()}
    kv = scheme["kv_cache_quant_algo"] and tuple(
        m.to_numpy(layers[f"{ATTENTION}.{name}_proj"][f"{name}_scale"]) for name in "kv"
    )
    return Expected(folder, weights, kv)


def make(model):
    m.check_published(m.get_published_layers(published), dequantize)
    tokens = model.tokens[:1, :32]
    for name, config in configure().items():
        network = mtq.quantize(model.load(), config, lambda n: n(tokens))
        export_hf_checkpoint(network, export_dir=model.folder / name)
        yield read(model.folder / name)
