# RUN: %python %s
"""Runs random scripts of cache ops through the C interface, against a model.

Each script is one call that works on two caches, and many fail part of the way
through. For more scripts, set BQ_SEEDS=FIRST:END.
"""

import collections
import copy
import os
import sys

import numpy as np
from library import CACHE_FULL, INVALID_ARGUMENT, Failure, Machine

APPEND, WRITE, TRUNCATE, RESERVE, SET_PAGES, FORK, FAIL = range(7)
SEQUENCES, PAGE, WINDOW, HEADROOM, ROW = 3, 32, 20, 5, 6
KEYS, VALUES = "tensor<?x2x3xf32>", "tensor<?x2x1xf32>"

PAGED_CASES = f"""
  case {FORK} {{
    bq.cache.fork %cache[%s] to %t : !kv
    scf.yield
  }}
  case {SET_PAGES} {{
    %row = tensor.extract_slice %rows[%step, 0] [1, {ROW}] [1, 1]
        : tensor<?x{ROW}xi32> to tensor<{ROW}xi32>
    bq.cache.set_pages %cache[%s], %row length %n : !kv, tensor<{ROW}xi32>
    scf.yield
  }}"""

PAGED_FUNCTIONS = """
func.func @pages(%cache: !kv, %s: index, %n: index) -> tensor<?xi32> {
  %row = bq.cache.pages %cache[%s] count %n : !kv
  return %row : tensor<?xi32>
}
func.func @set_pages(%cache: !kv, %s: index, %row: tensor<?xi32>, %n: index) {
  bq.cache.set_pages %cache[%s], %row length %n : !kv, tensor<?xi32>
  return
}"""


def get_module(layout):
    """A step is: the op, the cache, a sequence, another, a position, a count and
    a number. Stores go to both sequences, and count up from that number."""
    fields = "".join(
        f"    %i{n} = arith.constant {n} : index\n"
        f"    %{name} = tensor.extract %script[%step, %i{n}] : tensor<?x7xindex>\n"
        for n, name in enumerate(["op", "which", "s", "t", "at", "n", "number"])
    )
    k, v, paged = "tensor<2x?x2x3xf32>", "tensor<2x?x2x1xf32>", "paged" in layout
    return f"""
!kv = !bq.cache<2, keys = 3 x f32, values = 1 x f32{layout}>
func.func @make(%capacity: index, %sequences: index) -> !kv {{
  %cache = bq.cache.create %capacity sequences %sequences : !kv
  return %cache : !kv
}}
func.func @measure(%cache: !kv, %s: index) -> (index, index) {{
  %capacity = bq.cache.capacity %cache : !kv
  %length = bq.cache.length %cache[%s] : !kv
  return %capacity, %length : index, index
}}
func.func @fetch(%cache: !kv, %s: index, %at: index, %n: index) -> ({KEYS}, {VALUES}) {{
  %k, %v = bq.cache.read %cache[%s] from %at count %n : !kv
  return %k, %v : {KEYS}, {VALUES}
}}
{PAGED_FUNCTIONS * paged}
func.func private @choose(%which: index, %a: !kv, %b: !kv) -> !kv {{
  %second = arith.index_cast %which : index to i1
  %cache = scf.if %second -> !kv {{ scf.yield %b : !kv }} else {{ scf.yield %a : !kv }}
  return %cache : !kv
}}
func.func @run(%a: !kv, %b: !kv, %script: tensor<?x7xindex>, %rows: tensor<?x{ROW}xi32>) {{
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %steps = tensor.dim %script, %zero : tensor<?x7xindex>
  scf.for %step = %zero to %steps step %one {{
{fields}
    %cache = func.call @choose(%which, %a, %b) : (index, !kv, !kv) -> !kv
    %pair = tensor.from_elements %s, %t : tensor<2xindex>
    %list = arith.index_cast %pair : tensor<2xindex> to tensor<2xi32>
    %count = arith.maxsi %n, %zero : index
    %k = tensor.generate %count {{
    ^bb0(%row: index, %token: index, %head: index, %column: index):
      %x = affine.apply affine_map<(n, r, t) -> (n + r * 100 + t)>(%number, %row, %token)
      %integer = arith.index_cast %x : index to i32
      %float = arith.sitofp %integer : i32 to f32
      tensor.yield %float : f32
    }} : {k}
    %v = tensor.extract_slice %k[0, 0, 0, 0] [2, %count, 2, 1] [1, 1, 1, 1] : {k} to {v}
    scf.index_switch %op
    case {APPEND} {{
      bq.cache.append %cache[%list : tensor<2xi32>], %k, %v : !kv, {k}, {v}
      scf.yield
    }}
    case {WRITE} {{
      bq.cache.write %cache[%list : tensor<2xi32>], %k, %v at(%at : index) : !kv, {k}, {v}
      scf.yield
    }}
    case {TRUNCATE} {{
      bq.cache.truncate %cache[%s] to %at : !kv
      scf.yield
    }}
    case {RESERVE} {{
      bq.cache.reserve %cache, %n headroom {HEADROOM} : !kv
      scf.yield
    }}{PAGED_CASES * paged}
    default {{
      %false = arith.constant false
      cf.assert %false, "the script says to fail"
    }}
  }}
  return
}}"""


