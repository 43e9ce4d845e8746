# RUN: %python %s
"""Equal epilogues share a kernel, and ones that differ in one detail do not."""

import re
import subprocess

MATRIX, VECTOR = "tensor<8x8xf32>", "tensor<8xf32>"
SUBTRACT = "%r = arith.subf %a, %b : f32"


def select(predicate, constant):
    return f"""%c = arith.constant {constant} : f32
    %p = arith.cmpf {predicate}, %a, %b : f32
    %r = arith.select %p, %c, %a : f32"""


def convert(narrow):
    return f"""%n = arith.truncf %a : f32 to {narrow}
    %r = arith.extf %n : {narrow} to f32"""


# Each op's inputs and body. An input is the running value (y), or a vector that
# is indexed by row (m) or by column (n).
CHAINS = [
    [],
    [("yn", SUBTRACT)],
    [("ym", SUBTRACT)],
    [("ny", SUBTRACT)],
    [("yn", "%r = arith.subf %b, %a : f32")],
    [("yn", "%r = arith.addf %a, %b : f32")],
    [("yn", select("olt", 1.0))],
    [("yn", select("olt", 1.0000001))],
    [("yn", select("ogt", 1.0))],
    [("y", convert("f16"))],
    [("y", convert("bf16"))],
    # The same inputs and bodies, divided differently among the ops.
    [("yn", None), ("y", None)],
    [("y", None), ("ny", None)],
]


def get_op(number, inputs, body):
    """Without a body, the op yields its first input."""
    values = [f"%y{number}" if kind == "y" else "%v" for kind in inputs]
    types = [MATRIX if kind == "y" else VECTOR for kind in inputs]
    maps = [f"affine_map<(m, n) -> ({i.replace('y', 'm, n')})>" for i in inputs + "y"]
    arguments = ["%a: f32", "%b: f32"][: len(inputs)]
    return f"""
  %y{number + 1} = linalg.generic {{indexing_maps = [{", ".join(maps)}],
      iterator_types = ["parallel", "parallel"]}}
      ins({", ".join(values)} : {", ".join(types)}) outs(%o : {MATRIX}) {{
  ^bb0({", ".join(arguments)}, %out: f32):
    {body or ""}
    linalg.yield {"%r" if body else "%a"} : f32
  }} -> {MATRIX}"""


def get_function(number, chain):
    return f"""
func.func @f{number}(%x: {MATRIX}, %w: !w, %v: {VECTOR}, %o: {MATRIX}) -> {MATRIX} {{
  %y0 = bq.matmul %x, %w : {MATRIX}, !w
  {"".join(get_op(index, *op) for index, op in enumerate(chain))}
  return %y{len(chain)} : {MATRIX}
}}"""


text = "!w = !bq.tensor<8x8, f32, packed>"
text += "".join(get_function(*numbered) for numbered in enumerate(CHAINS * 2))
command = ["bq-opt", "--bq-to-vector=target=x86-64-v3"]
lowered = subprocess.check_output(command, input=text, text=True)
assert "linalg" not in lowered
kernels = re.findall(r"call @(bq\.matmul[^(]*)", lowered)
assert len(set(kernels)) == len(CHAINS), kernels
assert kernels[: len(CHAINS)] == kernels[len(CHAINS) :], kernels
