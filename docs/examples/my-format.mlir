// Four bits with one scale for 64 weights, for tools/evaluate-format.

bq.declare "my_q4" = #bq.format<elements = 64, bytes = 34,
  d = f16 at 0,
  q = u4 at 16 + 4 * i,
  value = d * (q - 8),
  scale = extreme(x) / -8,
  store d = scale,
  store q = trunc(x * inverse(scale) + 8.5, 0, 15)>
