"""Draws format declarations, each with its own decoder in numpy."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np

BLOCK_SIZES = [1, 2, 4, 6, 8, 16, 24, 32, 32, 32, 48, 64, 64, 96, 128, 256, 256, 512]
FLOAT_TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E5M2": ml_dtypes.float8_e5m2,
}


def promote(*arrays):
    """An integer that meets a float becomes an f32."""
    if all(array.dtype == np.int64 for array in arrays):
        return arrays
    return [array.astype(np.float32) for array in arrays]


def infix(spelling, function):
    def apply(lhs, rhs):
        rhs = lift(rhs)
        return Expr(
            f"({lhs.text} {spelling} {rhs.text})",
            lambda *at: function(*promote(lhs.evaluate(*at), rhs.evaluate(*at))),
        )

    return apply


@dataclass(eq=False)
class Expr:
    text: str
    # Takes the values of `i` and a row of bits for each block. Gives int64 or f32.
    evaluate: Callable

    __add__ = infix("+", operator.add)
    __sub__ = infix("-", operator.sub)
    __mul__ = infix("*", operator.mul)
    __truediv__ = infix("/", lambda a, b: np.float32(a) / np.float32(b))
    __floordiv__ = infix("floordiv", operator.floordiv)
    __mod__ = infix("mod", operator.mod)
    __lshift__ = infix("shl", operator.lshift)
    __rshift__ = infix("shr", operator.rshift)
    __and__ = infix("and", operator.and_)
    __or__ = infix("or", operator.or_)
    __xor__ = infix("xor", operator.xor)
    __lt__ = infix("lt", lambda a, b: np.int64(a < b))
    equals = infix("eq", lambda a, b: np.int64(a == b))

    def __neg__(self):
        return Expr(f"(-({self.text}))", lambda *at: -self.evaluate(*at))


INDEX = Expr("i", lambda i, bits: i)


def lift(value):
    if isinstance(value, Expr):
        return value
    array = np.array([value], np.float32 if isinstance(value, float) else np.int64)
    return Expr(f"({value})", lambda *at: array)


def select(*operands):
    condition, first, second = map(lift, operands)
    return Expr(
        f"select({condition.text}, {first.text}, {second.text})",
        lambda *at: np.where(
            condition.evaluate(*at), *promote(first.evaluate(*at), second.evaluate(*at))
        ),
    )


def field(width, offset, signed=False):
    weights = 1 << np.arange(width)
    weights[-1] *= -1 if signed else 1
    return Expr(
        f"({'i' if signed else 'u'}{width} at {offset.text})",
        lambda i, bits: (
            bits[:, offset.evaluate(i, bits)[:, None] + range(width)] @ weights
        ),
    )


def from_bits(name, word):
    dtype = np.dtype(FLOAT_TYPES[name])
    return Expr(
        f"{name}({word.text})",
        lambda *at: np.float32(
            word.evaluate(*at).astype(f"u{dtype.itemsize}").view(dtype)
        ),
    )


class RandomFormat:
    """Lays out fields one after another as its expression asks for them."""

    def __init__(self, rng):
        self.rng = rng
        self.elements = self.pick(*BLOCK_SIZES)
        self.aligned = self.chance(0.5)
        self.bits = 0
        self.tables = []
        # Positions and values of the bits that keep each float near 1.
        self.exponent_bits = []
        self.value = self.draw_value()
        self.bytes = -(-self.bits // 8) + self.pick(0, 0, 0, 3)

    def __str__(self):
        sizes = [f"elements = {self.elements}", f"bytes = {self.bytes}"]
        lines = [*sizes, *self.tables, f"value = {self.value.text}"]
        return "#bq.format<" + ",\n  ".join(lines) + ">"

    def draw_blocks(self, count, moderate):
        bits = self.rng.integers(0, 2, (count, 8 * self.bytes), np.uint8)
        for positions, bit in self.exponent_bits if moderate else []:
            bits[:, positions] = bit
        return np.packbits(bits, axis=1, bitorder="little")

    def decode(self, blocks):
        bits = np.unpackbits(blocks, axis=1, bitorder="little")
        with np.errstate(all="ignore"):
            return np.float32(self.value.evaluate(np.arange(self.elements), bits))

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def chance(self, probability):
        return self.rng.random() < probability

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def pick_group(self):
        return self.pick(4, 8, 16, 16, 32, 32, 64, self.pick(2, 3, 12, 24))

    def allocate(self, width, group):
        """Returns the offset of a new field that `group` elements share."""
        count = -(-self.elements // group)
        place = INDEX // group
        half, split = -(-count // 2), self.between(0, count)
        place = self.pick(
            place,
            place,
            place % half * 2 + place // half,
            lift(count - 1) - place,
            select(place < split, place + (count - split), place - split),
        )
        stride = width + self.pick(0, 0, 0, 1)
        start = self.bits + (-self.bits % 8 if self.aligned else self.between(0, 7))
        self.bits = start + stride * (count + count % 2 if count > 1 else 1)
        return place * stride + start

    def planes(self, width, group):
        """Returns the position, width and offset of each part of a new field."""
        cuts = {self.between(0, width) for _ in range(self.pick(0, 0, 1, 2))}
        cuts = sorted({0, width, *cuts})
        sizes = zip(cuts, np.diff(cuts).tolist(), strict=False)
        return [(at, size, self.allocate(size, group)) for at, size in sizes]

    @staticmethod
    def join(planes, signed=False):
        *low, (at, width, offset) = planes
        word = field(width, offset, signed)
        word = word << at if at else word
        for at, width, offset in low:
            word = word | field(width, offset) << at
        return word

    def integer(self, width, group, signed=False):
        return self.join(self.planes(width, group), signed)

    def number(self, group, *names):
        name = self.pick(*(names or ["f16", "f16", *FLOAT_TYPES]))
        info = ml_dtypes.finfo(FLOAT_TYPES[name])
        planes = self.planes(info.bits, group)
        starts = [(w, o.evaluate(np.arange(self.elements), None)) for _, w, o in planes]
        positions = [start + bit for width, start in starts for bit in range(width)]
        for bit in range(info.nmant + 1, info.bits - 1):
            self.exponent_bits.append((positions[bit], bit < info.bits - 2))
        return from_bits(name, self.join(planes, signed=info.bits == 32))

    def lookup(self, entries, *indices):
        entries = entries.astype(np.float32 if entries.dtype.kind == "f" else np.int64)
        shape = "x".join(map(str, entries.shape))
        element = "f32" if entries.dtype.kind == "f" else "i32"
        name = f"table{len(self.tables)}"
        self.tables.append(
            f"{name} = dense<{entries.tolist()}> : tensor<{shape}x{element}>"
        )
        return Expr(
            f"{name}[{', '.join(index.text for index in indices)}]",
            lambda *at: entries[tuple(index.evaluate(*at) for index in indices)],
        )

    def entries(self, *shape):
        """Small integers, wide ones, multiples of 1/4, or any floats."""
        high = self.pick(3, 8, 60, 127, 127, 1000)
        integers = self.rng.integers(self.pick(0, -high, -high - 1), high + 1, shape)
        reals = np.round(self.rng.standard_normal(shape), 2) + 1 / 3
        return self.pick(integers, integers, integers, integers / 4, reals)

    def plain_code(self):
        width = self.pick(1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12)
        code = self.integer(width, self.pick(1, 1, 1, 1, 2), self.chance(0.3))
        middle = 1 << width - 1
        return self.pick(
            code,
            code - middle,
            code - (middle - 0.5),
            code * 2 - (2 * middle - 1),
            (code ^ middle) - middle,
            select(code.equals(0), -middle, code),
        )

    def table_code(self):
        width = self.between(1, 9)
        return self.lookup(self.entries(1 << width), self.integer(width, 1))

    def grid_code(self):
        width, columns = self.between(2, 11), self.pick(2, 4, 4, 8, 8, 16, 3)
        dictionary = self.entries(self.pick(2, 3, 3, 4, 8, 16, 40))
        grid = self.rng.choice(dictionary, (1 << width, columns))
        column = self.pick(INDEX, INDEX, INDEX, INDEX ^ 1, INDEX + 1) % columns
        group = columns * self.pick(1, 1, 1, 2)
        code = self.lookup(grid, self.integer(width, group), column)
        if self.chance(0.2):
            return code + select(self.integer(1, columns), -0.125, 0.125)
        return self.with_sign(code) if self.chance(0.7) else code

    def with_sign(self, code):
        if self.chance(0.5):
            sign = self.integer(1, 1)
        else:
            masks = self.rng.integers(0, 256, 128)
            sign = self.lookup(masks, self.integer(7, 8)) >> INDEX % 8 & 1
        return self.pick(code * select(sign, -1.0, 1.0), select(sign, -code, code))

    def digit_code(self):
        """A wrapping multiply brings one digit of a fraction to the top."""
        base, digits = self.pick((3, 5), (3, 4), (5, 3), (6, 2))
        power = self.lookup(base ** np.arange(digits), INDEX % digits)
        return ((self.integer(8, digits) * power & 255) * base >> 8) - base // 2

    def draw_code(self, nested=False):
        def by_position():
            split = self.between(0, self.elements) > INDEX
            condition = self.pick(split, INDEX % 2, INDEX // 16 & 1)
            return select(condition, self.draw_code(True), self.draw_code(True))

        return self.pick(
            *[self.plain_code] * 4,
            *[self.table_code, self.grid_code] * 2,
            self.digit_code,
            lambda: self.with_sign(self.integer(self.between(1, 7), 1)),
            lambda: self.number(1),
            self.plain_code if nested else by_position,
        )()

    def draw_scale(self):
        scale = self.number(self.pick(*[self.elements] * 3, self.pick_group()))
        if self.chance(0.5):
            return scale
        sub = self.integer(self.between(2, 8), self.pick_group(), self.chance(0.3))
        return scale * self.pick(sub, sub * 2 + 1, (sub + 0.5) * 0.25, sub - 3)

    def draw_term(self):
        code = self.draw_code()
        if self.chance(0.2):
            code = code - self.integer(self.between(1, 8), self.pick_group())
        return self.pick(
            *[lambda: self.draw_scale() * code] * 8,
            lambda: code / self.number(self.elements),
            lambda: code,
        )()

    def draw_value(self):
        term = self.draw_term()
        return self.pick(
            *[lambda: term] * 5,
            lambda: term + self.draw_scale(),
            lambda: term - self.draw_scale(),
            lambda: term + self.draw_term(),
        )()
