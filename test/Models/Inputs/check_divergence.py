"""Usage: check_divergence.py TEXT FOLDER GGUF...

Measures KL divergences from the float model in FOLDER: of each cache, and of each
GGUF file beside llama.cpp's.
"""

import sys
import tempfile
from pathlib import Path

from compiled import compile_model
from llama_peer import Peer
from measures import measure_fidelity
from tokenizers import Tokenizer

CONTEXT, CACHES = 512, ["f16", "bf16", "e4m3", "e5m2", "q8_0", "q4_0"]
text, folder, *files = map(Path, sys.argv[1:])
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
tokens = tokenizer.encode(text.read_text()).ids[: 8 * CONTEXT + 1]

with tempfile.TemporaryDirectory() as temporary:

    def open_model(source, *flags):
        return compile_model(source, *flags, folder=Path(temporary), context=CONTEXT)

    reference = open_model(folder, "--activations=f32", "--kv-cache=f32")
    runners = {}
    for path in files:
        runners[path.name] = open_model(path)
        runners[f"{path.name} in llama.cpp"] = Peer(
            path, CONTEXT, reference.info.vocabulary
        )
    for cache in CACHES:
        flags = "--activations=f32", f"--kv-cache={cache}"
        runners[f"{cache} cache"] = open_model(folder, *flags)
    measured = measure_fidelity(tokens, CONTEXT, reference, *runners.values())

results = dict(zip(["float", *runners], measured, strict=True))
for name, (divergence, perplexity) in results.items():
    print(f"{name}: KL {divergence:.3g}, perplexity {perplexity:.3f}")
for path in files:
    theirs = results[f"{path.name} in llama.cpp"].divergence
    assert results[path.name].divergence <= 1.05 * theirs, path
