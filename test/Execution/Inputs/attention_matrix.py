"""Usage: attention_matrix.py VARIANTS LONGEST TARGET [CC QEMU].

Compiles VARIANTS draws from all the options of caches and attention, and runs
each on many shapes, a quarter of them out to LONGEST tokens. For more draws,
set BQ_SEEDS=FIRST:END.
"""

import os
import sys
import zlib

import numpy as np
from attention_oracle import ATTENTION_LIMIT, FLOATS, STORAGES, attend, store
from contract import assert_nmse, gaussian
from library import Failure, Machine

SIZES = [(n, n) for n in (64, 80, 96, 128, 192, 256)]
SIZES += [(192, 128), (576, 512), (33, 7), (3, 101)]
# Heads of keys, and query heads for each.
HEADS = [(1, 1), (3, 1), (2, 2), (2, 3), (2, 4), (1, 5), (1, 7), (2, 8), (1, 16)]
LAYOUTS = ["", "", "paged = 16", "paged = 48", "window", "tensors"]
LISTS = [None, "scalar", "list"]
RARE = [True, False, False]
# The number of queries, and the greatest length.
SHAPES = [(1, 1), (1, 40), (1, 700), (2, 130), (5, 300), (17, 17), (33, 200)]
SHAPES += [(70, 100), (260, 330)]
POOLED_OUTPUTS = 4096


class Deck:
    """Draws each choice for an option once, before it repeats any."""

    def __init__(self, rng):
        self.rng, self.piles = rng, {}

    def __call__(self, option, choices):
        pile = self.piles.setdefault(option, [])
        if not pile:
            pile += self.rng.permutation(len(choices)).tolist()
        return choices[pile.pop()]


def tensor(*parts):
    return f"tensor<{'x'.join(map(str, parts))}>"


class Side:
    """How keys or values are stored."""

    def __init__(self, name, size, draw):
        self.name, self.size = name, size
        self.storage = draw(name, list(STORAGES))
        self.scaled = draw(name + " scaled", RARE)
        self.scale = draw(name + " scale", LISTS)
        self.element = draw("element", ["f32", *FLOATS])


class Variant:
    """What is fixed at compile time, and the IR for it."""

    def __init__(self, draw):
        key_size, value_size = draw("sizes", SIZES)
        self.sides = Side("key", key_size, draw), Side("value", value_size, draw)
        self.heads, group = draw("heads", HEADS)
        self.query_heads = self.heads * group
        self.layout = draw("layout", LAYOUTS)
        self.batched = draw("batched", [True, True, False])
        self.element = draw("element", ["f32", *FLOATS])
        self.products = draw("products", ["f32", "bf16"])
        self.partitioned = draw("range", RARE)
        self.flags = {
            "causal": draw("causal", [True, True, False]),
            "softcap": draw("softcap", [0, 0, 0, 2.0, 30.0]),
            "window": draw("window", [1, 16, 37, 150])
            * (self.layout == "window" or draw("windowed", RARE)),
        }
        self.flags = {name: value for name, value in self.flags.items() if value}
        self.lists = {f"{side.name}_scale": side.scale for side in self.sides}
        self.lists["scale"] = draw("scale", LISTS)
        for name in "slopes", "sinks":
            self.lists[name] = draw(name, [None, None, *LISTS])
        self.lists = {name: kind for name, kind in self.lists.items() if kind}
        # For a mask or a bias, its element and whether B, H and L are shared.
        self.per_logit = {
            name: (draw(name + " element", elements), draw.rng.random(3) < 0.4)
            for name, elements in [("mask", ["i1"]), ("bias", list(FLOATS))]
            if draw(name, RARE)
        }

    def count_entries(self, name):
        return self.heads if name.endswith("_scale") else self.query_heads

    def get_type(self, *parts):
        """Unbatched variants drop the first size."""
        return tensor(*parts[not self.batched :])

    def get_cache_type(self):
        parts = [str(self.heads)] + [
            f"{side.name}s = {side.size} x {side.storage}{' scaled' * side.scaled}"
            for side in self.sides
        ]
        if self.layout == "window":
            parts.append(f"window = {self.flags['window']}")
        elif self.layout:
            parts.append(self.layout)
        return f"!bq.cache<{', '.join(parts)}>"

    def get_clauses(self, names):
        """Gives parameters, and the clauses that use them."""
        types = {
            name: "f32" if kind == "scalar" else tensor(self.count_entries(name), "f32")
            for name, kind in self.lists.items()
        }
        for name, (element, shared) in self.per_logit.items():
            types[name] = self.get_type(*np.where(shared, "1", "?"), "?", element)
        names = [name for name in names if name in types]
        parameters = "".join(f", %{name}: {types[name]}" for name in names)
        return parameters, " ".join(f"{n}(%{n} : {types[n]})" for n in names)

    def get_cache_functions(self, k, v, sequences):
        parameters, scales = self.get_clauses(["key_scale", "value_scale"])
        results = ", ".join(tensor("?", self.heads, s.size, "f32") for s in self.sides)
        return f"""!kv = {self.get_cache_type()}
func.func @create(%capacity: index, %sequences: index) -> !kv {{
  %cache = bq.cache.create %capacity sequences %sequences : !kv
  return %cache : !kv
}}
func.func @append(%cache: !kv, %s: {sequences}, %k: {k}, %v: {v}{parameters}) {{
  bq.cache.append %cache[%s : {sequences}], %k, %v {scales} : !kv, {k}, {v}
  return
}}
func.func @clear(%cache: !kv, %s: index) {{
  %zero = arith.constant 0 : index
  bq.cache.truncate %cache[%s] to %zero : !kv
  return
}}
func.func @fetch(%cache: !kv, %s: index, %start: index, %count: index{parameters})
    -> ({results}) {{
  %k, %v = bq.cache.read %cache[%s] from %start count %count {scales} : !kv
  return %k, %v : {results}
}}"""

    def __str__(self):
        k, v = (
            self.get_type("?", "?", self.heads, s.size, s.element) for s in self.sides
        )
        rows = "?", "?", self.query_heads
        q = self.get_type(*rows, self.sides[0].size, self.element)
        results = self.get_type(*rows, self.sides[1].size, "f32")
        parameters, clauses = self.get_clauses([*self.lists, *self.per_logit])
        for name, value in self.flags.items():
            clauses += " causal" if name == "causal" else f" {name} {value}"
        names = "%out"
        if self.partitioned:
            parameters += ", %begin: index, %end: index"
            clauses += " range(%begin to %end)"
            names, results = "%out, %lse", f"{results}, {self.get_type(*rows, 'f32')}"

        text, inputs, source, types = "", f"%k: {k}, %v: {v}", "%k, %v", f"{k}, {v}"
        if self.layout != "tensors":
            s = "tensor<?xi32>" if self.batched else "index"
            text = self.get_cache_functions(k, v, s)
            inputs, source, types = f"%cache: !kv, %s: {s}", f"%cache[%s : {s}]", "!kv"
        return f"""{text}
func.func @attend(%q: {q}, {inputs}{parameters}) -> ({results}) {{
  {names} = bq.attention %q, {source} products {self.products}
      {clauses}
      : {q}, {types} -> {results}
  return {names} : {results}
}}"""


