"""Writes the .mlir files beside this script, as torch-mlir prints them.

They were made with torch 2.16.0 and torch-mlir 20261001. The tests need neither.
"""

from pathlib import Path

import torch
from torch_mlir import fx, ir
from torch_mlir.extras import fx_importer


class NameWeights(fx_importer.FxImporterHooks):
    """Names each parameter's resource as `state_dict` does."""

    def resolve_input(self, importer, value, info):
        data = value.detach().contiguous().view(torch.uint8).numpy()
        resource = ir.DenseResourceElementsAttr.get_from_buffer(
            data,
            info.input_spec.target,
            fx_importer.create_mlir_tensor_type(value),
            alignment=value.element_size(),
        )
        return ir.Operation.create(
            "torch.vtensor.literal", [info.ir_type], attributes={"value": resource}
        ).result


class Mlp(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up = torch.nn.Linear(32, 32)
        self.down = torch.nn.Linear(32, 16, bias=False)

    def forward(self, x):
        return self.down(torch.relu(self.up(x)))


class Spellings(Mlp):
    def forward(self, x):
        w = self.down.weight
        return (
            torch.einsum("bsk,hdk->bhsd", x, w.view(2, 8, 32)),
            torch.bmm(w.expand(2, 16, 32), x.transpose(1, 2)),
            w @ x[0, 0],
        )


def through_fx(model, x, **options):
    return fx.export_and_import(model, x, output_type="linalg-on-tensors", **options)


def named(model, x, **options):
    return through_fx(
        model, x, hooks=NameWeights(), experimental_support_mutation=True, **options
    )


def save(name, module):
    """Leaves out the data of the matrices, which binding does not need."""
    text = module.operation.get_asm(large_resource_limit=512)
    Path(__file__).with_name(name + ".mlir").write_text(text.rstrip() + "\n")


torch.manual_seed(0)
batch = {"x": {0: torch.export.Dim("batch")}}
save("unnamed", through_fx(Mlp(), torch.ones(3, 32)))
save("matrix", named(Mlp(), torch.ones(3, 32), dynamic_shapes=batch))
save("batch", named(Mlp(), torch.ones(2, 3, 32)))
save("bf16", named(Mlp().bfloat16(), torch.ones(2, 3, 32).bfloat16()))
save("spellings", named(Spellings(), torch.ones(2, 3, 32)))
