// ggml's codebook formats. The tables are in codebooks.mlir.

// Seven stored sign bits imply an eighth, which makes their parity even.
bq.declare "iq2_xs" gguf 17 = #bq.format<elements = 256, bytes = 74,
  grid = #iq2_xs_grid,
  parity = #even_parity,
  d = f16 at 0,
  entry = u9 at 16 + (i floordiv 8) * 16,
  signs = u7 at 25 + (i floordiv 8) * 16,
  scale = u4 at 528 + (i floordiv 16) * 4,
  sign = select(parity[signs] shr (i mod 8) and 1, -1.0, 1.0),
  value = d * (0.5 + scale) * 0.25 * grid[entry, i mod 8] * sign>

// The top nibbles of the four scale words make up the block's f16 scale.
bq.declare "iq1_m" gguf 29 = #bq.format<elements = 256, bytes = 56,
  grid = #iq1_grid,
  octet = i floordiv 8,
  entry = (u8 at octet * 8) or (u3 at 256 + octet * 4) shl 8,
  delta = select(u1 at 259 + octet * 4, -0.125, 0.125),
  scale = u3 at 384 + (i floordiv 64) * 16 + (i floordiv 16 mod 4) * 3,
  d = f16((u4 at 396) or (u4 at 412) shl 4 or (u4 at 428) shl 8 or (u4 at 444) shl 12),
  value = d * (2 * scale + 1) * (grid[entry, i mod 8] + delta)>
