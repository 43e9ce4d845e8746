"""Usage: bench.py TARGET. Times kernels beside PyTorch's, on PyTorch's own tensors.

docs/GPU.md has the method. Each error is against float64.
"""

import ctypes
import functools
import os
import statistics
import sys

import numpy as np
from module import Module
from other_types import NewType
from weights import Type, moderate

if "BQ_SAVE" not in os.environ:
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

ROTATED_BYTES = 400e6
HEADS, KV_HEADS, SIZE = 32, 8, 128
SHAPES = [(8192, 8192), (14336, 4096), (4096, 4096), (28672, 8192)]
BATCHES = [1, 8, 16, 32, 64, 256, 1024, 4096]
MATMULS = [
    *((Type.Q4_0, precision, SHAPES) for precision in ("int8", "bf16")),
    *(
        (Type[name], precision, SHAPES[:1])
        for name in ("Q8_0", "Q4_K", "Q6_K", "IQ4_NL", "MXFP4", "IQ2_XS")
        for precision in ("int8", "bf16")
    ),
    (NewType.F8_E4M3, "bf16", SHAPES[:1]),
]
# Sequences, queries and tokens.
DECODES = [(1, 1, 8192), (1, 1, 131072), (16, 1, 8192), (64, 1, 2048)]
PREFILLS = [(1, 2048, 2048), (1, 8192, 8192), (8, 2048, 2048)]
ATTENTIONS = [
    ("f8_e4m3", "", DECODES + PREFILLS),
    ("f8_e4m3", ", paged = 16", DECODES[2:3] + PREFILLS[1:2]),
    ("q8_0", "", DECODES[2:3] + PREFILLS[1:2]),
    ("bf16", "", DECODES[2:3] + PREFILLS[1:2]),
]


@functools.cache
def get_stream():
    stream = torch.cuda.Stream()
    torch.cuda.set_stream(stream)
    return stream


def measure(calls, as_graph=True):
    """The median microseconds of a call, when they run back to back."""
    stream = get_stream()

    def run():
        for call in calls:
            call()

    run()
    run()
    if as_graph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            run()
    times = []
    for _ in range(9):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # The host queues every call while the device sleeps.
        torch.cuda._sleep(200_000 * (1 if as_graph else len(calls)))
        start.record()
        graph.replay() if as_graph else run()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) * 1e3 / len(calls))
    return statistics.median(times)