class Case:
    """Some sequences of a variant, and the attention of their last tokens."""

    def __init__(self, variant, library, rng, queries, longest):
        self.variant, self.library, self.rng = variant, library, rng
        self.queries, self.longest = queries, longest
        batch = rng.integers(1, 4) if variant.batched and longest < 1000 else 1
        self.lengths = np.full(batch, longest)
        if variant.layout != "tensors":
            self.lengths[1:] = rng.integers(0, longest + 1, batch - 1)
        self.lists = {name: self.draw_list(name) for name in variant.lists}
        self.tokens = [
            [self.draw_tokens(side, length) for side in variant.sides]
            for length in self.lengths
        ]
        self.cache = None
        if variant.layout == "tensors":
            self.held = [[np.float32(x) for x in pair] for pair in self.tokens]
            self.source = map(self.stack, zip(*self.tokens, strict=True))
            self.source = list(self.source)
        else:
            self.sequences = rng.permutation(batch + 1)[:batch]
            self.held = [list(map(self.hold, variant.sides, p)) for p in self.tokens]
            self.fill_cache()
            self.source = [self.cache, self.stack(self.sequences)]

    def stack(self, rows):
        return np.stack(rows) if self.variant.batched else rows[0]

    def draw_list(self, name):
        is_list = self.variant.lists[name] == "list"
        shape = (self.variant.count_entries(name),) * is_list
        low, high = {
            "scale": np.array([0.5, 1]) / self.variant.sides[0].size ** 0.5,
            "slopes": (0, 4 / self.longest),
            "sinks": (-2, 5),
        }.get(name, (0.3, 1) if self.variant.layout == "tensors" else (0.01, 2))
        return np.float32(self.rng.uniform(low, high, shape))

    def draw_tokens(self, side, count):
        x = gaussian(self.rng, count, self.variant.heads, side.size)
        return x.astype(FLOATS[side.element])

    def draw_per_logit(self, element, shared):
        shape = [len(self.lengths), self.variant.query_heads, self.queries]
        shape = [*np.where(shared, 1, shape), self.longest + self.rng.integers(3)]
        visible = self.rng.random(shape) < 0.8
        # Whole rows, and whole tiles at the start of rows.
        visible &= self.rng.random([*shape[:3], 1]) < 0.9
        visible[..., : self.longest // 2] &= self.rng.random([*shape[:3], 1]) < 0.5
        if element == "i1":
            return visible
        bias = np.where(visible, gaussian(self.rng, *shape), -np.inf)
        return bias.astype(FLOATS[element])

    def get_scale(self, side):
        return np.float32(self.lists.get(f"{side.name}_scale", 1)).reshape(-1, 1)

    def get_static_scales(self):
        return [x for name, x in self.lists.items() if name.endswith("_scale")]

    def hold(self, side, x):
        return store(np.float32(x) / self.get_scale(side), side.storage, side.scaled)

    def append(self, rows, pairs):
        sequences = self.stack(self.sequences[rows])
        k, v = map(self.stack, zip(*pairs, strict=True))
        self.library.append(self.cache, sequences, k, v, *self.get_static_scales())

    def fill_cache(self):
        """Sequences take turns, in slots that NaNs have been in."""
        batch, step = len(self.lengths), max(self.queries, self.longest // 3 + 1)
        capacity = room = self.longest + 16
        if self.variant.layout == "window":
            capacity = room = step
        elif self.variant.layout:
            capacity = batch * (room + 48)
        self.cache = self.library.create(capacity, batch + 1)
        nans = [np.full((room, *x.shape[1:]), np.nan, x.dtype) for x in self.tokens[0]]
        self.append(range(batch), [nans] * batch)
        for sequence in self.sequences:
            self.library.clear(self.cache, sequence)

        together = min(self.queries, *self.lengths)
        for start in range(0, self.longest, step):
            for row, pair in enumerate(self.tokens):
                end = min(start + step, self.lengths[row] - together)
                self.append([row], [[x[start:end] for x in pair]])
        ends = [[x[len(x) - together :] for x in pair] for pair in self.tokens]
        self.append(range(batch), ends)

    def check_cache(self):
        for sequence, length, held in zip(
            self.sequences, self.lengths, self.held, strict=True
        ):
            most = (
                self.variant.flags["window"] if self.variant.layout == "window" else 999
            )
            count = min(length, most)
            arguments = sequence, length - count, count, *self.get_static_scales()
            pair = self.library.fetch(self.cache, *arguments)
            for side, actual, x in zip(self.variant.sides, pair, held, strict=True):
                expected = x[length - count :] * self.get_scale(side)
                np.testing.assert_array_equal(actual, expected, side.name)

    def attend_once(self):
        """Gives the output and the oracle's, for new queries."""
        variant, batch = self.variant, len(self.lengths)
        shape = batch, self.queries, variant.query_heads, variant.sides[0].size
        q = gaussian(self.rng, *shape).astype(FLOATS[variant.element])
        arrays = {n: self.draw_per_logit(*how) for n, how in variant.per_logit.items()}
        arguments = [*self.lists.values(), *map(self.stack, arrays.values())]
        options = variant.flags | self.lists
        if variant.partitioned:
            third = self.longest // 3 + 2
            options["range"] = self.rng.integers(-third, third, 2) + np.array(
                [0, self.longest]
            )
            arguments += list(options["range"])
        results = self.library.attend(self.stack(q), *self.source, *arguments)

        expected = []
        for row, held in enumerate(self.held):
            options |= {name: x[row % len(x)] for name, x in arrays.items()}
            expected.append(attend(q[row], *held, **options))
        output, log_sum_exp = map(self.stack, zip(*expected, strict=True))
        if variant.partitioned:
            results, actual = results
            # bf16 moves a logit by 2^-8 of the sum of its terms' magnitudes.
            bound = 2**-4 if variant.products == "bf16" else 2e-5
            np.testing.assert_allclose(actual, log_sum_exp, rtol=0, atol=bound)
        assert not results[~output.any(-1)].any(), "a blind query must give zeros"
        return results.ravel(), output.ravel()

    def check(self):
        pairs = [self.attend_once()]
        while len(pairs) * len(pairs[0][0]) < POOLED_OUTPUTS and len(pairs) < 64:
            pairs.append(self.attend_once())
        actual, expected = map(np.concatenate, zip(*pairs, strict=True))
        if expected.any():
            limit = ATTENTION_LIMIT[self.variant.products]
            assert_nmse(actual, expected, limit, "attention")
        if self.cache:
            self.check_cache()
            self.library.destroy(self.cache)


def check(machine, variant, shapes, rng):
    with machine.load(str(variant)) as library:
        for queries, longest in shapes:
            try:
                Case(variant, library, rng, queries, longest).check()
            except (AssertionError, Failure):
                print(f"{queries} queries, {longest} tokens, and:\n{variant}")
                raise


def main(variants, longest, *commands):
    machine = Machine(*commands)
    for seed in range(*map(int, os.environ.get("BQ_SEEDS", "0:1").split(":"))):
        rng = np.random.default_rng([seed, zlib.crc32(machine.target.encode())])
        draw = Deck(rng)
        drawn = [Variant(draw) for _ in range(int(variants))]
        drawn.sort(key=lambda variant: variant.query_heads * variant.sides[0].size)
        for rank, variant in enumerate(drawn):
            shapes = [shape for shape in SHAPES if shape[1] <= int(longest)]
            if 4 * rank < len(drawn):
                shapes.append((1 + rank % 2 * 8, int(longest)))
            check(machine, variant, shapes, rng)


main(*sys.argv[1:])
