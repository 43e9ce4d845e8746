"""Usage: attention_corners.py all|some TARGET [CC QEMU].

Checks exact values, extremes and bad sizes. `some` compiles three modules of the
ten, with bf16 products: those whose code differs most between targets.
"""

import sys

import numpy as np
from attention_oracle import ATTENTION_LIMIT, BYTE_FLOATS, attend, store
from contract import assert_nmse, assert_same_bits, gaussian
from library import Machine, fails

rng = np.random.default_rng(0)
ROWS = "tensor<?x1x32xf32>"
BATCH = "tensor<?x1x1x32xf32>"


def get_round_trip(storage, products):
    """Each token is the only one of a sequence, and so is attention's result."""
    return f"""
!kv = !bq.cache<1, keys = 32 x {storage}, values = 32 x {storage}>
func.func @round_trip(%x: {ROWS}) -> ({ROWS}, {ROWS}) {{
  %zero = arith.constant 0 : index
  %n = tensor.dim %x, %zero : {ROWS}
  %cache = bq.cache.create %n : !kv
  bq.cache.append %cache, %x, %x : !kv, {ROWS}, {ROWS}
  %k, %v = bq.cache.read %cache from %zero count %n : !kv
  return %k, %v : {ROWS}, {ROWS}
}}
func.func @attend(%q: {BATCH}, %v: {BATCH}, %n: index) -> {BATCH} {{
  %one = arith.constant 1 : index
  %cache = bq.cache.create %one sequences %n : !kv
  bq.cache.append %cache, %q, %v : !kv, {BATCH}, {BATCH}
  %out = bq.attention %q, %cache products {products} : {BATCH}, !kv -> {BATCH}
  return %out : {BATCH}
}}"""


def assert_same_numbers(actual, expected, what):
    """Like bits, except that NaNs are all alike."""
    nan = np.float32("nan")
    assert_same_bits(*(np.where(np.isnan(x), nan, x) for x in (actual, expected)), what)


def check_codes(machine, storage, products):
    """Every f16 input, which reaches every code that a store can write."""
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    x = np.float32(halves).reshape(-1, 1, 32)
    expected = store(x, storage)
    if dtype := BYTE_FLOATS.get(storage):
        codes = np.float32(np.arange(256, dtype=np.uint8).view(dtype))
        assert np.isin(codes[np.isfinite(codes)], expected).all()
    with machine.load(get_round_trip(storage, products)) as library:
        for actual in library.round_trip(x):
            assert_same_numbers(actual, expected, storage)
        actual = library.attend(np.zeros_like(x)[:, None], x[:, None], len(x))
        np.testing.assert_array_equal(actual[:, 0], expected, storage)
        if storage == "f8_e4m3":
            x = np.resize([448, 465, 1000, -1000, 256, 288, 1.0625, 1.1875, 1.0626], 32)
            codes = np.resize(np.uint8([*b"\x7e\x7e\x7e\xfe\x78\x79\x38\x3a\x39"]), 32)
            for actual in library.round_trip(x[None, None]):
                assert_same_bits(actual[0, 0], np.float32(codes.view(dtype)), storage)


def get_module(products):
    k, q = "tensor<?x2x32xf32>", "tensor<?x4x32xf32>"
    scales = "key_scale(%ks : tensor<?xf32>) value_scale(%vs : f32)"
    return f"""
!kv = !bq.cache<2, keys = 32 x f8_e4m3, values = 32 x f8_e4m3, paged = 16>
func.func @attend(%q: {q}, %k: {k}, %v: {k}, %mask: tensor<1x?x?xi1>,
    %bias: tensor<?x1x?xf32>, %s: f32, %ks: tensor<?xf32>, %vs: f32) -> {q} {{
  %capacity = arith.constant 1024 : index
  %cache = bq.cache.create %capacity : !kv
  bq.cache.append %cache, %k, %v {scales} : !kv, {k}, {k}
  %out = bq.attention %q, %cache products {products} scale(%s : f32) {scales}
      mask(%mask : tensor<1x?x?xi1>) bias(%bias : tensor<?x1x?xf32>)
      : {q}, !kv -> {q}
  return %out : {q}
}}"""


class Attention:
    def __init__(self, library, products):
        self.library, self.products = library, products

    def __call__(self, q, k, v, mask=None, bias=None, scale=1, scales=([1, 1], 1)):
        mask = np.ones((1, len(q), len(k)), bool) if mask is None else mask
        bias = np.zeros((4, 1, len(k))) if bias is None else bias
        return self.library.attend(q, k, v, mask, bias, scale, *scales)

    def check(self, what, q, k, v, **options):
        expected, _ = attend(q, store(k, "f8_e4m3"), store(v, "f8_e4m3"), **options)
        actual = self(q, k, v, **options)
        assert_nmse(actual, expected, ATTENTION_LIMIT[self.products], what)


