"""The first layer of a real model, and the files that producers make of it."""

import json
from pathlib import Path

import huggingface_hub
import ml_dtypes
import numpy as np
import torch
import transformers
from expected import Weight, assert_dequantized, round_statically
from published.checkpoint import PROJECTIONS
from safetensors.torch import load_file, save_file

MODULES = [f"model.layers.0.{projection}" for projection in PROJECTIONS]
VOCABULARY = 1024
NARROW = {"bfloat16": ml_dtypes.bfloat16, "float8_e4m3fn": ml_dtypes.float8_e4m3fn}


class Model:
    def __init__(self, repository, folder):
        patterns = {"allow_patterns": ["*.json", "*.txt", "*.safetensors"]}
        self.snapshot = Path(
            huggingface_hub.snapshot_download(
                repository, ignore_patterns="*/*", **patterns
            )
        )
        # Some producers look for kernels on the hub when they are imported.
        huggingface_hub.constants.HF_HUB_OFFLINE = True
        transformers.logging.set_verbosity_error()
        self.folder, self.source = folder, folder / "source"
        model = transformers.AutoModelForCausalLM.from_pretrained(
            self.snapshot, num_hidden_layers=1, dtype=torch.bfloat16
        )
        model.resize_token_embeddings(VOCABULARY)
        model.save_pretrained(self.source)
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.snapshot)
        tokenizer.save_pretrained(self.source)
        generator = torch.Generator().manual_seed(0)
        self.tokens = torch.randint(VOCABULARY, (8, 256), generator=generator)

    def load(self, **options):
        options = {"dtype": torch.bfloat16} | options
        return transformers.AutoModelForCausalLM.from_pretrained(self.source, **options)

    def save(self, name, layers, quantization):
        """For a producer that gives us each layer's tensors, but writes no file."""
        folder = self.folder / name
        folder.mkdir()
        tensors = read_tensors(self.source)
        for module, layer in layers.items():
            del tensors[f"{module}.weight"]
            tensors |= {f"{module}.{key}": t.contiguous() for key, t in layer.items()}
        save_file(tensors, folder / "model.safetensors")
        config = read_config(self.source) | {"quantization_config": quantization}
        (folder / "config.json").write_text(json.dumps(config, indent=2))
        return folder


def read_config(folder, name="config.json"):
    return json.loads((folder / name).read_text())


def read_tensors(folder):
    files = [load_file(path) for path in folder.glob("*.safetensors")]
    return {name: tensor for file in files for name, tensor in file.items()}


def read_layers(folder, modules=MODULES):
    tensors = read_tensors(folder)
    return {
        module: {
            name.removeprefix(f"{module}."): tensor
            for name, tensor in tensors.items()
            if name.startswith(f"{module}.")
        }
        for module in modules
    }


def to_torch(array):
    array = np.array(array, order="C")
    if array.dtype.name not in NARROW:
        return torch.from_numpy(array)
    bits = torch.from_numpy(array.view(f"u{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))


def to_numpy(tensor):
    return tensor.detach().float().contiguous().numpy()


def make_weight(values, precision, limit=None, rounding=None):
    """`rounding` is the producer's, for activations that it clips at `limit`."""
    assert values.dtype == torch.float32
    weight = Weight(to_numpy(values), precision)
    if rounding:
        weight.static = round_statically(
            weight.values, float(limit), lambda x: to_numpy(rounding(to_torch(x)))
        )
    return weight


def get_published_layers(convention):
    return [each for made in convention.make() for each in made.layers.values()]


def check_published(layers, dequantize):
    """Has a producer read layers that we wrote from its published layout."""
    assert layers
    for layer in layers:
        tensors = {name[1:]: to_torch(data) for name, data in layer.tensors.items()}
        values = to_numpy(dequantize(tensors, layer.scheme))
        assert_dequantized(layer.weight.values, values, f"our {layer.scheme}")
