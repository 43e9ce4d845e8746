"""Compiles checkpoints, and holds their logits to an oracle's."""

import itertools
import subprocess

import numpy as np
from compiler import compile_library, stop_if_only_compiling
from contract import assert_nmse, get_nmse
from generate import Session
from tiny import VOCABULARY

LIMIT = 1e-5
TOKENS = np.random.default_rng(0).integers(VOCABULARY, size=45)
# A process never loads a second library from one path.
numbers = itertools.count()


def compile_model(checkpoint, *flags, folder=None, context=600):
    library = (folder or checkpoint.parent) / f"model{next(numbers)}.so"
    compile_library(checkpoint, library, *flags)
    stop_if_only_compiling()
    return Session(library, context)


def check_session(session, tokens, expected, what):
    prefilled = session.append(tokens, len(tokens))
    assert_nmse(prefilled, expected, LIMIT, f"prefill of {what}")
    session.truncate(0)
    decoded = np.concatenate([session.append([token]) for token in tokens])
    assert_nmse(decoded, prefilled, LIMIT, f"decoding of {what}")
    return get_nmse(prefilled, expected), get_nmse(decoded, prefilled)


def run_logits(program, tokens, *flags):
    x, y = program.with_name("tokens.npy"), program.with_name("logits.npy")
    np.save(x, np.int32(tokens))
    flags = "--function=logits", f"--input={x}", f"--output={y}", *flags
    subprocess.run(["bq-run", program, *flags], check=True)
    return np.load(y)


def get_refusal(checkpoint, *flags):
    command = ["bq-import", checkpoint, "--model", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and not result.stdout, (command, result.stderr)
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr
