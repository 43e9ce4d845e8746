"""GPTQ, whose first version stores each zero point less one."""

import numpy as np
from expected import Weight

from . import checkpoint as c

WIDTHS = 4, 2, 3, 8


def pack_zeros(zeros, bits, version):
    if version == "gptq_v2":
        return c.pack(zeros, bits)
    if bits == 3:
        return c.pack(zeros - 1, bits)
    # The subtraction is of whole words, so a zero point of 0 borrows.
    return c.pack(zeros, bits) - c.pack(np.ones_like(zeros), bits)


def quantized(version, bits, size=64, sym=False, desc_act=False, shape=c.SHAPE):
    rows, columns = shape
    width = columns if size == -1 else size
    grid = -(-columns // width), rows
    codes, scales = c.random_codes(bits, shape), c.random_scales(grid, np.float16)
    zeros = np.full(grid, 1 << bits - 1) if sym else c.random_codes(bits, grid)
    if not sym:  # Borrows from a field, along a chain, and out of a word.
        zeros[0, [0, 4, 5, 6, 31]] = 0
    groups = np.arange(columns, dtype=np.int32) // width
    groups = c.random_groups(columns, width) if desc_act else groups
    tensors = {
        ".qweight": c.pack(codes, bits).T,
        ".qzeros": pack_zeros(zeros, bits, version),
        ".scales": scales,
        ".g_idx": groups,
    }
    values = np.float32(codes - zeros[groups].T) * np.float32(scales[groups].T)
    scheme = {"bits": bits, "group_size": size, "sym": sym, "desc_act": desc_act}
    scheme |= {"checkpoint_format": version}
    return c.Layer(tensors, Weight(values, "int8", groups=groups), scheme)


def of_gptqmodel(layers):
    """The first layer's scheme, and overrides for the others."""
    common = layers[0].scheme
    dynamic = {
        "+:" + c.get_module(index).replace(".", r"\."): {
            key: value for key, value in layer.scheme.items() if value != common[key]
        }
        for index, layer in enumerate(layers[1:], 1)
    }
    config = common | {"quant_method": "gptq", "dynamic": dynamic}
    config |= {"pack_dtype": "int32", "meta": {"quantizer": ["gptqmodel:2.2.0"]}}
    name = common["checkpoint_format"]
    return c.Checkpoint(name, layers, config, {"quantize_config.json": config})


def make():
    layers = [quantized("gptq", bits, desc_act=True) for bits in WIDTHS]
    yield of_gptqmodel([*layers, quantized("gptq", 4, 128, shape=(32, 320))])

    layers = [quantized("gptq_v2", bits) for bits in WIDTHS]
    ragged = quantized("gptq_v2", 4, 128, desc_act=True, shape=(32, 320))
    yield of_gptqmodel([*layers, ragged])

    # AutoGPTQ's file names neither the method nor the version.
    layer = quantized("gptq", 4, -1, sym=True)
    assert (layer.tensors[".qzeros"] == 0x77777777).all()
    config = {"bits": 4, "group_size": -1, "sym": True, "desc_act": False}
    yield c.Checkpoint("autogptq", [layer], None, {"quantize_config.json": config})
