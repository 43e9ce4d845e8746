// ggml's blocks of 32. Byte j of the nibbles holds elements j and j + 16.

bq.declare "q4_0" gguf 2 = #bq.format<elements = 32, bytes = 18,
  d = f16 at 0,
  q = u4 at 16 + (i mod 16) * 8 + (i floordiv 16) * 4,
  value = d * (q - 8),
  scale = extreme(x) / -8,
  store d = scale,
  store q = trunc(x * inverse(scale) + 8.5, 0, 15)>

bq.declare "q4_1" gguf 3 = #bq.format<elements = 32, bytes = 20,
  d = f16 at 0,
  m = f16 at 16,
  q = u4 at 32 + (i mod 16) * 8 + (i floordiv 16) * 4,
  value = d * q + m,
  scale = (greatest(x) - least(x)) / 15,
  store d = scale,
  store m = least(x),
  store q = trunc((x - least(x)) * inverse(scale) + 0.5, 0, 15)>

bq.declare "q5_0" gguf 6 = #bq.format<elements = 32, bytes = 22,
  d = f16 at 0,
  high = u1 at 16 + i,
  low = u4 at 48 + (i mod 16) * 8 + (i floordiv 16) * 4,
  q = low or high shl 4,
  value = d * (q - 16),
  scale = extreme(x) / -16,
  store d = scale,
  store q = trunc(x * inverse(scale) + 16.5, 0, 31)>

bq.declare "q5_1" gguf 7 = #bq.format<elements = 32, bytes = 24,
  d = f16 at 0,
  m = f16 at 16,
  high = u1 at 32 + i,
  low = u4 at 64 + (i mod 16) * 8 + (i floordiv 16) * 4,
  q = low or high shl 4,
  value = d * q + m,
  scale = (greatest(x) - least(x)) / 31,
  store d = scale,
  store m = least(x),
  store q = trunc((x - least(x)) * inverse(scale) + 0.5, 0, 31)>

bq.declare "q8_0" gguf 8 = #bq.format<elements = 32, bytes = 34,
  d = f16 at 0,
  q = i8 at 16 + i * 8,
  value = d * q,
  scale = greatest(abs(x)) / 127,
  store d = scale,
  store q = round(x * inverse(scale), -127, 127)>

// Bits 16 to 31 cache the block's sum, which decoding does not need.
bq.declare "q8_1" gguf 9 = #bq.format<elements = 32, bytes = 36,
  d = f16 at 0,
  q = i8 at 32 + i * 8,
  value = d * q,
  scale = greatest(abs(x)) / 127,
  store d = scale,
  store q = round(x * inverse(scale), -127, 127),
  store f16 at 16 = sum(q) * scale>
