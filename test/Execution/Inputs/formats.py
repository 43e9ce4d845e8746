"""Usage: formats.py TARGET [PRECISION | FORMAT]... By default, runs them all."""

import contextlib
import sys

import numpy as np
from checks import check_dequantize, check_matmul, check_non_finite, check_outliers
from contract import PRECISIONS, gaussian
from kernels import Kernels
from weights import FORMATS, any_finite, block_elements, moderate, quantized

KINDS = {kind.name: kind for kind in FORMATS}


def main(target, *names):
    precisions = [name for name in names if name in PRECISIONS]
    kinds = [KINDS[name] for name in names if name not in PRECISIONS]
    rng = np.random.default_rng(0)
    ordinary, extreme = [], []
    for kind in kinds or FORMATS:
        # Tensors of one shape share their kernels. This one fills no whole tile.
        elements = block_elements(kind)
        shape = (37, 77 if elements == 1 else elements * (7 if elements < 128 else 3))
        extreme.append(any_finite(f"{kind.name}.extreme", kind, shape, rng))
        ordinary.append(moderate(f"{kind.name}.random", kind, shape, rng))
        with contextlib.suppress(NotImplementedError):
            values = gaussian(rng, *shape)
            ordinary.append(quantized(f"{kind.name}.quantized", kind, values))

    for precision in precisions or PRECISIONS:
        print(f"{precision} activations on {target}", flush=True)
        with Kernels(ordinary + extreme, target, precision) as kernels:
            for weight in ordinary + extreme:
                check_dequantize(kernels, weight)
            for weight in ordinary:
                check_matmul(kernels, weight, precision, rng)
                check_outliers(kernels, weight, precision, rng)
                check_non_finite(kernels, weight, precision, rng)


main(*sys.argv[1:])
