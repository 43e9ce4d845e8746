// RUN: bq-opt %s --split-input-file --verify-roundtrip --mlir-print-local-scope | FileCheck %s

// Formats are compared by structure, so names and spacing do not matter.
// CHECK: "renamed" = #bq.format<q4_0>
bq.declare "renamed" = #bq.format<elements = 32, bytes = 18,
  half = i floordiv 16, unused = u1 at 0,
  value = f16(u16 at 0) * ((u4 at 16 + i mod 16 * 8 + half * 4) - 8),
  step = extreme(x) / -8.0,
  store f16 at 0 = step,
  store u4 at 16 + i mod 16 * 8 + half * 4 = trunc(x * inverse(step) + 8.5, 0, 15)>

// -----

// Only parentheses that change the meaning survive.
// CHECK: value = float(t0 or t0 xor t0 and t0 shl 1 + 2 * 3)
bq.declare "loose" = #bq.format<elements = 1, bytes = 1, q = u2 at 0,
  value = q or (q xor (q and (q shl (1 + (2 * 3)))))>
// CHECK: value = float(((t0 or 1) and 3) * (t0 - (t0 - 1)) shr (t0 lt 2))
bq.declare "tight" = #bq.format<elements = 1, bytes = 1, q = u2 at 0,
  value = (((q or 1) and 3) * (q - (q - 1))) shr (q lt 2)>

// -----

// Integers turn into floats where they meet one, and under '/'.
// CHECK: value = (t0 + 1.0) * float(t1 - 1) + float(t1) / 3.0
bq.declare "mixed" = #bq.format<elements = 1, bytes = 3, d = bf16 at 0, q = u8 at 16,
  value = (d + 1) * (q - 1) + q / 3>

// -----

// CHECK: value = select(t0, 16777216.0, -0.1) + 1.0e-10 - -(t1) * float(-2147483648 + t0)
bq.declare "literals" = #bq.format<elements = 1, bytes = 5, q = u1 at 32, d = f32 at 0,
  value = select(q, 16777216.0, -0.1) + 1.0e-10 - -d * (-2147483648 + q)>

// -----

// Lists and dense tables of any width become i32 or f32.
// CHECK: t1 = dense<[-1, 200]> : tensor<2xi32>
// CHECK-SAME: t2 = dense<{{\[\[}}1, 2], [3, 255]]> : tensor<2x2xi32>
// CHECK-SAME: t3 = dense<[1.000000e+00, 5.000000e-01]> : tensor<2xf32>
// CHECK-SAME: value = float(t1[t0] + t2[t0, i]) * t3[t0]
#grid = dense<[[1, 2], [3, 255]]> : tensor<2x2xui8>
bq.declare "tables" = #bq.format<elements = 2, bytes = 1,
  list = [-1, 200], grid = #grid, floats = [1, 0.5], q = u1 at i,
  value = (list[q] + grid[q, i]) * floats[q]>

// -----

// Only a parenthesis makes a name a function.
// CHECK: value = [[D:t[0-9]+]] * float([[Q:t[0-9]+]])
// CHECK-SAME: store [[D]] = max(greatest(abs(x) per {{t[0-9]+}}), 1.0)
// CHECK-SAME: store [[Q]] = roundeven(x / [[D]], 0, 7)
// CHECK-SAME: store t{{[0-9]+}} = sum([[Q]]) + least(x lt 0.0)
bq.declare "functions" = #bq.format<elements = 4, bytes = 7,
  max = f16 at i floordiv 2 * 16,
  q = (u2 at 32 + i * 2) or (u1 at 40 + i) shl 2,
  value = max * q,
  store max = max(greatest(abs(x) per i floordiv 2), 1),
  store q = roundeven(x / max, 0, 7),
  store u8 at 48 = sum(q) + least(x lt 0)>

// -----

// CHECK: value = t1[t0], store t0 = nearest(t1, x)>
bq.declare "nearest" = #bq.format<elements = 1, bytes = 1,
  codes = [0.5, 2.0], q = u1 at 0, value = codes[q], store q = nearest(codes, x)>

// CHECK: value = bf16 at 8, store value = x>
bq.declare "padded" = #bq.format<elements = 1, bytes = 3, value = bf16 at 8, store value = x>

// -----

// CHECK: store {{.*}} = bits(bf16, x * 2.0) shr 4>
bq.declare "bits" = #bq.format<elements = 1, bytes = 2,
  high = u12 at 0, value = bf16(high shl 4), store high = bits(bf16, x * 2) shr 4>
