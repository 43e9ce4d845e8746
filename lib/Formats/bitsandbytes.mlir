// bitsandbytes keeps a block's greatest magnitude in a separate tensor; here
// it stands before the codes. As there, a byte's first element is its high
// nibble.

bq.declare "nf4" = #bq.format<elements = 64, bytes = 36,
  codes = #nf4_codes,
  absmax = f32 at 0,
  q = u4 at 32 + (i xor 1) * 4,
  value = absmax * codes[q],
  store absmax = greatest(abs(x)),
  store q = nearest(codes, select(absmax eq 0, 0, x / absmax))>
