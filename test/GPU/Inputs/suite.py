"""Runs every numerical test for a GPU target, in parallel.

With BQ_SAVE or BQ_REPLAY, each test gets a folder of its own under that one.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from weights import FORMATS

TESTS = Path(__file__).resolve().parents[2]
FOLDERS = ["Inputs", "Execution/Inputs", "Models/Inputs", "../docs/examples"]
VERB = "compiled" if "BQ_SAVE" in os.environ else "passed"
MODELS = ["gpt2-erf", "llama3", "qwen2", "qwen3-mixed", "llama.q8_0"]
JOBS = [
    "Execution/Inputs/attention_corners.py all {}",
    *(
        f"BQ_SEEDS={n}:{n + 1} Execution/Inputs/attention_matrix.py 4 20000 {{}}"
        for n in range(6)
    ),
    "Execution/Inputs/encoding.py {}",
    "Execution/Inputs/shapes.py {}",
    "Execution/Inputs/weight_sources.py {}",
    "Execution/Inputs/epilogues.py {}",
    "Execution/Inputs/other_formats.py {}",
    "Runtime/cache-model.py {}",
    "GPU/Inputs/linalg_ops.py {}",
    *(f"GPU/Inputs/models.py {{}} {name}" for name in MODELS),
    *(f"Execution/Inputs/formats.py {{}} {kind.name}" for kind in FORMATS),
]


PYTORCH_JOBS = ["GPU/Inputs/from_pytorch.py {}", "GPU/Inputs/bench.py {}"]


def run(job, **options):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    paths = [*(str(TESTS / folder) for folder in FOLDERS), *sys.path]
    environment["PYTHONPATH"] = os.pathsep.join(paths)
    for name in {"BQ_SAVE", "BQ_REPLAY"} & environment.keys():
        environment[name] += "/" + re.sub(r"\W+", "-", job)
    words = job.split()
    environment |= dict(word.split("=") for word in words if "=" in word)
    script, *arguments = (word for word in words if "=" not in word)
    command = [sys.executable, "-u", TESTS / script, *arguments]
    return subprocess.run(command, env=environment, **options)


def check(job):
    start = time.monotonic()
    result = run(job, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    verdict = "FAILED" if result.returncode else VERB
    log = result.stdout[-3000:] * bool(result.returncode)
    print(
        f"{verdict} {time.monotonic() - start:3.0f} s {job}\n{log}", end="", flush=True
    )
    return result.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bench", action="store_true", help="then time CUDA kernels")
    parser.add_argument("target")
    parser.add_argument("regex", nargs="?", default="", help="chooses among the tests")
    flags = parser.parse_args()

    def choose(jobs):
        return [job.format(flags.target) for job in jobs if re.search(flags.regex, job)]

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passes = list(pool.map(check, choose(JOBS)))
    if flags.bench and flags.target.startswith("cuda"):
        passes += [run(job).returncode == 0 for job in choose(PYTORCH_JOBS)]
    print(f"{flags.target}: {sum(passes)} of {len(passes)} tests {VERB}")
    return not all(passes)


sys.exit(main())
