"""Streams text from a compiled model, or measures its perplexity.

bq-compile SmolLM2-135M-Instruct -o model.so
python generate.py model.so SmolLM2-135M-Instruct/tokenizer.json --prompt="Once"
python generate.py model.so SmolLM2-135M-Instruct/tokenizer.json --perplexity=a.txt
"""

import argparse
import ctypes
import re
from collections.abc import Iterator, Sequence
from ctypes import byref, c_int64, c_void_p
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

Logits = NDArray[np.float32]


class Info(ctypes.Structure):
    _fields_ = (
        *((name, c_int64) for name in ("vocabulary", "limit", "bos", "pad", "ends")),
        ("eos", ctypes.POINTER(c_int64)),
    )


class Session:
    """One sequence of a model. The library's header explains each function."""

    def __init__(self, path: Path, context_length: int) -> None:
        self.library = ctypes.CDLL(str(path.resolve()))
        self.prefix = re.sub("[^A-Za-z0-9]", "_", path.stem) + "_"
        getattr(self.library, self.prefix + "last_error").restype = ctypes.c_char_p
        get_info = self.library[self.prefix + "info"]
        get_info.restype = ctypes.POINTER(Info)
        self.info = get_info().contents
        self.context_length = min(context_length, self.info.limit)
        model, self.handle = c_void_p(), c_void_p()
        self.call("load", None, byref(model))
        sizes = c_int64(self.context_length), c_int64(1)
        self.call("session_create", model, *sizes, byref(self.handle))
        self.library[self.prefix + "unload"](model)

    def call(self, name: str, *arguments: object) -> None:
        if self.library[self.prefix + name](*arguments) != 0:
            message = getattr(self.library, self.prefix + "last_error")()
            raise RuntimeError(message.decode(errors="replace"))

    def append(self, tokens: Sequence[int], wanted: int = 1) -> Logits:
        """Returns the logits after each of the last `wanted` tokens."""
        ids = np.array(tokens, np.int32)
        logits = np.empty((wanted, self.info.vocabulary), np.float32)
        sizes = c_int64(len(ids)), c_int64(wanted)
        self.call("session_prefill", self.handle, 0, ids.ctypes, *sizes, logits.ctypes)
        return logits

    def truncate(self, length: int) -> None:
        self.call("session_truncate", self.handle, 0, c_int64(length))

    def close(self) -> None:
        self.library[self.prefix + "session_free"](self.handle)
        self.handle = c_void_p()


def generate(session: Session, prompt: list[int], count: int) -> Iterator[int]:
    tokens = prompt or [session.info.bos]
    for _ in range(min(count, session.context_length - len(tokens) + 1)):
        tokens = [int(session.append(tokens).argmax())]
        if tokens[0] in session.info.eos[: session.info.ends]:
            return
        yield tokens[0]


def get_log_probabilities(logits: Logits) -> Logits:
    shifted: Logits = logits - logits.max(axis=1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted


def get_perplexity(session: Session, tokens: list[int]) -> float:
    """Each run of tokens that fills the context is scored on its own."""
    loss, size = 0.0, session.context_length
    for start in range(0, len(tokens) - 1, size):
        targets = tokens[start + 1 : start + 1 + size]
        session.truncate(0)
        logits = session.append(tokens[start : start + len(targets)], len(targets))
        loss -= get_log_probabilities(logits)[range(len(targets)), targets].sum()
    return float(np.exp(loss / (len(tokens) - 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("library", type=Path)
    parser.add_argument("tokenizer", help="the model's tokenizer.json")
    parser.add_argument("--prompt", default="")
    parser.add_argument("--count", type=int, default=200, help="the most new tokens")
    parser.add_argument("--context", type=int, default=1024)
    parser.add_argument("--perplexity", type=Path, help="a text to score instead")
    flags = parser.parse_args()
    tokenizer = Tokenizer.from_file(flags.tokenizer)
    session = Session(flags.library, flags.context)
    if flags.perplexity:
        tokens = tokenizer.encode(flags.perplexity.read_text("utf-8-sig")).ids
        if len(tokens) < 2:
            parser.error(f"{flags.perplexity} has fewer than two tokens")
        print(f"perplexity: {get_perplexity(session, tokens):.3f}")
        return
    prompt = tokenizer.encode(flags.prompt).ids
    stream = DecodeStream(prompt, skip_special_tokens=True)
    print(flags.prompt, end="")
    for token in generate(session, prompt, flags.count):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
