"""One library holds code for several CPUs, and runs the last that it can."""

# REQUIRES: x86-64-v3, qemu
# RUN: %python %s
# RUN: not bq-compile %S/../../docs/examples/paged.mlir --emit=asm \
# RUN:   --target=x86-64-v3,x86-64-v2 2>&1 | FileCheck %s --check-prefix=ORDER
# ORDER: 'x86-64-v2' cannot follow 'x86-64-v3': it adds no extension
# RUN: not bq-compile %S/../../docs/examples/paged.mlir --emit=asm \
# RUN:   --target=alderlake,x86-64-v4 2>&1 | FileCheck %s --check-prefix=BASE
# BASE: the first must have only extensions that all the others have
# RUN: not bq-compile %S/../../docs/examples/paged.mlir --emit=asm \
# RUN:   --target=x86-64,aarch64 2>&1 | FileCheck %s --check-prefix=MIXED
# MIXED: one library has one architecture

import tempfile

import numpy as np
from contract import assert_product, gaussian
from gguf import GGMLQuantizationType as Type
from library import Machine
from weights import moderate

rng = np.random.default_rng(0)
weight, x = moderate("w", Type.Q4_0, (512, 256), rng), gaussian(rng, 8, 256)
source = tempfile.NamedTemporaryFile()  # noqa: SIM115
weight.data.tofile(source.name)
MODULE = f"""
!w = !bq.tensor<512x256, q4_0>
func.func @project(%x: tensor<?x256xf32>) -> tensor<?x512xf32> {{
  %w = bq.weight "w" in "{source.name}" at 0 : !w
  %y = bq.matmul %x, %w : tensor<?x256xf32>, !w
  return %y : tensor<?x512xf32>
}}
"""


def project(target, cpu=None):
    emulator = f"qemu-x86_64 -cpu {cpu}" if cpu else ""
    with Machine(target, "cc -DSLACK=128", emulator).load(MODULE) as library:
        y = library.project(x)
    assert_product(y, x, weight.values, "f32", target)
    return y.tobytes()


# Only x86-64-v3 fuses multiplies and adds, so the bits show which code ran.
old, new = project("x86-64"), project("x86-64-v3")
assert old != new
assert project("x86-64,x86-64-v3,x86-64-v4", "Nehalem") == old
assert project("x86-64,x86-64-v3,x86-64-v4", "Haswell") == new
assert project("x86-64,x86-64-v3") == new
