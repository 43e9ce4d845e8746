// RUN: bq-opt %s --split-input-file --verify-diagnostics

// (C1)
func.func @f(%a: tensor<?x256xf32>) {
  // expected-error @below {{needs 'tensor<2x256xf32>' to make '!bq.tensor<2x256, q4_0>', but was given 'tensor<?x256xf32>'}}
  %b = bq.quantize %a : tensor<?x256xf32> -> !bq.tensor<2x256, q4_0>
  return
}

// -----

// (C2)
func.func @f(%a: tensor<2x256xf32>) {
  // expected-error @below {{cannot make '!bq.tensor<2x256, q4_k>': its format declares no encoder}}
  %b = bq.quantize %a : tensor<2x256xf32> -> !bq.tensor<2x256, q4_k>
  return
}

// -----

// (C1)
func.func @f(%a: !bq.tensor<2x256, q4_0>) {
  // expected-error @below {{cannot make '!bq.tensor<4x128, q8_0>' from '!bq.tensor<2x256, q4_0>': the shapes differ}}
  %b = bq.convert %a : !bq.tensor<2x256, q4_0> -> !bq.tensor<4x128, q8_0>
  return
}

// -----

#odd = #bq.format<elements = 33, bytes = 33, value = i8 at i * 8>
// (C2)
func.func @f(%a: !bq.tensor<1x1056, #odd>) {
  // expected-error @below {{their blocks line up every 1056 elements, and the limit is 1024}}
  %b = bq.convert requantize %a : !bq.tensor<1x1056, #odd> -> !bq.tensor<1x1056, q8_0>
  return
}

// -----

// (C3)
func.func @f(%a: !bq.tensor<2x256, q8_0>) {
  // expected-error @below {{holds 0 to 15, but is given -120 to 135; 'requantize' allows the loss}}
  %b = bq.convert %a : !bq.tensor<2x256, q8_0> -> !bq.tensor<2x256, q4_0>
  return
}

// -----

// (C3)
func.func @f(%a: !bq.tensor<2x256, q4_0>) {
  // expected-error @below {{without loss: for element 32, 'u16 at 0' gives bit 0 a second value}}
  %b = bq.convert %a : !bq.tensor<2x256, q4_0> -> !bq.tensor<2x256, sym_int4>
  return
}

// -----

// (C3)
func.func @f(%a: !bq.tensor<2x256, bf16>) {
  // expected-error @below {{without loss: 'f16 at 0' may not hold 'bf16 at 0'}}
  %b = bq.convert %a : !bq.tensor<2x256, bf16> -> !bq.tensor<2x256, f16>
  return
}

// -----

// (C3)
func.func @f(%a: !bq.tensor<2x256, f8_e4m3>) {
  // expected-error @below {{without loss: 'f8E5M2 at 0' may not hold 'f8E4M3FN at 0'}}
  %b = bq.convert %a : !bq.tensor<2x256, f8_e4m3> -> !bq.tensor<2x256, f8_e5m2>
  return
}

// -----

// (C3)
func.func @f(%a: !bq.tensor<2x256, q8_0>) {
  // expected-error @below {{without loss: for element 0, nothing is stored in 'u16 at 16'}}
  %b = bq.convert %a : !bq.tensor<2x256, q8_0> -> !bq.tensor<2x256, q8_1>
  return
}

// -----

#next = #bq.format<elements = 1, bytes = 4, value = (u31 at 0) + -1>
// (C3)
func.func @f(%a: !bq.tensor<2x256, i32>) {
  // expected-error @below {{without loss: '(i32 at 0) - -1' may not fit in 32 bits}}
  %b = bq.convert %a : !bq.tensor<2x256, i32> -> !bq.tensor<2x256, #next>
  return
}

// -----

// (C3)
func.func @f(%a: !bq.tensor<2x256, f16>) {
  // expected-error @below {{the result's format declares no encoder to requantize with}}
  %b = bq.convert requantize %a : !bq.tensor<2x256, f16> -> !bq.tensor<2x256, q4_k>
  return
}
