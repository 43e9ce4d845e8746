"""The speed and the fidelity of a model, ours or a peer's."""

import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from generate import Logits, get_log_probabilities

BIN = Path(__file__).resolve().parents[2] / "build" / "bin"
DECODED_TOKENS = 16


class Runner(Protocol):
    def append(self, tokens: Sequence[int], wanted: int = 1) -> Logits: ...
    def truncate(self, length: int) -> None: ...


def run_tool(name: str, *arguments: str | Path) -> str:
    """Exits if it fails, since the tool has then said why."""
    result = subprocess.run([BIN / name, *arguments], stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        raise SystemExit(1)
    return result.stdout


def time_prefill(runner: Runner, tokens: Sequence[int]) -> float:
    """These two give tokens per second."""
    runner.truncate(0)
    start = time.perf_counter()
    runner.append(tokens)
    return len(tokens) / (time.perf_counter() - start)


def time_decode(runner: Runner, depth: int) -> float:
    runner.truncate(depth)
    start = time.perf_counter()
    for token in range(DECODED_TOKENS):
        runner.append([token])
    return DECODED_TOKENS / (time.perf_counter() - start)


def take_turns(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """The median of each. llama.cpp spins for a quarter second after a call."""

    def run(timer: Callable[[], float]) -> float:
        time.sleep(0.5)
        return timer()

    samples = [[run(timer) for timer in timers] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


class Fidelity(NamedTuple):
    divergence: float
    perplexity: float


def measure_fidelity(
    tokens: Sequence[int], context: int, reference: Runner, *runners: Runner
) -> list[Fidelity]:
    """Gives the mean KL divergence from the reference, of it and of each other."""
    sums = np.zeros((1 + len(runners), 2))
    for start in range(0, len(tokens) - 1, context):
        targets = tokens[start + 1 : start + 1 + context]
        for total, runner in zip(sums, (reference, *runners), strict=True):
            runner.truncate(0)
            logits = runner.append(tokens[start : start + len(targets)], len(targets))
            logs = get_log_probabilities(logits)
            if runner is reference:
                true_logs, probabilities = logs, np.exp(logs)
            total[0] += (probabilities * (true_logs - logs)).sum(dtype=np.float64)
            total[1] -= logs[range(len(targets)), targets].sum(dtype=np.float64)
    return [Fidelity(kl, np.exp(loss)) for kl, loss in sums / (len(tokens) - 1)]
