// ggml's codebook formats. The tables are in codebooks.mlir.

bq.declare "iq1_s" gguf 19 = #bq.format<elements = 256, bytes = 50,
  grid = #iq1_grid,
  d = f16 at 0,
  word = 272 + (i floordiv 32) * 16,
  entry = (u8 at 16 + (i floordiv 8) * 8) or (u3 at word + (i floordiv 8 mod 4) * 3) shl 8,
  scale = u3 at word + 12,
  delta = select(u1 at word + 15, -0.125, 0.125),
  value = d * (2 * scale + 1) * (grid[entry, i mod 8] + delta)>

// The top nibbles of the four scale words make up the block's f16 scale.
bq.declare "iq1_m" gguf 29 = #bq.format<elements = 256, bytes = 56,
  grid = #iq1_grid,
  octet = i floordiv 8,
  entry = (u8 at octet * 8) or (u3 at 256 + octet * 4) shl 8,
  delta = select(u1 at 259 + octet * 4, -0.125, 0.125),
  scale = u3 at 384 + (i floordiv 64) * 16 + (i floordiv 16 mod 4) * 3,
  d = f16((u4 at 396) or (u4 at 412) shl 4 or (u4 at 428) shl 8 or (u4 at 444) shl 12),
  value = d * (2 * scale + 1) * (grid[entry, i mod 8] + delta)>

// Here and below, seven stored sign bits imply an eighth, which makes their
// parity even.
bq.declare "iq2_xxs" gguf 16 = #bq.format<elements = 256, bytes = 66,
  grid = #iq2_xxs_grid,
  parity = #even_parity,
  d = f16 at 0,
  words = 16 + (i floordiv 32) * 64,
  entry = u8 at words + (i floordiv 8 mod 4) * 8,
  signs = u7 at words + 32 + (i floordiv 8 mod 4) * 7,
  scale = u4 at words + 60,
  sign = select(parity[signs] shr (i mod 8) and 1, -1.0, 1.0),
  value = d * (0.5 + scale) * 0.25 * grid[entry, i mod 8] * sign>

bq.declare "iq2_xs" gguf 17 = #bq.format<elements = 256, bytes = 74,
  grid = #iq2_xs_grid,
  parity = #even_parity,
  d = f16 at 0,
  entry = u9 at 16 + (i floordiv 8) * 16,
  signs = u7 at 25 + (i floordiv 8) * 16,
  scale = u4 at 528 + (i floordiv 16) * 4,
  sign = select(parity[signs] shr (i mod 8) and 1, -1.0, 1.0),
  value = d * (0.5 + scale) * 0.25 * grid[entry, i mod 8] * sign>

bq.declare "iq2_s" gguf 22 = #bq.format<elements = 256, bytes = 82,
  grid = #iq2_s_grid,
  d = f16 at 0,
  entry = (u8 at 16 + (i floordiv 8) * 8) or (u2 at 528 + (i floordiv 8) * 2) shl 8,
  sign = select(u1 at 272 + i, -1.0, 1.0),
  scale = u4 at 592 + (i floordiv 16) * 4,
  value = d * (0.5 + scale) * 0.25 * grid[entry, i mod 8] * sign>

bq.declare "iq3_xxs" gguf 18 = #bq.format<elements = 256, bytes = 98,
  grid = #iq3_xxs_grid,
  parity = #even_parity,
  d = f16 at 0,
  entry = u8 at 16 + (i floordiv 4) * 8,
  word = 528 + (i floordiv 32) * 32,
  signs = u7 at word + (i floordiv 8 mod 4) * 7,
  scale = u4 at word + 28,
  sign = select(parity[signs] shr (i mod 8) and 1, -1.0, 1.0),
  value = d * (0.5 + scale) * 0.5 * grid[entry, i mod 4] * sign>

bq.declare "iq3_s" gguf 21 = #bq.format<elements = 256, bytes = 110,
  grid = #iq3_s_grid,
  d = f16 at 0,
  entry = (u8 at 16 + (i floordiv 4) * 8) or (u1 at 528 + i floordiv 4) shl 8,
  sign = select(u1 at 592 + i, -1.0, 1.0),
  scale = u4 at 848 + (i floordiv 32) * 4,
  value = d * (2 * scale + 1) * grid[entry, i mod 4] * sign>

bq.declare "iq4_nl" gguf 20 = #bq.format<elements = 32, bytes = 18,
  codes = #iq4_codes,
  d = f16 at 0,
  q = u4 at 16 + (i mod 16) * 8 + (i floordiv 16) * 4,
  value = d * codes[q]>

bq.declare "iq4_xs" gguf 23 = #bq.format<elements = 256, bytes = 136,
  codes = #iq4_codes,
  d = f16 at 0,
  sub = i floordiv 32,
  scale = (u4 at 32 + sub * 4) or (u2 at 16 + sub * 2) shl 4,
  q = u4 at 64 + sub * 128 + (i mod 16) * 8 + (i floordiv 16 mod 2) * 4,
  value = d * (scale - 32) * codes[q]>
