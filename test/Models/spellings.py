# RUN: rm -rf %t && mkdir %t && %python %s %t
"""What a checkpoint leaves unsaid means what it does to its own reader."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

from tiny import Model

paths = (Path(sys.argv[1], str(number)) for number in itertools.count())


def import_model(checkpoint, mode="--model", *flags):
    text = subprocess.check_output(["bq-import", checkpoint, mode, *flags], text=True)
    return re.sub(r' in ".*" at \d+', "", text)


model = Model.make("mistral", max_position_embeddings=8192, sliding_window=None)
assert "window" not in import_model(model.save(next(paths)))
del model.config["sliding_window"]
assert "window 4096" in import_model(model.save(next(paths)))

# Of two tied matrices, a file may keep either. If it has both, each is used.
model = Model.make("llama3")
tied = import_model(model.save(next(paths)))
model.tensors["lm_head.weight"] = model.tensors["model.embed_tokens.weight"] * 2
both = import_model(model.save(next(paths)))
assert both.count('"lm_head.weight"') == both.count('"model.embed_tokens.weight"') == 1
del model.tensors["model.embed_tokens.weight"]
renamed = tied.replace("model.embed_tokens", "lm_head")
assert import_model(model.save(next(paths))) == renamed

# Neither transformers nor llama.cpp reads YaRN's attn_factor.
model = Model.make("qwen3")
plain = import_model(model.save_gguf(next(paths)))
adjust = lambda writer: writer.add_rope_scaling_yarn_attn_factor(0.8)  # noqa: E731
assert import_model(model.save_gguf(next(paths), adjust=adjust)) == plain

gpt2 = Model.make("gpt2").save(next(paths))
assert re.search("c_fc.weight +64x256", import_model(gpt2, "--describe"))
turned = import_model(gpt2, "--describe", "--transpose-conv1d")
assert re.search("c_fc.weight +256x64", turned)
