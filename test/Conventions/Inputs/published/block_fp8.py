"""The block fp8 of DeepSeek and transformers."""

from . import checkpoint as c


def blocks(shape, block):
    scales = c.random_scales(c.get_grid(shape, block))
    return c.scaled_layer(c.random_fp8(shape), scales, block, "weight_scale_inv")


def configure(block):
    config = {"quant_method": "fp8", "fmt": "e4m3", "activation_scheme": "dynamic"}
    return config | {"weight_block_size": block}


def make():
    # Dividing these shapes by their grids would give blocks of 72 by 96.
    ragged = blocks((144, 288), (128, 128))
    # Older transformers dropped a grid's sizes of 1.
    squeezed = blocks((128, 256), (128, 128))
    squeezed.tensors[".weight_scale_inv"] = squeezed.tensors[".weight_scale_inv"][0]
    yield c.Checkpoint("square", [ragged, squeezed], configure([128, 128]))
    yield c.Checkpoint("oblong", [blocks(c.SHAPE, (16, 64))], configure([16, 64]))