def check_static_scales(attention):
    q, k, v = np.zeros((1, 4, 32)), np.zeros((2, 2, 32)), np.zeros((2, 2, 32))
    q[..., 0], k[0, :, 0], v[0] = 1, 2 * 0.5, 4 * 0.25
    actual = attention(q, k, v, scales=([0.5, 0.5], 0.25))
    bound = 1e-5 if attention.products == "f32" else 1e-3
    np.testing.assert_allclose(actual, 0.73106, rtol=0, atol=bound)


def check_hidden_keys(attention, queries):
    q = gaussian(rng, queries, 4, 32)
    k, v = gaussian(rng, 2, 900, 2, 32)
    mask = np.zeros((1, queries, 900), bool)
    assert not attention(q, k, v, mask).any()
    assert not attention(q, k, v, bias=np.full((4, 1, 900), -np.inf)).any()
    assert not attention(q, k[:0], v[:0]).any()
    mask[..., 600:] = True
    attention.check("hidden first tiles", q, k, v, mask=mask, scale=0.17)
    lowest = np.where(mask[:, :1], 0, np.finfo(np.float32).min).repeat(4, 0)
    attention.check("the lowest bias", q, k, v, bias=lowest, scale=0.17)


def check_extremes(attention, queries):
    """Small integers make the products exact, however they are rounded."""
    q = np.float32(rng.integers(-3, 4, (queries, 4, 32)))
    k, v = np.float32(rng.integers(-3, 4, (700, 2, 32))), gaussian(rng, 700, 2, 32)
    for scale in 64, -(2.0**20), 2.0**100, 2.0**-100, 0:
        attention.check(f"a scale of {scale}", q, k, v, scale=scale)
    attention.check("only low logits", np.abs(q), -1 - np.abs(k), v, scale=64)
    rising = np.float32(np.arange(700) * 50.0).reshape(1, 1, -1).repeat(4, 0)
    for bias in rising, -rising:
        attention.check("a steep bias", q, k, v, bias=bias, scale=0)


def check_nans(attention, queries):
    """A NaN shows in the outputs that depend on it, and in no others."""
    for operand, where in enumerate([(-1, 2, 5), (70, 1, 31), (99, 0, 3)]):
        operands = [gaussian(rng, queries, 4, 32), *gaussian(rng, 2, 100, 2, 32)]
        operands[operand][where] = np.nan
        expected, _ = attend(*operands, scale=1)
        np.testing.assert_array_equal(
            np.isnan(attention(*operands)), np.isnan(expected)
        )


def assert_confined(run, v, visible, poison):
    """A value changes only the queries that see it. `visible` is [L, keys]."""
    clean = run(v)
    for key in 0, len(v) // 2, len(v) - 2, len(v) - 1:
        poisoned = v.copy()
        poisoned[key, :, 5] = poison
        actual, sees = run(poisoned), visible[:, key]
        np.testing.assert_array_equal(actual[~sees], clean[~sees], f"key {key}")
        assert not np.isfinite(actual[sees, :, 5]).any(), key


def check_masked_values(attention, queries):
    q, (k, v) = gaussian(rng, queries, 4, 32), gaussian(rng, 2, 300, 2, 32)
    mask = rng.random((1, queries, 300)) < 0.5
    mask[0, :, 0], mask[0, :2, -1] = False, [True, False]
    bias = np.where(mask[:, :1], 0, -np.inf).repeat(4, 0)
    assert_confined(lambda v: attention(q, k, v, mask, scale=0.1), v, mask[0], np.nan)
    shared = mask[0, :1].repeat(queries, 0)
    assert_confined(lambda v: attention(q, k, v, None, bias, 0.1), v, shared, np.nan)


def check_unseen_values(machine, storage, products):
    """The diagonal and the window both hide keys from only some of a task's rows."""
    text = f"""!kv = !bq.cache<1, keys = 32 x f16, values = 32 x {storage}>
func.func @attend(%q: {ROWS}, %k: {ROWS}, %v: {ROWS}, %n: index) -> {ROWS} {{
  %cache = bq.cache.create %n : !kv
  bq.cache.append %cache, %k, %v : !kv, {ROWS}, {ROWS}
  %out = bq.attention %q, %cache causal window 49 products {products}
      : {ROWS}, !kv -> {ROWS}
  return %out : {ROWS}
}}"""
    k, v = gaussian(rng, 2, 100, 1, 32)
    with machine.load(text) as library:
        for queries in 3, 70:
            q = gaussian(rng, queries, 1, 32)
            age = np.arange(100 - queries, 100)[:, None] - np.arange(100)
            visible = (age >= 0) & (age < 49)
            assert_confined(
                lambda v, q=q: library.attend(q, k, v, 100), v, visible, np.inf
            )


