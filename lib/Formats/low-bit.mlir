// Formats of one or two bits to an element.

// A byte is a base-3 fraction of five digits (four in the last four bytes).
// A wrapping multiply brings the wanted digit to the top.
bq.declare "tq1_0" gguf 34 = #bq.format<elements = 256, bytes = 54,
  powers = [1, 3, 9, 27, 81],
  byte = select(i lt 160, i mod 32, select(i lt 240, 32 + i mod 16, 48 + i mod 4)),
  digit = select(i lt 160, i floordiv 32,
                 select(i lt 240, (i - 160) floordiv 16, (i - 240) floordiv 4)),
  fraction = (u8 at byte * 8) * powers[digit] and 255,
  d = f16 at 416,
  value = d * ((fraction * 3 shr 8) - 1),
  scale = greatest(abs(x)),
  store d = scale,
  trit = round(x * inverse(scale), -1, 1) + 1,
  store u8 at byte * 8 =
    (sum(trit * powers[4 - digit] per byte) * 256 + 242) floordiv 243>

bq.declare "tq2_0" gguf 35 = #bq.format<elements = 256, bytes = 66,
  q = u2 at (i floordiv 128) * 256 + (i mod 32) * 8 + (i floordiv 32 mod 4) * 2,
  d = f16 at 512,
  value = d * (q - 1),
  scale = greatest(abs(x)),
  store d = scale,
  store q = round(x * inverse(scale), -1, 1) + 1>

bq.declare "q1_0" gguf 41 = #bq.format<elements = 128, bytes = 18,
  d = f16 at 0,
  positive = u1 at 16 + i,
  value = select(positive, d, -d),
  store d = sum(abs(x)) / 128,
  store positive = (x lt 0) xor 1>

// Where the scale has no finite inverse, ggml stores the lowest code.
bq.declare "q2_0" gguf 42 = #bq.format<elements = 64, bytes = 18,
  d = f16 at 0,
  q = u2 at 16 + i * 2,
  value = d * (q - 1),
  scale = greatest(abs(x)),
  store d = scale,
  store q = round(max(x * inverse(scale), -1), -1, 2) + 1>
