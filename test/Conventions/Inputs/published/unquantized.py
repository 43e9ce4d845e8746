"""Float weights, with no configuration for quantization."""

import numpy as np

from . import checkpoint as c


def make():
    layers = [c.float_layer(dtype) for dtype in (c.BF16, np.float16, np.float32)]
    yield c.Checkpoint("floats", layers, None)
