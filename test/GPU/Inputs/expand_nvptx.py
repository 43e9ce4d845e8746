#!/usr/bin/env python3
"""Usage: expand_nvptx.py LIBRARY SOURCE FLAG...

Lowers the CUDA kernels of a library for this machine, into LIBRARY.kernels. Each of
NVIDIA's own instructions becomes a call of its definition in ptx_machine.c, which
gets the operands in an array of eight-byte slots and leaves the results in another.
"""

import re
import subprocess
import sys

TYPE = r"(?:<\d+ x \w+>|i\d+|float|half|ptr)"
RESULT = rf"(?:void|\{{[^}}]*\}}|{TYPE})"
INTRINSIC = rf"^declare [^@]*?({RESULT}) @llvm\.nvvm\.([\w.]+)\((.*)\).*$"
ASSEMBLY = rf'call ({RESULT}) asm sideeffect "([^"]*)", "[^"]*"\((.*)\)'


def define(name, result, parameters, instruction, immediates=()):
    types = re.findall(rf"(?:^|, )({TYPE})", parameters)
    operands = [f"{kind} %a{n}" for n, kind in enumerate(types)]
    lines = [f"define internal {result} @{name}({', '.join(operands)}) {{"]
    lines += ["%in = alloca [320 x i64]", "%out = alloca [256 x i64]"]
    for n, operand in enumerate([*(f"i64 {x}" for x in immediates), *operands]):
        lines += [f"%i{n} = getelementptr i64, ptr %in, i64 {n}"]
        lines += [f"store {operand}, ptr %i{n}"]
    lines += [f'call void @"ptx.{instruction}"(ptr %in, ptr %out)']
    value = "" if result == "void" else "poison"
    for n, kind in enumerate(re.findall(TYPE, result)):
        lines += [f"%o{n} = getelementptr i64, ptr %out, i64 {n}"]
        lines += [f"%r{n} = load {kind}, ptr %o{n}"]
        if result.startswith("{"):
            lines += [f"%s{n} = insertvalue {result} {value}, {kind} %r{n}, {n}"]
        value = f"%s{n}" if result.startswith("{") else f"%r{n}"
    return "\n".join([*lines, f"ret {result} {value}", "}"])


def expand(text):
    text = re.sub(r"^target .*|ptx_kernel | addrspace\(\d\)", "", text, flags=re.M)
    text = re.sub(r"^(attributes #\d+ = ).*", r"\1{ nounwind }", text, flags=re.M)
    text = text.replace("addrspacecast", "bitcast")
    definitions, instructions = {}, set()

    def expand_intrinsic(match):
        result, name, parameters = match.groups()
        instructions.add(name)
        return define(f"nvvm.{name}", result, parameters, name)

    def expand_assembly(match):
        result, code, operands = match.groups()
        instruction, immediates = (
            re.search(r"\w+\.[\w.]+", code.replace("::", "."))[0],
            [],
        )
        if shape := re.search(r"\.m64n(\d+)k16\.f32\.bf16\.bf16$", instruction):
            # The rest say not to negate or transpose an operand.
            accumulates = re.search(r", ([01]), 1, 1, 0;$", code)[1]
            instruction, immediates = "wgmma", [shape[1], accumulates]
        elif instruction.startswith(("wgmma", "fence", "griddep")):
            # Products finish at once and kernels run in turn, so only sums pass.
            count = len(re.findall(TYPE, result))
            instruction, immediates = "pass", [count, operands.count(", ") + 1 - count]
        instructions.add(instruction)
        types = ", ".join(re.findall(rf"(?:^|, )({TYPE})", operands))
        key = result, types, instruction, tuple(immediates)
        name = definitions.setdefault(key, f"assembly{len(definitions)}")
        return f"call {result} @{name}({operands})"

    text = re.sub(INTRINSIC, expand_intrinsic, text, flags=re.M)
    text = re.sub(ASSEMBLY, expand_assembly, text).replace("@llvm.nvvm.", "@nvvm.")
    parts = [define(name, *key) for key, name in definitions.items()]
    parts += [f'declare void @"ptx.{name}"(ptr, ptr)' for name in instructions]
    return "\n".join([text, *parts])


library, *arguments = sys.argv[1:]
code = subprocess.check_output(["bq-compile", *arguments, "--emit=llvm"], text=True)
clang = [
    "clang",
    "-x",
    "ir",
    "-",
    "-w",
    "-march=native",
    # Without optimization, LLVM 22 encodes some moves of xmm16 and up wrongly.
    "-mno-avx512f",
    "-fPIC",
    "-shared",
    "-fuse-ld=lld",
    "-lm",
    "-o",
]
subprocess.run(
    [*clang, f"{library}.kernels"], input=expand(code), text=True, check=True
)
