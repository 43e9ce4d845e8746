#!/usr/bin/env python3
"""Estimates Arm's integer matmul loops with llvm-mca, as a Markdown table.

Each figure is multiply-adds per cycle, with every load hitting the first cache.
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

COMPILER = Path(__file__).parent.parent / "build" / "bin" / "bq-compile"
KERNELS = {"M = 1": "stream1", "M = 4": "stream4", "large M": "staged"}
LABEL_OR_BRANCH = re.compile(r"^(?:\.LBB|\t(?:b|b\.\w+|[ct]bn?z)\t).*", re.M)
MODULE = """
!x = tensor<?x4096xf32>
!w = !bq.tensor<64x4096, FORMAT>
func.func @f(%x: !x) -> tensor<?x64xf32> {
  %w = bq.weight "w" in "WEIGHTS" at 0 : !w
  %y = bq.matmul %x, %w : !x, !w
  return %y : tensor<?x64xf32>
}
"""


def run(command: list[str], text: str) -> str:
    return subprocess.check_output(command, input=text, text=True)


def compile_matmul(name: str, target: str) -> str:
    flags = [f"--target={target}", "--activations=int8", "--emit=asm"]
    with tempfile.NamedTemporaryFile() as weights:
        weights.truncate(1 << 20)
        module = MODULE.replace("FORMAT", name.lower()).replace("WEIGHTS", weights.name)
        return run([str(COMPILER), "-", *flags], module)


def count_products(block: str) -> int:
    return 16 * block.count("sdot\t") + 32 * block.count("mmla\t")


def find_step(assembly: str, kernel: str) -> str:
    """Returns the shortest of the kernel's blocks with the most products."""
    function = re.split(rf'\.{kernel}"?:', assembly)[1].split(".Lfunc_end")[0]
    blocks: list[str] = LABEL_OR_BRANCH.split(function)
    return max(blocks, key=lambda block: (count_products(block), -len(block)))


def estimate(block: str, cpu: str) -> float:
    iterations = 100
    flags = ["-mtriple=aarch64", f"-mcpu={cpu}", f"-iterations={iterations}"]
    report = run(["llvm-mca-22", *flags], block)
    cycles = int(re.findall(r"Total Cycles: +(\d+)", report)[0])
    return count_products(block) * iterations / cycles


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", help="by default, the CPU")
    parser.add_argument("cpu")
    parser.add_argument("formats", nargs="+")
    options = parser.parse_args()
    print("| Format |", " | ".join(KERNELS), "|")
    print("|---" * (len(KERNELS) + 1) + "|")
    for name in options.formats:
        assembly = compile_matmul(name, options.target or options.cpu)
        steps = [find_step(assembly, kernel) for kernel in KERNELS.values()]
        figures = [f"{estimate(step, options.cpu):.1f}" for step in steps]
        print(f"| {name} |", " | ".join(figures), "|")


main()