def check_sizes(attention):
    q, k = gaussian(rng, 3, 4, 32), gaussian(rng, 5, 2, 32)
    assert attention(q[:0], k, k).shape == (0, 4, 32)
    with fails("attend: bq.cache.append: keys and values must agree on their"):
        attention(q, k, k[:4])
    with fails("bq.cache.append: 'key_scale' must have an entry for each head"):
        attention(q, k, k, scales=([1], 1))
    with fails("bq.attention: the mask has fewer keys than a sequence"):
        attention(q, k, k, np.ones((1, 3, 4)))
    with fails("bq.attention: the mask must have as many queries as the query"):
        attention(q, k, k, np.ones((1, 1, 5)))
    with fails("bq.attention: the bias has fewer keys than a sequence"):
        attention(q, k, k, bias=np.ones((4, 1, 1)))
    with fails("bq.attention: the bias must have as many heads as the query"):
        attention(q, k, k, bias=np.ones((2, 1, 5)))


def check_dynamic_scales(machine):
    x = np.float32([np.zeros((1, 32)), rng.uniform(-1000, 1000, (1, 32))])
    x = np.vstack([x, x[1:] * 1e-42, x[1:] * 3e35])
    with machine.load(get_round_trip("f8_e4m3 scaled", "f32")) as library:
        for actual in library.round_trip(x):
            assert_same_bits(actual, store(x, "f8_e4m3", scaled=True), "scaled")
            np.testing.assert_allclose(actual[:2], x[:2], rtol=2**-4)


def check_tensors(machine):
    batch, none, some = "tensor<?x?x1x8xf32>", "tensor<0x1x8xf32>", "tensor<3x1x8xf32>"
    text = f"""func.func @attend(%q: {batch}, %k: {batch}, %v: {batch}) -> {batch} {{
  %out = bq.attention %q, %k, %v causal : {batch}, {batch}, {batch} -> {batch}
  return %out : {batch}
}}
func.func @empty(%none: {none}, %some: {some}) -> ({none}, {some}) {{
  %a = bq.attention %none, %some, %some : {none}, {some}, {some} -> {none}
  %b = bq.attention %some, %none, %none : {some}, {none}, {none} -> {some}
  return %a, %b : {none}, {some}
}}"""
    x = gaussian(rng, 2, 40, 1, 8)
    with machine.load(text) as library:
        assert library.attend(x[:0], x[:0], x[:0]).shape == (0, 40, 1, 8)
        assert not library.attend(x, x[:, :0], x[:, :0]).any()
        assert not library.empty(x[0, :0], x[0, :3])[1].any()
        # The first queries come before every key.
        expected = [attend(row, row[:9], row[:9], causal=True)[0] for row in x]
        actual = library.attend(x, x[:, :9], x[:, :9])
        assert_nmse(actual, np.stack(expected), ATTENTION_LIMIT["f32"], "few keys")
        with fails("bq.attention: queries and keys must agree on their sequences"):
            library.attend(x, x[:1], x[:1])
        with fails("bq.attention: keys and values must agree on their sequences"):
            library.attend(x, x, x[:1])
        with fails("bq.attention: there must be 0 to 2^30 sequences"):
            library.attend(*[np.empty((1 << 40, 0, 1, 8), np.float32)] * 3)


def main(extent, *commands):
    np.seterr(invalid="ignore")
    machine = Machine(*commands)
    everything = {"all": True, "some": False}[extent]
    storages = [*BYTE_FLOATS, "f8_e5m2_truncated"] if everything else ["f8_e4m3"]
    for number, storage in enumerate(storages):
        check_codes(machine, storage, ["bf16", "f32"][number % 2])
    check_unseen_values(machine, "f16", "bf16")
    if everything:
        check_unseen_values(machine, "q8_0", "f32")
        check_dynamic_scales(machine)
        check_tensors(machine)
    for products in ATTENTION_LIMIT if everything else ["bf16"]:
        with machine.load(get_module(products)) as library:
            attention = Attention(library, products)
            check_static_scales(attention)
            check_sizes(attention)
            for queries in 2, 40:
                check_hidden_keys(attention, queries)
                check_extremes(attention, queries)
                check_nans(attention, queries)
                check_masked_values(attention, queries)


main(*sys.argv[1:])
