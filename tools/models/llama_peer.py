"""llama.cpp, through tools/bq-bench/ggml/LlamaPeer.cpp."""

import ctypes
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from generate import Logits

BUILD = Path(__file__).resolve().parents[2] / "build"
library = ctypes.CDLL(str(BUILD / "lib" / "bq-bench-llama.so"))
library.peer_open.restype = ctypes.c_void_p
library.peer_prefill.restype = ctypes.c_bool


class Peer:
    """Has the methods of `Session`, and as many threads."""

    def __init__(self, path: Path, context_length: int, vocabulary: int) -> None:
        threads = len(os.sched_getaffinity(0))
        handle = library.peer_open(bytes(path), context_length, threads)
        if not handle:
            raise RuntimeError(f"llama.cpp cannot open {path}")
        self.handle, self.vocabulary = ctypes.c_void_p(handle), vocabulary

    def append(self, tokens: Sequence[int], wanted: int = 1) -> Logits:
        ids = np.array(tokens, np.int32)
        logits = np.empty((wanted, self.vocabulary), np.float32)
        arguments = self.handle, ids.ctypes, len(ids), wanted, logits.ctypes
        if not library.peer_prefill(*arguments):
            raise RuntimeError("llama.cpp failed")
        return logits

    def truncate(self, length: int) -> None:
        library.peer_truncate(self.handle, length)

    def close(self) -> None:
        library.peer_close(self.handle)
