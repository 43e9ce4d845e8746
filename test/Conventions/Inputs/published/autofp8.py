"""AutoFP8, as it spelled its scales at different times."""

import numpy as np

from . import checkpoint as c


def tensor(input_name=None):
    codes, scale = c.random_fp8(), c.random_scales(())
    return c.scaled_layer(codes, scale, c.SHAPE, input_name=input_name)


def make():
    config = {"quant_method": "fp8", "ignored_layers": ["lm_head"]}
    dynamic = config | {"activation_scheme": "dynamic"}
    yield c.Checkpoint("dynamic", [tensor()], dynamic)

    config |= {"activation_scheme": "static", "kv_cache_scheme": "static"}
    k, v = np.float32(0.5), np.float32(0.25)
    split = {f"{c.ATTENTION}.k_scale": k, f"{c.ATTENTION}.v_scale": v}
    yield c.Checkpoint("later", [tensor("input_scale")], config, {}, split, (k, v))
    joint = {f"{c.ATTENTION}.kv_scale": k}
    yield c.Checkpoint("earlier", [tensor("act_scale")], config, {}, joint, (k, k))
