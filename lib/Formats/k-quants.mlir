// ggml's blocks of 256, whose sub-blocks have small integer scales.

bq.declare "q2_k" gguf 10 = #bq.format<elements = 256, bytes = 84,
  scale = u4 at (i floordiv 16) * 8,
  min = u4 at (i floordiv 16) * 8 + 4,
  q = u2 at 128 + (i floordiv 128) * 256 + (i mod 32) * 8 + (i floordiv 32 mod 4) * 2,
  d = f16 at 640,
  dmin = f16 at 656,
  value = d * scale * q - dmin * min>

bq.declare "q3_k" gguf 11 = #bq.format<elements = 256, bytes = 110,
  high = u1 at (i mod 32) * 8 + i floordiv 32,
  low = u2 at 256 + (i floordiv 128) * 256 + (i mod 32) * 8 + (i floordiv 32 mod 4) * 2,
  sub = i floordiv 16,
  scale_low = u4 at 768 + (sub mod 8) * 8 + (sub floordiv 8) * 4,
  scale_high = u2 at 832 + (sub mod 4) * 8 + (sub floordiv 4) * 2,
  d = f16 at 864,
  value = d * ((scale_low or scale_high shl 4) - 32) * ((low or high shl 2) - 4)>

// Sub-blocks 0-3 keep their six-bit scales and mins whole. Those of 4-7 take
// four bits from a third group of bytes, and two from the top of the others.
bq.declare "q4_k" gguf 12 = #bq.format<elements = 256, bytes = 144,
  d = f16 at 0,
  dmin = f16 at 16,
  byte = (i floordiv 32 mod 4) * 8,
  scale = select(i lt 128, u6 at 32 + byte, (u4 at 96 + byte) or (u2 at 38 + byte) shl 4),
  min = select(i lt 128, u6 at 64 + byte, (u4 at 100 + byte) or (u2 at 70 + byte) shl 4),
  q = u4 at 128 + (i floordiv 64) * 256 + (i mod 32) * 8 + (i floordiv 32 mod 2) * 4,
  value = d * scale * q - dmin * min>

bq.declare "q5_k" gguf 13 = #bq.format<elements = 256, bytes = 176,
  d = f16 at 0,
  dmin = f16 at 16,
  byte = (i floordiv 32 mod 4) * 8,
  scale = select(i lt 128, u6 at 32 + byte, (u4 at 96 + byte) or (u2 at 38 + byte) shl 4),
  min = select(i lt 128, u6 at 64 + byte, (u4 at 100 + byte) or (u2 at 70 + byte) shl 4),
  high = u1 at 128 + (i mod 32) * 8 + i floordiv 32,
  low = u4 at 384 + (i floordiv 64) * 256 + (i mod 32) * 8 + (i floordiv 32 mod 2) * 4,
  value = d * scale * (low or high shl 4) - dmin * min>

bq.declare "q6_k" gguf 14 = #bq.format<elements = 256, bytes = 210,
  low = u4 at (i floordiv 128) * 512 + (i mod 64) * 8 + (i floordiv 64 mod 2) * 4,
  high = u2 at 1024 + (i floordiv 128) * 256 + (i mod 32) * 8 + (i floordiv 32 mod 4) * 2,
  scale = i8 at 1536 + (i floordiv 16) * 8,
  d = f16 at 1664,
  value = d * scale * ((low or high shl 4) - 32)>

// The last 32 bytes cache sums of codes, which decoding does not need.
bq.declare "q8_k" gguf 15 = #bq.format<elements = 256, bytes = 292,
  d = f32 at 0,
  q = i8 at 32 + i * 8,
  value = d * q>