def require(condition, cause, status=INVALID_ARGUMENT):
    if not condition:
        raise Failure(status, cause)


class Contiguous:
    """Holds a number for each token."""

    layout = ""

    def __init__(self, capacity):
        self.capacity = capacity
        self.tokens = [[] for _ in range(SEQUENCES)]
        self.first = [0] * SEQUENCES

    def get_tokens(self, s):
        require(0 <= s < SEQUENCES, f"there is no sequence {s} in a cache of")
        return self.tokens[s]

    def store(self, s, at, tokens):
        require(at + len(tokens) <= self.capacity, "whose capacity is", CACHE_FULL)
        self.tokens[s][at : at + len(tokens)] = tokens

    def truncate(self, s, length):
        require(0 <= length <= len(self.get_tokens(s)), f"truncate to is {length},")
        self.tokens[s] = self.tokens[s][:length]
        self.first[s] = min(self.first[s], length)

    def grow(self, capacity):
        self.capacity = capacity

    def run(self, step, row):
        op, _, s, t, at, n, number = step
        if op == TRUNCATE:
            self.truncate(s, at)
        elif op == RESERVE and n > self.capacity:
            self.grow(n + HEADROOM)
        elif op == SET_PAGES:
            self.set_pages(s, row, n)
        elif op == FORK:
            self.fork(s, t)
        require(op != FAIL, "the script says to fail")
        for index, sequence in enumerate([s, t] if op in (APPEND, WRITE) else []):
            length = len(self.get_tokens(sequence))
            require(index == 0 or s != t, f"stores to sequence {s} twice")
            begin = length if op == APPEND else at
            require(self.first[sequence] <= begin <= length, f"write at is {begin},")
            if n > 0:
                self.store(
                    sequence, begin, [number + index * 100 + i for i in range(n)]
                )

    def check_tokens(self, library, cache, s, first, tokens):
        for actual in library.fetch(cache, s, first, len(tokens)):
            assert (actual == np.reshape(tokens, (-1, 1, 1))).all(), (actual, tokens)

    def check(self, library, cache):
        for s, first in enumerate(self.first):
            tokens = self.get_tokens(s)
            assert library.measure(cache, s) == [self.capacity, len(tokens)]
            self.check_tokens(library, cache, s, first, tokens[first:])


class Window(Contiguous):
    layout = f", window = {WINDOW}"

    def store(self, s, at, tokens):
        require(len(tokens) <= self.capacity, "whose capacity is", CACHE_FULL)
        self.tokens[s][at : at + len(tokens)] = tokens
        self.first[s] = max(self.first[s], at + len(tokens) - WINDOW - self.capacity)


