// How safetensors checkpoints pack codes whose scales are in other tensors.
// Only the importer knows these names, so IR spells out the declarations.

// Streams of codes, the lowest bits first.
bq.declare "uint2" = #bq.format<elements = 4, bytes = 1, value = u2 at i * 2>
bq.declare "uint3" = #bq.format<elements = 8, bytes = 3, value = u3 at i * 3>
bq.declare "uint4" = #bq.format<elements = 2, bytes = 1, value = u4 at i * 4>
bq.declare "uint8" = #bq.format<elements = 1, bytes = 1, value = u8 at 0>
bq.declare "int4" = #bq.format<elements = 2, bytes = 1, value = i4 at i * 4>

// compressed-tensors adds half the range to make a code unsigned.
bq.declare "biased2" = #bq.format<elements = 4, bytes = 1,
  value = (u2 at i * 2) - 2>
bq.declare "biased4" = #bq.format<elements = 2, bytes = 1,
  value = (u4 at i * 4) - 8>
bq.declare "biased8" = #bq.format<elements = 1, bytes = 1,
  value = (u8 at 0) - 128>

// AWQ's words hold elements 0, 2, 4, 6, 1, 3, 5, 7.
bq.declare "reordered_uint4" = #bq.format<elements = 8, bytes = 4,
  value = u4 at (i mod 2) * 16 + (i floordiv 2) * 4>
bq.declare "reordered_int4" = #bq.format<elements = 8, bytes = 4,
  value = i4 at (i mod 2) * 16 + (i floordiv 2) * 4>

// The first version of GPTQ stores zero points less one. It subtracts from all
// the fields of a word at once, so a zero point of 0 borrows from the next.
bq.declare "decremented2" = #bq.format<elements = 16, bytes = 4,
  below = (1 shl i * 2) - 1,
  carry = ((u30 at 0) and below) + (357913941 and below) shr i * 2,
  value = (u2 at i * 2) + 1 + carry and 3>
bq.declare "decremented4" = #bq.format<elements = 8, bytes = 4,
  below = (1 shl i * 4) - 1,
  carry = ((u28 at 0) and below) + (17895697 and below) shr i * 4,
  value = (u4 at i * 4) + 1 + carry and 15>
bq.declare "decremented8" = #bq.format<elements = 4, bytes = 4,
  below = (1 shl i * 8) - 1,
  carry = ((u24 at 0) and below) + (65793 and below) shr i * 8,
  value = (u8 at i * 8) + 1 + carry and 255>
// With three bits, each field wraps around on its own.
bq.declare "decremented3" = #bq.format<elements = 8, bytes = 3,
  value = (u3 at i * 3) + 1 and 7>

bq.declare "e2m1" = #bq.format<elements = 2, bytes = 1,
  codes = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0,
           -0.0, -0.5, -1.0, -1.5, -2.0, -3.0, -4.0, -6.0],
  value = codes[u4 at i * 4]>

// bitsandbytes' indices into a table that the checkpoint holds.
bq.declare "swapped_uint4" = #bq.format<elements = 2, bytes = 1,
  value = u4 at (i xor 1) * 4>

// What activations with a static integer scale round to.
bq.declare "rounded_int8" = #bq.format<elements = 1, bytes = 1,
  q = i8 at 0, value = q, store q = roundeven(x, -128, 127)>
