// Random bits would often make the scale NaN, huge or subnormal, and sometimes
// divide by zero.
bq.declare "divided" = #bq.format<elements = 16, bytes = 13,
  d = f32 at 0,
  divisor = u3 at 32,
  q = i4 at 40 + i * 4,
  value = d / divisor * q>
