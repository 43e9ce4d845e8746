"""bitsandbytes, through transformers' loading and saving."""

import torch
from bitsandbytes.functional import QuantState, dequantize_4bit
from expected import Expected
from published import bitsandbytes as published
from transformers import BitsAndBytesConfig

from . import model as m

OPTIONS = {
    "nf4": {},
    "nf4-double": {"bnb_4bit_use_double_quant": True},
    "nf4-stored-as-bf16": {"bnb_4bit_quant_storage": torch.bfloat16},
}


def dequantize(tensors, _=None):
    state = {name: tensor for name, tensor in tensors.items() if name != "weight"}
    state = QuantState.from_dict(state, "cpu")
    state.dtype = torch.float32
    return dequantize_4bit(tensors["weight"], state)


def make(model):
    m.check_published(m.get_published_layers(published), dequantize)
    for name, options in OPTIONS.items():
        folder = model.folder / name
        config = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", **options
        )
        model.load(quantization_config=config, device_map="cpu").save_pretrained(folder)
        weights = {
            f"{module}.weight": m.make_weight(dequantize(tensors), "f32")
            for module, tensors in m.read_layers(folder).items()
        }
        yield Expected(folder, weights)