def gaussian(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def count_copies(size):
    return max(int(ROTATED_BYTES // size) + 1, 4)


def get_nmse(actual, expected):
    return float((actual - expected).square().sum() / expected.square().sum())


@functools.cache
def get_bandwidth():
    """Bytes a microsecond: the better of a sum and a copy."""
    get_stream()
    x = torch.randn(1 << 29, device="cuda")
    y = torch.empty_like(x)
    read, copy = measure([x.sum]), measure([functools.partial(y.copy_, x)])
    return x.nbytes / min(read, copy / 2)


def bind(module, function, *arguments):
    """Tensors pass as their device pointers."""

    def convert(x):
        if isinstance(x, torch.Tensor):
            return ctypes.c_void_p(x.data_ptr())
        return ctypes.c_int64(x) if isinstance(x, int) else x

    context = module.get_context(1)
    module.call("set_stream", context, ctypes.c_void_p(get_stream().cuda_stream))
    return functools.partial(module.call, function, context, *map(convert, arguments))


def get_matmul(kind, precision, n, k):
    w, x = f"!bq.tensor<{n}x{k}, {kind.name.lower()}", f"tensor<?x{k}xbf16>"
    return f"""
func.func @pack_{n}_{k}(%w: {w}>) -> {w}, packed> {{
  %p = bq.pack %w : {w}>
  return %p : {w}, packed>
}}
func.func @matmul_{n}_{k}(%x: {x}, %w: {w}, packed>) -> tensor<?x{n}xf32> {{
  %r = bq.round_activations %x to {precision} : {x}
  %y = bq.matmul %r, %w : tensor<?x{k}xf32>, {w}, packed>
  return %y : tensor<?x{n}xf32>
}}"""


@functools.cache
def measure_torch_matmul(m, n, k):
    """PyTorch's int4 kernel with groups of 128, or cuBLAS for many tokens."""
    x = gaussian(m, k)
    if m > 64:
        weights = [gaussian(n, k) for _ in range(4)]
        return measure([functools.partial(torch.mm, x, w.T) for w in weights])
    calls = []
    for _ in range(count_copies(n * k / 2)):
        codes = torch.randint(256, (n, k // 2), device="cuda", dtype=torch.uint8)
        w, scales = (
            torch._convert_weight_to_int4pack(codes, 8),
            gaussian(k // 128, n, 2),
        )
        calls.append(functools.partial(torch._weight_int4pack_mm, x, w, 128, scales))
    return measure(calls)


@functools.cache
def draw_rows(kind, k):
    weight = moderate("w", kind, (61, k), np.random.default_rng(0))
    return torch.tensor(weight.data).cuda(), torch.tensor(weight.values).cuda().double()


def time_matmul(module, kind, name, n, k, batches):
    size = ctypes.c_int64()
    module.call(f"pack_{n}_{k}_shape", ctypes.byref(size))
    get_stream()
    data, values = draw_rows(kind, k)
    rows = torch.randint(len(data), (n,), device="cuda")
    source, packed = data[rows], data.new_empty(size.value)
    bind(module, f"pack_{n}_{k}", source, packed)()
    copies = [packed.clone() for _ in range(count_copies(source.nbytes))]
    for m in batches:
        x, y = gaussian(m, k), torch.full((m, n), np.nan, device="cuda")
        calls = [bind(module, f"matmul_{n}_{k}", x, m, w, y) for w in copies]
        time = measure(calls[:4] if m > 64 else calls)
        error = get_nmse(y, (x.double() @ values.T)[:, rows])
        peer = measure_torch_matmul(m, n, k) / time
        speed = (
            f"{2e-6 * m * n * k / time:4.0f} TFLOP/s       {peer:4.0%} of cuBLAS"
            if m > 64
            else f"{source.nbytes / time / get_bandwidth():4.0%} of bandwidth  {peer:4.2f}x int4"
        )
        print(
            f"{name:14} {n:5}x{k:<5} M={m:<4} {time:7.1f} us  {speed}  NMSE {error:.0e}"
        )
        assert error <= 5e-5


def get_attention(storage, layout):
    q, k = f"tensor<?x?x{HEADS}x{SIZE}x", f"tensor<?x?x{KV_HEADS}x{SIZE}xbf16>"
    held = f"tensor<?x{KV_HEADS}x{SIZE}xf32>"
    return f"""
!kv = !bq.cache<{KV_HEADS}, keys = {SIZE} x {storage}, values = {SIZE} x {storage}{layout}>
func.func @make(%capacity: index, %sequences: index) -> !kv {{
  %cache = bq.cache.create %capacity sequences %sequences : !kv
  return %cache : !kv
}}
func.func @append(%cache: !kv, %s: index, %k: {k}, %v: {k}) {{
  bq.cache.append %cache[%s : index], %k, %v : !kv, {k}, {k}
  return
}}
func.func @read(%cache: !kv, %zero: index, %n: index) -> ({held}, {held}) {{
  %k, %v = bq.cache.read %cache from %zero count %n : !kv
  return %k, %v : {held}, {held}
}}
func.func @attend(%cache: !kv, %s: index, %q: {q}bf16>) -> {q}f32> {{
  %out = bq.attention %q, %cache[%s : index] causal products bf16
      : {q}bf16>, !kv -> {q}f32>
  return %out : {q}f32>
}}"""


@functools.cache
def measure_torch_attention(backend, batch, queries, length):
    q, shape = gaussian(batch, HEADS, queries, SIZE), (2, batch, KV_HEADS, length, SIZE)
    attend = functools.partial(
        torch.nn.functional.scaled_dot_product_attention,
        is_causal=queries > 1,
        enable_gqa=True,
    )
    copies = count_copies(2 * np.prod(shape)) if queries == 1 else 4
    with sdpa_kernel(getattr(SDPBackend, backend + "_ATTENTION")):
        return measure(
            [functools.partial(attend, q, *gaussian(*shape)) for _ in range(copies)]
        )


def get_attention_error(module, cache, q, out, length):
    """Of some of the first sequence's queries."""
    k, v = torch.empty(2, length, KV_HEADS, SIZE, device="cuda")
    bind(module, "read", cache, 0, length, k, v)()
    rows = torch.arange(0, q.shape[1], 61, device="cuda")
    chosen = q[0, rows].double().reshape(len(rows), KV_HEADS, -1, SIZE)
    logits = torch.einsum("ihgd,jhd->hgij", chosen, k.double()) / SIZE**0.5
    hidden = torch.arange(length, device="cuda") > rows[:, None] + length - q.shape[1]
    weights = logits.masked_fill(hidden, -np.inf).softmax(-1)
    expected = torch.einsum("hgij,jhd->ihgd", weights, v.double())
    return get_nmse(out[0, rows], expected.flatten(1, 2))


def time_attention(module, storage, name, batch, queries, length):
    module.get_context(1)
    get_stream()
    size = (
        2
        * batch
        * length
        * KV_HEADS
        * SIZE
        * {"bf16": 2, "q8_0": 34 / 32}.get(storage, 1)
    )
    copies, cache = count_copies(size) if queries == 1 else 4, ctypes.c_void_p()
    capacity = length * (batch * copies if "paged" in name else 1)
    bind(module, "make", capacity, batch * copies, ctypes.byref(cache))()
    q, calls = gaussian(batch, queries, HEADS, SIZE), []
    out = torch.full(q.shape, np.nan, device="cuda")
    for first in reversed(range(0, batch * copies, batch)):
        k, v = gaussian(2, batch, length, KV_HEADS, SIZE)
        bind(module, "append", cache, first, k, batch, length, v, batch, length)()
        calls.append(bind(module, "attend", cache, first, q, batch, queries, out))
    time = measure(calls, as_graph=False)
    error = get_attention_error(module, cache, q, out, length)
    module.library.k_cache_destroy(cache)
    flash, cudnn = (
        measure_torch_attention(backend, batch, queries, length) / time
        for backend in ("FLASH", "CUDNN")
    )
    speed = (
        f"{size / time / get_bandwidth():4.0%} of bandwidth"
        if queries == 1
        else f"{2e-6 * batch * length**2 * HEADS * SIZE / time:4.0f} TFLOP/s     "
    )
    print(
        f"{name:19} B={batch:<2} L={queries:<4} n={length:<6} {time:7.1f} us  {speed}",
        f" {flash:4.2f}x flash  {cudnn:4.2f}x cuDNN  NMSE {error:.0e}",
    )
    assert error <= 2e-5


def main(target):
    if "BQ_SAVE" not in os.environ:
        print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
        print(f"bandwidth: {get_bandwidth() / 1e3:.0f} GB/s")
        time = measure_torch_matmul(4096, 8192, 8192)
        print(f"cuBLAS bf16: {2e-6 * 4096 * 8192**2 / time:.0f} TFLOP/s")
    for kind, precision, shapes in MATMULS:
        text = "".join(get_matmul(kind, precision, *shape) for shape in shapes)
        batches = BATCHES if kind == Type.Q4_0 else [1, 16, 256, 1024]
        with Module(text, target) as module:
            for shape in shapes:
                name = f"{kind.name.lower()} {precision}"
                time_matmul(module, kind, name, *shape, batches)
    for storage, layout, shapes in ATTENTIONS:
        with Module(get_attention(storage, layout), target) as module:
            for shape in shapes:
                time_attention(module, storage, storage + layout, *shape)


if __name__ == "__main__":
    main(*sys.argv[1:])