class Paged(Contiguous):
    layout = f", paged = {PAGE}"

    def __init__(self, capacity):
        super().__init__(capacity)
        self.rows, self.lengths = [[] for _ in range(SEQUENCES)], [0] * SEQUENCES
        self.pool, self.caller_owns_pages = [], False
        self.grow(capacity)

    def get_tokens(self, s):
        super().get_tokens(s)
        return [x for page in self.rows[s] for x in self.pool[page]][: self.lengths[s]]

    def grow(self, capacity):
        while len(self.pool) * PAGE < capacity:
            self.pool.append([0] * PAGE)
        self.capacity = len(self.pool) * PAGE

    def store(self, s, at, tokens):
        row = self.rows[s]
        for position, token in enumerate(tokens, at):
            column, slot = divmod(position, PAGE)
            used = [page for pages in self.rows for page in pages]
            if self.caller_owns_pages:
                require(column < len(row), f"needs more than the {column} pages in its")
                require(used.count(row[column]) == 1, f"write to page {row[column]},")
            elif column == len(row) or used.count(row[column]) > 1:
                free = set(range(len(self.pool))) - set(used)
                require(free, "needs a page, but all", CACHE_FULL)
                if column < len(row):
                    self.pool[min(free)] = list(self.pool[row[column]])
                row[column : column + 1] = [min(free)]
            self.pool[row[column]][slot] = token
        self.lengths[s] = max(self.lengths[s], at + len(tokens))

    def truncate(self, s, length):
        super().truncate(s, length)
        self.lengths[s] = length
        del self.rows[s][-(-length // PAGE) :]

    def set_pages(self, s, row, length):
        self.get_tokens(s)
        row = list(row)
        while row and row[-1] == -1:
            row.pop()
        require(len(row) <= len(self.pool), f"pages in a row is {len(row)},")
        require(0 <= length <= len(row) * PAGE, f"a row's sequence is {length},")
        for page in row:
            require(0 <= page < len(self.pool), f"of the block table is {page},")
        self.rows[s], self.lengths[s] = row, length
        self.caller_owns_pages = True

    def fork(self, s, t):
        length = len(self.get_tokens(s))
        if s != t:
            self.rows[t], self.lengths[t] = self.rows[s][: -(-length // PAGE)], length

    def check(self, library, cache):
        super().check(library, cache)
        for s, row in enumerate(self.rows):
            assert library.pages(cache, s, len(row) + 2).tolist() == [*row, -1, -1]
        if not self.caller_owns_pages:
            return
        # A sequence that scripts never name shows free pages and unused slots.
        library.set_pages(cache, SEQUENCES, range(len(self.pool)), self.capacity)
        self.check_tokens(library, cache, SEQUENCES, 0, np.ravel(self.pool))
        library.set_pages(cache, SEQUENCES, [], 0)


def draw_step(models, rng):
    """Mostly makes sense for the caches as they are."""

    def near(low, high):
        stray = rng.random() < 0.04
        return int(
            rng.choice([low - 1, high + 1]) if stray else rng.integers(low, high + 1)
        )

    which = rng.integers(2)
    model = models[which]
    # The first cache keeps its pages, and the second is given up at some point.
    paged = isinstance(model, Paged)
    setting = paged and which * (4 if model.caller_owns_pages else 0.4)
    odds = np.array([8, 4, 4, 1, setting, 3 * paged, 2])
    op = rng.choice(7, p=odds / odds.sum())
    s, t = rng.permutation(SEQUENCES)[:2]
    lengths = [len(model.get_tokens(n)) for n in ([s, t] if op == WRITE else [s])]
    at, n = near(max(min(lengths) - 70, 0), min(lengths)), near(0, rng.choice([2, 50]))
    row = [-1] * ROW
    if op == RESERVE:
        n = near(model.capacity - 9, model.capacity + 30)
    if op == SET_PAGES:
        count = rng.integers(ROW + 1)
        row[:count] = [near(0, max(len(model.pool) - 1, 0)) for _ in range(count)]
        n = near(0, count * PAGE)
    if rng.random() < 0.04:
        s = rng.choice([-1, t, SEQUENCES + 1])
    return [op, which, s, t, at, n, 1000 * rng.integers(1, 1000)], row


def run_script(library, caches, models, rng):
    """Returns the models after one call, and its status."""
    changed, script, expected = copy.deepcopy(models), [], Failure(0, "")
    try:
        for _ in range(rng.integers(1, 6)):
            step, row = draw_step(changed, rng)
            script.append((step, row))
            changed[step[1]].run(step, row)
    except Failure as failure:
        changed, expected = models, failure
    actual = Failure(0, "")
    try:
        library.run(*caches, *zip(*script, strict=True))
    except Failure as failure:
        actual = failure
    assert actual.status == expected.status, (script, actual, expected)
    assert str(expected) in str(actual), (script, actual, expected)
    for model, cache in zip(changed, caches, strict=True):
        model.check(library, cache)
    return changed, actual.status


machine = Machine(*sys.argv[1:])
for kind in Contiguous, Window, Paged:
    statuses = collections.Counter()
    with machine.load(get_module(kind.layout)) as library:
        for seed in range(*map(int, os.environ.get("BQ_SEEDS", "0:8").split(":"))):
            rng = np.random.default_rng(seed)
            capacities = rng.integers(0, 300 if kind is Paged else 60, 2)
            caches = [library.make(n, SEQUENCES + 1) for n in capacities]
            models = list(map(kind, capacities))
            for _ in range(80):
                models, status = run_script(library, caches, models, rng)
                statuses[status] += 1
            for cache in caches:
                library.destroy(cache)
        assert set(statuses) == {0, INVALID_ARGUMENT, CACHE_FULL}, statuses
