// ipex-llm's formats. Its type ids clash with GGUF's, so these have none.

// Byte j of the nibbles holds elements j and j + 32.
bq.declare "sym_int4" = #bq.format<elements = 64, bytes = 34,
  d = f16 at 0,
  q = u4 at 16 + (i mod 32) * 8 + (i floordiv 32) * 4,
  value = d * (q - 8),
  scale = extreme(x) / -8,
  store d = scale,
  store q = trunc(x * inverse(scale) + 8.5, 0, 15)>

bq.declare "asym_int4" = #bq.format<elements = 64, bytes = 36,
  d = f16 at 0,
  m = f16 at 16,
  q = u4 at 32 + (i mod 32) * 8 + (i floordiv 32) * 4,
  value = d * q + m,
  scale = (greatest(x) - least(x)) / 15,
  store d = scale,
  store m = least(x),
  store q = trunc((x - least(x)) * inverse(scale) + 0.5, 0, 15)>

bq.declare "sym_int8" = #bq.format<elements = 64, bytes = 66,
  d = f16 at 0,
  q = i8 at 16 + i * 8,
  value = d * q,
  scale = greatest(abs(x)) / 127,
  store d = scale,
  store q = round(x * inverse(scale), -127, 127)>

// Its KV cache keeps the high byte of an f16, and reads back the middle of the
// interval that the byte stands for.
bq.declare "f8_e5m2_truncated" = #bq.format<elements = 1, bytes = 1,
  high = u8 at 0,
  value = f16(high shl 8 or 128),
  store high = bits(f16, x) shr 8>
