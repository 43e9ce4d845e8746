// E2M1 codes with a narrow float scale. As in ggml, the codes are doubled to
// make them integers, and the scale is halved.

// The scale is 2^(e - 128), which is subnormal for e below 2. ggml gives 255
// no special meaning.
bq.declare "mxfp4" gguf 39 = #bq.format<elements = 32, bytes = 17,
  codes = #e2m1_doubled,
  e = u8 at 0,
  d = f32(select(e lt 2, (e + 1) shl 21, (e - 1) shl 23)),
  q = u4 at 8 + (i mod 16) * 8 + (i floordiv 16) * 4,
  value = d * codes[q]>
