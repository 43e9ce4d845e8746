// E2M1 codes with a narrow float scale. As in ggml, the codes are doubled to
// make them integers, and the scale is halved.

// The scale is 2^(e - 128), which is subnormal for e below 2. ggml gives 255
// no special meaning, and lets the e of a block below 2^-125 wrap around.
bq.declare "mxfp4" gguf 39 = #bq.format<elements = 32, bytes = 17,
  codes = #e2m1_doubled,
  e = u8 at 0,
  d = f32(select(e lt 2, (e + 1) shl 21, (e - 1) shl 23)),
  q = u4 at 8 + (i mod 16) * 8 + (i floordiv 16) * 4,
  value = d * codes[q],
  top = greatest(abs(x)),
  store e = select(top eq 0, 0, exponent(top) + 125 and 255),
  store q = nearest(codes, x / d)>

// ggml ignores a scale's sign bit, and reads the byte 0x7F as zero. The other
// seven bits are an E4M3, which is 256 times the f16 with the same fields.
bq.declare "nvfp4" gguf 40 = #bq.format<elements = 64, bytes = 36,
  codes = #e2m1_doubled,
  e = u8 at (i floordiv 16) * 8,
  d = f16(select(e eq 127, 0, (e and 127) shl 7)) * 128.0,
  q = u4 at 32 + (i floordiv 16) * 64 + (i mod 8) * 8 + (i floordiv 8 mod 2) * 4,
  value = d * codes[q]>
