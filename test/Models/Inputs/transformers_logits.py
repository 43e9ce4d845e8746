"""Usage: transformers_logits.py FOLDER...

Reads FOLDER.tokens.npy, and writes FOLDER.logits.npy.
"""

import sys

import numpy as np
import torch
import transformers

for folder in sys.argv[1:]:
    model, report = transformers.AutoModelForCausalLM.from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation="eager",
        output_loading_info=True,
    )
    assert not report["missing_keys"], (folder, report)
    with torch.no_grad():
        logits = model(torch.from_numpy(np.load(f"{folder}.tokens.npy"))[None]).logits
    np.save(f"{folder}.logits.npy", logits[0].numpy())
