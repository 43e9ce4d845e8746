// RUN: bq-opt %s --split-input-file --verify-diagnostics

// (C2)
// expected-error @below {{the key of 'sum(1 per x lt 0.0)' may depend only on 'i'}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = sum(1 per x lt 0)>

// -----

// (C3)
// expected-error @below {{for element 0, 'u8 at 30' reads bits 30 to 37, but the block has bits 0 to 31}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = 0, store u8 at 30 = 0>

// -----

// (C4)
// expected-error @below {{for element 0, 'sum(exponent(x) * 10000000)' may be -3000000000 to 2560000000, but integers must fit in 32 signed bits}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = sum(exponent(x) * 10000000) and 15>

// -----

// (C7)
// expected-error @below {{for element 0, 'u4 at i * 4' holds 0 to 15, but is given 0 to 16}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = trunc(x, 0, 16)>

// -----

// (C7)
// expected-error @below {{for element 0, 'u1 at 8 + i' holds 0 to 1, but is given 0 to 2}}
#f = #bq.format<elements = 2, bytes = 4, q = (u4 at i * 4) or (u1 at 8 + i) shl 4, value = q, store q = trunc(x, 0, 32)>

// -----

// (C7)
// expected-error @below {{'(u4 at i * 4) * 2' cannot be stored to: it is not a field of at most 32 bits, or bit planes joined by 'or' and 'shl'}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q * 2 = 0>

// -----

// (C8)
// expected-error @below {{for element 1, 'u16 at 0' gives bit 0 a second value}}
#f = #bq.format<elements = 2, bytes = 4, value = f16 at 0, store value = x>

// -----

// (C8)
// expected-error @below {{for element 0, 'u2 at 7' gives bit 7 a second value}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = 0, store u2 at 7 = 0>

// -----

// (C9)
// expected-error @below {{the encoder reads 'u8 at 8' before storing it}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = (u8 at 8) and 15>

// -----

// (C9)
// expected-error @below {{for element 1, nothing is stored in 'u4 at i * 4'}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store u6 at 0 = 0>

// -----

// expected-error @below {{what an integer stores must be an integer, but 'x' is a float}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = x>

// -----

// expected-error @below {{a key must be an integer, but 'x' is a float}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = sum(1 per x)>

// -----

// expected-error @below {{bounds are integer literals from -2^24 to 2^24, the lower first, but these are '15' and '0'}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = round(x, 15, 0)>

// -----

// expected-error @below {{bounds are integer literals from -2^24 to 2^24, the lower first, but these are '0' and 'i'}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = round(x, 0, i)>

// -----

// expected-error @below {{expected 3 operands, but found 1}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = round(x)>

// -----

// expected-error @below {{'nearest' needs a list of at most 256 finite numbers, which 'q' is not}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = nearest(q, x)>

// -----

// expected-error @below {{'floor' is not a function}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, store q = floor(x)>

// -----

// expected-error @below {{'abs' may appear only in an encoder, after 'value'}}
#f = #bq.format<elements = 2, bytes = 4, value = abs(f16 at 0)>

// -----

// expected-error @below {{'store' may appear only in an encoder, after 'value'}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at 0, store q = 0, value = q>

// -----

// expected-error @below {{'x' is not defined}}
#f = #bq.format<elements = 2, bytes = 4, value = x>

// -----

// expected-error @below {{'x' is an encoder's input, so a format with one cannot define it}}
#f = #bq.format<elements = 2, bytes = 4, x = u4 at 0, value = x, store x = 0>

// -----

// expected-error @below {{what follows 'value' is an encoder, which needs a 'store'}}
#f = #bq.format<elements = 2, bytes = 4, q = u4 at i * 4, value = q, scale = extreme(x)>

// -----

// expected-error @below {{'bits' needs a float type of at most 32 bits, not 'f64'}}
#f = #bq.format<elements = 1, bytes = 1, q = u8 at 0, value = q, store q = bits(f64, x)>

// -----

// expected-error @below {{'bits' needs a float type of at most 32 bits, not 'u8'}}
#f = #bq.format<elements = 1, bytes = 1, q = u8 at 0, value = q, store q = bits(u8, x)>

// -----

// expected-error @below {{'bits' may appear only in an encoder, after 'value'}}
#f = #bq.format<elements = 1, bytes = 1, q = u8 at 0, value = bits(f16, q)>

// -----

// (C7)
// expected-error @below {{holds 0 to 255, but is given 0 to 65535}}
#f = #bq.format<elements = 1, bytes = 1, q = u8 at 0, value = q, store q = bits(f16, x)>
