"""Compiles IR, and calls its functions on arrays that end at a guard page."""

import ctypes
import tempfile

import numpy as np
from kernels import Kernels, address, fenced_as
from ml_dtypes import bfloat16

FLOATS = {"f32": np.float32, "f16": np.float16, "bf16": bfloat16}
INVALID_ARGUMENT = 1


def assert_identical(actual, expected, what):
    """The same bits, except that any NaN stands for any other."""
    assert actual.dtype == expected.dtype, what
    bits = f"u{actual.itemsize}"
    actual, expected = (
        np.where(np.isnan(array), np.nan, array).astype(array.dtype).view(bits)
        for array in (actual, expected)
    )
    np.testing.assert_array_equal(actual, expected, what, strict=True)


class Rows:
    """An argument whose type starts with `?`."""

    def __init__(self, array):
        self.array = array


class Module(Kernels):
    def __init__(self, text, target):
        with tempfile.NamedTemporaryFile("w", suffix=".mlir") as source:
            source.write(text)
            source.flush()
            super().__init__(source.name, target, activations="f32")

    def try_call(self, function, inputs, shape, dtype):
        """Returns the status and the result."""
        arguments, copies = [], []
        for operand in inputs:
            array = operand.array if isinstance(operand, Rows) else operand
            copies.append(fenced_as(array.dtype, array.shape))
            copies[-1][...] = array
            arguments.append(address(copies[-1]))
            if isinstance(operand, Rows):
                arguments.append(ctypes.c_int64(len(array)))
        result = fenced_as(dtype, shape)
        entry = self.library["k_" + function]
        return entry(self.get_context(2), *arguments, address(result)), result

    def __call__(self, function, *inputs, shape, dtype=np.float32):
        status, result = self.try_call(function, inputs, shape, dtype)
        assert status == 0, f"{function}: {self.library.k_last_error().decode()}"
        return result

    def assert_refuses(self, message, function, *inputs, shape, dtype=np.float32):
        status, _ = self.try_call(function, inputs, shape, dtype)
        assert status == INVALID_ARGUMENT, f"{function} returned {status}"
        error = self.library.k_last_error().decode()
        assert message in error, f"{function}: {error}"

    def pack(self, function, data):
        size = ctypes.c_int64()
        self.call(function + "_shape", ctypes.byref(size))
        return self(function, data, shape=(size.value,), dtype=np.uint8)
