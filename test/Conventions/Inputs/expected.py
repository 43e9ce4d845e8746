"""What the weights of a checkpoint mean."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np


def make_input(values):
    """Enough Gaussian rows for the contract's pooled error."""
    rows, columns = values.shape
    return np.random.default_rng(0).standard_normal((4096 // rows + 1, columns), "f4")


@dataclass
class Weight:
    values: np.ndarray
    # What --activations=auto means for these codes.
    precision: str
    # With a static input scale: activations, and their rounding.
    static: tuple[np.ndarray, np.ndarray] | None = None
    # With act-order: the group of each column.
    groups: np.ndarray | None = None
    # What multiplies each column of the input.
    input_factors: np.ndarray | None = None


def round_statically(values, limit, rounding):
    """`Weight.static` for a scale that clips at `limit`, as some inputs do."""
    x = make_input(values) * np.float32(limit / 3)
    return x, rounding(x)


@dataclass
class Expected:
    path: Path
    weights: dict[str, Weight]
    # The scales of keys and of values in layer 0.
    kv_scales: tuple[np.ndarray, np.ndarray] | None = None
    flags: list[str] = field(default_factory=list)


def assert_dequantized(actual, expected, what):
    assert actual.dtype == expected.dtype == np.float32, what
    assert actual.shape == expected.shape and np.isfinite(expected).all(), what
    wrong = ~(np.abs(actual - expected) <= 2 * np.spacing(np.abs(expected)))
    first = tuple(np.argwhere(wrong)[:1].ravel().tolist())
    assert not wrong.any(), (
        f"{what}: {wrong.sum()} of {wrong.size} values are over 2 ulp off; "
        f"{first} is {actual[first]}, not {expected[first]}"
    )
