"""Times whole models beside llama.cpp, on all the CPUs that this process may use."""

import argparse
import json
import tempfile
import time
from functools import partial
from pathlib import Path

import gguf
from generate import Session
from llama_peer import BUILD, Peer
from measures import DECODED_TOKENS, run_tool, take_turns, time_decode, time_prefill
from random_model import MIXES, SHAPES, write_random_model


def measure_bandwidth() -> float:
    flags = "--format=q8_0", "-m=1", "--ops=matmul", "--ggml=none", "--rounds=5"
    results = json.loads(run_tool("bq-bench", *flags, "--json"))
    return float(results["matmul"][0]["bandwidth"])


def count_bytes(path: Path) -> tuple[int, int]:
    """What a step reads of the weights, and of an f16 cache for each token."""
    reader = gguf.GGUFReader(path)
    sizes = {tensor.name: tensor.n_bytes for tensor in reader.tensors}
    if "output.weight" in sizes:
        del sizes["token_embd.weight"]
    keys = sum(int(t.shape[1]) for t in reader.tensors if "attn_k.weight" in t.name)
    return sum(sizes.values()), keys * 2 * 2


def print_row(name: str, step: str, ours: float, theirs: float, note: str) -> None:
    cells = name, step, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}x", note
    print("|", " | ".join(cells), "|", flush=True)


def compare(path: Path, library: Path, flags: argparse.Namespace) -> None:
    start = time.perf_counter()
    run_tool("bq-compile", path, "-o", library)
    compiled = f"compiled in {time.perf_counter() - start:.0f} s"
    context = max(flags.prompt, *flags.depths) + DECODED_TOKENS
    ours = Session(library, context)
    runners = ours, Peer(path, context, ours.info.vocabulary)
    tokens = [index * 7 % ours.info.vocabulary for index in range(context)]
    for runner in runners:
        runner.append(tokens[:2])

    timers = (partial(time_prefill, each, tokens[: flags.prompt]) for each in runners)
    rates = take_turns(flags.rounds, *timers)
    print_row(path.stem, f"prefill {flags.prompt}", rates[0], rates[1], compiled)
    weights, per_token = count_bytes(path)
    for depth in flags.depths:
        for runner in runners:
            runner.truncate(0)
            runner.append(tokens[: max(depth, 1)])
        before = measure_bandwidth()
        timers = (partial(time_decode, each, depth) for each in runners)
        rates = take_turns(2 * flags.rounds + 1, *timers)
        bandwidth = (before + measure_bandwidth()) / 2
        share = rates[0] * (weights + depth * per_token) / bandwidth
        note = f"{share:.0%} of {bandwidth / 1e9:.0f} GB/s"
        print_row(path.stem, f"decode at {depth}", rates[0], rates[1], note)
    for runner in runners:
        runner.close()


def main() -> None:
    shapes = [f"{size}-{mix}" for size in SHAPES for mix in MIXES]
    parser = argparse.ArgumentParser("tools/bench-model", description=__doc__)
    parser.add_argument("models", nargs="+", help=f"GGUF files, or any of {shapes}")
    parser.add_argument("--prompt", type=int, default=512)
    parser.add_argument("--depths", type=int, nargs="+", default=[0, 4096])
    parser.add_argument("--rounds", type=int, default=3)
    flags = parser.parse_args()
    print(
        "| Model | Step | Tokens/s | llama.cpp | Speedup | |\n|---|---|--:|--:|--:|---|"
    )
    for name in flags.models:
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            path = Path(name)
            if name in shapes:
                path = Path(folder, f"{name}.gguf")
                write_random_model(path, SHAPES[name[:2]], name[3:])
            compare(path, Path(folder, "model.so"), flags)


if __name__ == "__main__":
    main()
