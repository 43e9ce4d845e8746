// ggml's blocks of 32. Byte j of the nibbles holds elements j and j + 16.

bq.declare "q4_0" gguf 2 = #bq.format<elements = 32, bytes = 18,
  d = f16 at 0,
  q = u4 at 16 + (i mod 16) * 8 + (i floordiv 16) * 4,
  value = d * (q - 8)>

bq.declare "q4_1" gguf 3 = #bq.format<elements = 32, bytes = 20,
  d = f16 at 0,
  m = f16 at 16,
  q = u4 at 32 + (i mod 16) * 8 + (i floordiv 16) * 4,
  value = d * q + m>

bq.declare "q5_0" gguf 6 = #bq.format<elements = 32, bytes = 22,
  d = f16 at 0,
  high = u1 at 16 + i,
  low = u4 at 48 + (i mod 16) * 8 + (i floordiv 16) * 4,
  value = d * ((low or high shl 4) - 16)>

bq.declare "q5_1" gguf 7 = #bq.format<elements = 32, bytes = 24,
  d = f16 at 0,
  m = f16 at 16,
  high = u1 at 32 + i,
  low = u4 at 64 + (i mod 16) * 8 + (i floordiv 16) * 4,
  value = d * (low or high shl 4) + m>

bq.declare "q8_0" gguf 8 = #bq.format<elements = 32, bytes = 34,
  d = f16 at 0,
  q = i8 at 16 + i * 8,
  value = d * q>

// Bits 16 to 31 cache the block's sum, which decoding does not need.
bq.declare "q8_1" gguf 9 = #bq.format<elements = 32, bytes = 36,
  d = f16 at 0,
  q = i8 at 32 + i * 8,
  value = d * q>
