"""Writes attention-*.mlir beside this script, as torch-mlir prints them.

They were made with torch 2.16.0 and torch-mlir 20261001. The tests need neither.
"""

from pathlib import Path

import torch
from torch_mlir import fx


def repeat_heads(x, times):
    batch, heads, length, size = x.shape
    x = x[:, :, None].expand(batch, heads, times, length, size)
    return x.reshape(batch, heads * times, length, size)


class Grouped(torch.nn.Module):
    """Tokens come and go as [B, L, heads, size]."""

    def forward(self, q, k, v, bias):
        q, k, v = (x.transpose(1, 2) for x in (q, k, v))
        scores = q @ repeat_heads(k, 2).transpose(2, 3) * 0.25 + bias
        return (scores.softmax(-1) @ repeat_heads(v, 2)).transpose(1, 2)


class Capped(torch.nn.Module):
    """Queries come as [B, heads, G, L, size], and keys with a G of 1."""

    def forward(self, q, k, v, hidden):
        scores = 3 * torch.tanh((q / 4) @ k.transpose(3, 4) / 3)
        return scores.masked_fill(hidden, -torch.inf).softmax(-1) @ v


class Causal(torch.nn.Module):
    def forward(self, q, k, v):
        visible = torch.ones(q.shape[2], q.shape[2], dtype=torch.bool).tril()
        scores = torch.einsum("bhid,bhjd->bhij", q, k) / 4
        return torch.where(visible, scores, -torch.inf).softmax(-1) @ v


def save(name, model, *shapes, hidden=None):
    inputs = [torch.ones(shape) for shape in shapes]
    if hidden:
        inputs.append(torch.ones(hidden, dtype=torch.bool))
    module = fx.export_and_import(model, *inputs, output_type="linalg-on-tensors")
    path = Path(__file__).with_name(f"attention-{name}.mlir")
    path.write_text(str(module).rstrip() + "\n")


save("grouped", Grouped(), (2, 3, 4, 16), (2, 7, 2, 16), (2, 7, 2, 8), (2, 1, 3, 7))
shapes = (2, 2, 2, 3, 16), (2, 2, 1, 7, 16), (2, 2, 1, 7, 8)
save("capped", Capped(), *shapes, hidden=(2, 1, 1, 3, 7))
save("causal", Causal(), *[(1, 4, 5, 16)] * 3)
