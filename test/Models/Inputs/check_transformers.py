"""Usage: check_transformers.py PYTHON TEXT FOLDER...

Holds every tiny model and each real one to transformers, which PYTHON can import.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from compiled import TOKENS, check_session, compile_model
from contract import assert_nmse
from oracle import Oracle
from tiny import CONFIGS, Model
from tokenizers import Tokenizer

python, text, *real_models = sys.argv[1:]
with tempfile.TemporaryDirectory() as temporary:
    cases = {Model.make(name).save(Path(temporary, name)): TOKENS for name in CONFIGS}
    for source in map(Path, real_models):
        folder = Path(temporary, f"real-{source.name}")
        folder.symlink_to(source.resolve())
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        cases[folder] = tokenizer.encode(Path(text).read_text()).ids[:300]
    for folder, tokens in cases.items():
        np.save(f"{folder}.tokens.npy", tokens)
    script = Path(__file__).with_name("transformers_logits.py")
    subprocess.run([python, "-I", script, *cases], check=True)

    for folder, tokens in cases.items():
        expected = np.load(f"{folder}.logits.npy")
        if folder.name in CONFIGS:
            oracle = Oracle(Model.make(folder.name))
            assert_nmse(oracle(tokens), expected, 1e-10, f"the oracle of {folder.name}")
        session = compile_model(folder, "--activations=f32")
        errors = check_session(session, tokens, expected, folder.name)
        print("{}: NMSE {:.1e}, and {:.1e} for decoding".format(folder.name, *errors))
