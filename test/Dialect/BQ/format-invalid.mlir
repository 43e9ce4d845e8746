// RUN: bq-opt %s --split-input-file --verify-diagnostics

// (C1)
// expected-error @below {{a block has 1 to 1024 elements and 1 to 8192 bytes, but this one has 0 and 18}}
#f = #bq.format<elements = 0, bytes = 18, value = 1>

// -----

// (C1)
// expected-error @below {{a block has 1 to 1024 elements and 1 to 8192 bytes, but this one has 32 and 8193}}
#f = #bq.format<elements = 32, bytes = 8193, value = 1>

// -----

// (C2)
// expected-error @below {{the offset of 'u4 at (u3 at 0)' reads the block, but may depend only on 'i'}}
#f = #bq.format<elements = 32, bytes = 18, value = u4 at (u3 at 0)>

// -----

// (C3)
// expected-error @below {{for element 31, 'u4 at 17 + i * 4' reads bits 141 to 144, but the block has bits 0 to 143}}
#f = #bq.format<elements = 32, bytes = 18, value = u4 at 17 + i * 4>

// -----

// (C3)
// expected-error @below {{for element 0, 'u1 at i - 1' reads bits -1, but the block has bits 0 to 143}}
#f = #bq.format<elements = 32, bytes = 18, value = u1 at i - 1>

// -----

// (C4)
// expected-error @below {{for element 2, '(u30 at 0) * (i + 1)' may be 0 to 3221225469, but integers must fit in 32 signed bits}}
#f = #bq.format<elements = 32, bytes = 18, value = (u30 at 0) * (i + 1)>

// -----

// (C5)
// expected-error @below {{for element 0, '1 shr (u6 at 0)' shifts by 0 to 63 bits, but a shift must be by 0 to 31}}
#f = #bq.format<elements = 32, bytes = 18, value = 1 shr (u6 at 0)>

// -----

// (C5)
// expected-error @below {{for element 0, '8 mod i' divides by 0, but a divisor must be positive}}
#f = #bq.format<elements = 32, bytes = 18, value = 8 mod i>

// -----

// (C6)
// expected-error @below {{for element 0, 'table[u2 at 0]' has index 0 to 3, but the table has 3 entries}}
#f = #bq.format<elements = 32, bytes = 18, t = [1, 2, 3], value = t[u2 at 0]>

// -----

// expected-error @below {{no built-in format is named 'q4_9'}}
#f = #bq.format<q4_9>

// -----

// expected-error @below {{expected ',' and more definitions, ending with 'value'}}
#f = #bq.format<elements = 32, bytes = 18, d = f16 at 0>

// -----

// expected-error @below {{'d' is not defined}}
#f = #bq.format<elements = 32, bytes = 18, value = d>

// -----

// expected-error @below {{'d' is defined twice}}
#f = #bq.format<elements = 32, bytes = 18, d = 1, d = 2, value = d>

// -----

// expected-error @below {{'u4' is a reserved word}}
#f = #bq.format<elements = 32, bytes = 18, u4 = 1, value = 1>

// -----

// expected-error @below {{expected an expression}}
#f = #bq.format<elements = 32, bytes = 18, value = 1 + >

// -----

// expected-error @below {{an integer field is u1 to u31 or i1 to i32, not u32}}
#f = #bq.format<elements = 32, bytes = 18, value = u32 at 0>

// -----

// expected-error @below {{an operand of 'and' must be an integer, but 'f16 at 0' is a float}}
#f = #bq.format<elements = 32, bytes = 18, d = f16 at 0, value = d and 1>

// -----

// expected-error @below {{a condition must be an integer, but '0.5' is a float}}
#f = #bq.format<elements = 32, bytes = 18, value = select(0.5, 1, 2)>

// -----

// expected-error @below {{an offset must be an integer, but 'float(i) / 2.0' is a float}}
#f = #bq.format<elements = 32, bytes = 18, value = u4 at i / 2>

// -----

// expected-error @below {{an index must be an integer, but '1.0' is a float}}
#f = #bq.format<elements = 32, bytes = 18, t = [1, 2], value = t[1.0]>

// -----

// expected-error @below {{the bits of a float must be an integer, but '1.0' is a float}}
#f = #bq.format<elements = 32, bytes = 18, value = f16(1.0)>

// -----

// expected-error @below {{expected 3 operands, but found 2}}
#f = #bq.format<elements = 32, bytes = 18, value = select(i, 1)>

// -----

// expected-error @below {{integers must fit in 32 signed bits}}
#f = #bq.format<elements = 32, bytes = 18, value = 2147483648>

// -----

// expected-error @below {{floats must be finite in f32}}
#f = #bq.format<elements = 32, bytes = 18, value = 1.0e39>

// -----

// expected-error @below {{a table has one or two dimensions and 1 to 1048576 entries}}
#f = #bq.format<elements = 32, bytes = 18, t = [], value = 1>

// -----

// expected-error @below {{a table has one or two dimensions and 1 to 1048576 entries}}
#f = #bq.format<elements = 32, bytes = 18, t = dense<0> : tensor<1048577xi8>, value = 1>

// -----

// expected-error @below {{a table holds floats or 32-bit signed integers}}
#f = #bq.format<elements = 32, bytes = 18, t = [1, "two"], value = 1>
