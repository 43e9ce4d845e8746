"""Encodes a float model in your format and in another, and compares the two."""

import argparse
import ctypes
import re
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from generate import Logits, Session
from measures import (
    DECODED_TOKENS,
    measure_fidelity,
    run_tool,
    take_turns,
    time_decode,
    time_prefill,
)
from tokenizers import Tokenizer


class Tensor(NamedTuple):
    shape: tuple[int, int]
    bits: float
    storage: str


class Variant:
    """The checkpoint with some flags, as a model and as its decoded weights."""

    def __init__(self, stem: Path, checkpoint: Path, flags: list[str]) -> None:
        self.stem, self.arguments = (
            stem,
            (str(checkpoint), "--transpose-conv1d", *flags),
        )
        table = run_tool("bq-import", *self.arguments, "--describe")
        rows = re.findall(r"^(\S+) +(\d+)x(\d+) +([\d.]+) +(.+)$", table, re.MULTILINE)
        self.tensors = {
            name: Tensor((int(n), int(k)), float(bits), storage)
            for name, n, k, bits, storage in rows
        }

    def open_session(self, context: int, *flags: str) -> Session:
        path = self.stem.with_suffix(".so")
        run_tool("bq-compile", *self.arguments, "--model", *flags, "-o", path)
        return Session(path, context)

    def open_weights(self) -> None:
        path = Path(f"{self.stem}-weights.so")
        run_tool("bq-compile", *self.arguments, "--kernels", "--prefix=w", "-o", path)
        self.weights, self.context = ctypes.CDLL(str(path)), ctypes.c_void_p()
        self.check(self.weights.w_create(None, ctypes.byref(self.context)))

    def check(self, status: int) -> None:
        self.weights.w_last_error.restype = ctypes.c_char_p
        if status != 0:
            raise SystemExit(f"error: {self.weights.w_last_error().decode()}")

    def decode(self, name: str) -> Logits:
        values = np.empty(self.tensors[name].shape, np.float32)
        function = self.weights["w_dequantize_" + re.sub("[^A-Za-z0-9]", "_", name)]
        self.check(function(self.context, values.ctypes))
        return values


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:<48}" + "".join(f"{cell:>14}" for cell in cells), flush=True)


def compare_weights(variants: list[Variant]) -> None:
    original, *others = variants
    names = [n for n, t in original.tensors.items() if t != others[0].tensors[n]]
    for variant in variants:
        variant.open_weights()
    for name in names:
        exact = original.decode(name)
        energy = np.square(exact).sum(dtype=np.float64) or 1
        errors = (np.square(other.decode(name) - exact).sum() for other in others)
        print_row(f"NMSE of {name}", ["", *(f"{e / energy:.2e}" for e in errors)])
    sizes = [np.prod(tensor.shape) for tensor in original.tensors.values()]
    bits = ([tensor.bits for tensor in each.tensors.values()] for each in variants)
    print_row("Bits per weight", [f"{np.average(b, weights=sizes):.3f}" for b in bits])


def compare_models(variants: list[Variant], tokens: list[int], context: int) -> None:
    context = max(context, DECODED_TOKENS)
    sessions = [variants[0].open_session(context, "--activations=f32")]
    sessions += [variant.open_session(context) for variant in variants[1:]]
    context = sessions[0].context_length
    results = measure_fidelity(tokens, context, *sessions)
    print_row("KL divergence", [f"{each.divergence:.5f}" for each in results])
    print_row("Perplexity", [f"{each.perplexity:.3f}" for each in results])
    prefill = (partial(time_prefill, each, tokens[:context]) for each in sessions)
    print_row("Prefill, tokens/s", [f"{rate:.1f}" for rate in take_turns(3, *prefill)])
    decode = (partial(time_decode, each, 0) for each in sessions)
    print_row("Decode, tokens/s", [f"{rate:.1f}" for rate in take_turns(3, *decode)])


def read_tokens(flags: argparse.Namespace) -> list[int]:
    path = flags.tokenizer or flags.checkpoint / "tokenizer.json"
    if not path.is_file():
        raise SystemExit(f"error: there is no {path}; name one with --tokenizer")
    try:
        text = flags.text.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise SystemExit(f"error: cannot read {flags.text} as UTF-8: {error}") from None
    tokens: list[int] = Tokenizer.from_file(str(path)).encode(text).ids
    if len(tokens) < 2:
        raise SystemExit(f"error: {flags.text} has fewer than two tokens")
    return tokens[: flags.tokens]


def main() -> None:
    parser = argparse.ArgumentParser("tools/evaluate-format", description=__doc__)
    parser.add_argument("declarations", type=Path, help="a file of bq.declare ops")
    parser.add_argument("format", help="the name of one that has an encoder")
    parser.add_argument("checkpoint", type=Path, help="a model in f32, f16 or bf16")
    parser.add_argument("text", type=Path)
    parser.add_argument("--beside", default="q4_0", help="the other format")
    parser.add_argument("--tensors", help="a regular expression for those to encode")
    parser.add_argument("--tokenizer", type=Path, help="by default, the checkpoint's")
    parser.add_argument("--tokens", type=int, default=4096, help="the most to score")
    parser.add_argument("--context", type=int, default=512)
    flags = parser.parse_args()
    tokens = read_tokens(flags)
    rule = "--quantize=" + (f"{flags.tensors}=" if flags.tensors else "")
    declared = f"--formats={flags.declarations}"
    choices = [[], [declared, rule + flags.format], [declared, rule + flags.beside]]
    with tempfile.TemporaryDirectory() as folder:
        variants = [
            Variant(Path(folder, f"model{number}"), flags.checkpoint, choice)
            for number, choice in enumerate(choices)
        ]
        print_row("", ["original", flags.format, flags.beside])
        compare_weights(variants)
        compare_models(variants, tokens, flags.context)


if __name__ == "__main__":
    main()
