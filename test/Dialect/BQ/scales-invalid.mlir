// RUN: bq-opt %s --split-input-file --verify-diagnostics

// bq.scale (C1)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<4xf16>) {
  // expected-error @below {{needs 'per' with the positive height and width of the blocks that share a factor}}
  %w = bq.scale %c times %s per [1] : !bq.tensor<4x8, i8>, tensor<4xf16>
  return
}

// -----

// bq.scale (C1)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<4xf16>) {
  // expected-error @below {{needs 'per' with the positive height and width of the blocks that share a factor}}
  %w = bq.scale %c times %s per [1, 0] : !bq.tensor<4x8, i8>, tensor<4xf16>
  return
}

// -----

// bq.scale (C1)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<4xf16>) {
  // expected-error @below {{needs 'per' with the positive height and width of the blocks that share a factor}}
  %w = bq.scale %c times %s transposed : !bq.tensor<4x8, i8>, tensor<4xf16>
  return
}

// -----

// bq.scale (C1)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<4xf16>) {
  // expected-error @below {{needs 'per' with the positive height and width of the blocks that share a factor}}
  %w = bq.scale %c times %s groups [0, 0, 0, 0, 0, 0, 0, 0] : !bq.tensor<4x8, i8>, tensor<4xf16>
  return
}

// -----

// bq.scale (C2)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<3xf16>) {
  // expected-error @below {{needs one factor or 4x1 factors for '!bq.tensor<4x8, i8>', but was given 'tensor<3xf16>'}}
  %w = bq.scale %c times %s : !bq.tensor<4x8, i8>, tensor<3xf16>
  return
}

// -----

// bq.scale (C2)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<2x4xf16>) {
  // expected-error @below {{needs 4x2 factors for '!bq.tensor<4x8, i8>', but was given 'tensor<2x4xf16>'}}
  %w = bq.scale %c times %s per [1, 4] : !bq.tensor<4x8, i8>, tensor<2x4xf16>
  return
}

// -----

// bq.scale (C2)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<4x2xf16>) {
  // expected-error @below {{needs 2x4 factors for '!bq.tensor<4x8, i8>', but was given 'tensor<4x2xf16>'}}
  %w = bq.scale %c times %s per [1, 4] transposed : !bq.tensor<4x8, i8>, tensor<4x2xf16>
  return
}

// -----

// bq.scale (C2)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<1x2xf16>) {
  // expected-error @below {{needs 2x3 factors for '!bq.tensor<4x8, i8>', but was given 'tensor<1x2xf16>'}}
  %w = bq.scale %c times %s per [3, 3] : !bq.tensor<4x8, i8>, tensor<1x2xf16>
  return
}

// -----

// bq.scale (C3)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<4x2xf16>) {
  // expected-error @below {{needs a group for each of 8 columns, but was given 2}}
  %w = bq.scale %c times %s per [1, 4] groups [0, 1] : !bq.tensor<4x8, i8>, tensor<4x2xf16>
  return
}

// -----

// bq.scale (C3)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<4x2xf16>) {
  // expected-error @below {{has groups 0 to 1, but column 3 names 2}}
  %w = bq.scale %c times %s per [1, 4] groups [0, 1, 0, 2, 0, 1, 0, 1] : !bq.tensor<4x8, i8>, tensor<4x2xf16>
  return
}

// -----

// bq.scale (C3)
func.func @f(%c: !bq.tensor<4x8, i8>, %s: tensor<4x2xf16>) {
  // expected-error @below {{has groups 0 to 1, but column 0 names -1}}
  %w = bq.scale %c times %s per [1, 4] groups [-1, 1, 0, 1, 0, 1, 0, 1] : !bq.tensor<4x8, i8>, tensor<4x2xf16>
  return
}

// -----

// bq.kv_scales (C1)
func.func @f(%s: tensor<2x2xf32>) {
  // expected-error @below {{needs one scale, or one for each head, but was given 'tensor<2x2xf32>'}}
  %k, %v = bq.kv_scales %s : tensor<2x2xf32>
  return
}

// -----

// bq.kv_scales (C1)
func.func @f(%s: tensor<0xf32>) {
  // expected-error @below {{needs one scale, or one for each head, but was given 'tensor<0xf32>'}}
  %k, %v = bq.kv_scales %s : tensor<0xf32>
  return
}

// -----

// bq.fake_quantize (C1)
func.func @f(%x: tensor<?x32xf32>, %s: f32) {
  // expected-error @below {{needs a format with an encoder and blocks of one element, but was given #bq.format<q4_0>}}
  %r = bq.fake_quantize %x to #bq.format<q4_0> scale %s : tensor<?x32xf32>
  return
}

// -----

// bq.fake_quantize (C1)
func.func @f(%x: tensor<?x32xf32>, %s: f32) {
  // expected-error @below {{needs a format with an encoder and blocks of one element, but was given #bq.format<i8>}}
  %r = bq.fake_quantize %x to #bq.format<i8> scale %s : tensor<?x32xf32>
  return
}

// -----

// bq.fake_quantize (C2)
func.func @f(%x: tensor<2x?xf32>, %s: f32) {
  // expected-error @below {{needs rows of a static length, but was given 'tensor<2x?xf32>'}}
  %r = bq.fake_quantize %x to #bq.format<f8_e4m3> scale %s : tensor<2x?xf32>
  return
}

// -----

// bq.concat (C1)
func.func @f() {
  // expected-error @below {{failed to infer returned types}}
  // expected-error @below {{needs an operand}}
  %w = "bq.concat"() : () -> !bq.tensor<4x8, i8>
  return
}

// -----

// bq.concat (C1)
func.func @f(%a: !bq.tensor<4x8, i8>, %b: !bq.tensor<4x6, i8>) {
  // expected-error @below {{needs rows of 8 elements, but was given '!bq.tensor<4x6, i8>'}}
  %w = bq.concat %a, %b : !bq.tensor<4x8, i8>, !bq.tensor<4x6, i8>
  return
}

// -----

// bq.slice (C1)
func.func @f(%c: !bq.tensor<4x8, i8>) {
  // expected-error @below {{takes 2x4 elements at [3, 0], which is outside '!bq.tensor<4x8, i8>'}}
  %w = bq.slice %c[3, 0] : !bq.tensor<4x8, i8> -> !bq.tensor<2x4, i8>
  return
}

// -----

// bq.slice (C1)
func.func @f(%c: !bq.tensor<4x8, i8>) {
  // expected-error @below {{takes 2x4 elements at [0, 5], which is outside '!bq.tensor<4x8, i8>'}}
  %w = bq.slice %c[0, 5] : !bq.tensor<4x8, i8> -> !bq.tensor<2x4, i8>
  return
}

// -----

// bq.slice (C2)
func.func @f(%c: !bq.tensor<4x64, q4_0>) {
  // expected-error @below {{gives the format #bq.format<f32>, not #bq.format<q4_0>}}
  %w = bq.slice %c[0, 16] : !bq.tensor<4x64, q4_0> -> !bq.tensor<4x32, q4_0>
  return
}

// -----

// bq.take (C1)
func.func @f(%c: !bq.tensor<4x8, i8>) {
  // expected-error @below {{takes 4 of 4 rows}}
  %w = bq.take %c rows [0, 4] : !bq.tensor<4x8, i8>
  return
}

// -----

// bq.take (C1)
func.func @f(%c: !bq.tensor<4x8, i8>) {
  // expected-error @below {{takes -1 of 8 columns}}
  %w = bq.take %c columns [-1] : !bq.tensor<4x8, i8>
  return
}

// -----

// bq.take (C1)
func.func @f(%c: !bq.tensor<4x8, i8>) {
  // expected-error @below {{a tensor has 1 to 2^31 - 1 rows and columns and at most 2^40 elements, but this one has 0 rows of 8}}
  %w = bq.take %c rows [] : !bq.tensor<4x8, i8>
  return
}

// -----

// bq.interleave (C1)
func.func @f(%c: !bq.tensor<4x32, i8>, %s: tensor<4x1xf16>) {
  // expected-error @below {{cannot make the blocks of '!bq.tensor<2x32, q8_0>' from those of '!bq.tensor<4x32, i8>'}}
  %w = bq.interleave %c, %s heights [1] widths [32]
      : !bq.tensor<4x32, i8>, tensor<4x1xf16> -> !bq.tensor<2x32, q8_0>
  return
}

// -----

// bq.interleave (C2)
func.func @f(%c: !bq.tensor<4x32, i8>, %s: tensor<4x1xf16>) {
  // expected-error @below {{needs a height and a width for each grid}}
  %w = bq.interleave %c, %s heights [1, 1] widths [32]
      : !bq.tensor<4x32, i8>, tensor<4x1xf16> -> !bq.tensor<4x32, q8_0>
  return
}

// -----

// bq.interleave (C2)
func.func @f(%c: !bq.tensor<4x32, i8>, %s: tensor<4x1xf16>) {
  // expected-error @below {{cannot cover '!bq.tensor<4x32, i8>' with 'tensor<4x1xf16>' in blocks of 0x32}}
  %w = bq.interleave %c, %s heights [0] widths [32]
      : !bq.tensor<4x32, i8>, tensor<4x1xf16> -> !bq.tensor<4x32, q8_0>
  return
}

// -----

// bq.interleave (C2)
func.func @f(%c: !bq.tensor<4x32, i8>, %s: tensor<3x1xf16>) {
  // expected-error @below {{cannot cover '!bq.tensor<4x32, i8>' with 'tensor<3x1xf16>' in blocks of 1x32}}
  %w = bq.interleave %c, %s heights [1] widths [32]
      : !bq.tensor<4x32, i8>, tensor<3x1xf16> -> !bq.tensor<4x32, q8_0>
  return
}

// -----

// bq.interleave (C3)
func.func @f(%c: !bq.tensor<4x32, i8>, %s: tensor<4x1xf16>) {
  // expected-error @below {{makes blocks of 34 bytes, not 18}}
  %w = bq.interleave %c, %s heights [1] widths [32]
      : !bq.tensor<4x32, i8>, tensor<4x1xf16> -> !bq.tensor<4x32, q4_0>
  return
}

// -----

// bq.stack (C1)
func.func @f(%w: !bq.tensor<8x32, q4_0>) {
  // expected-error @below {{cannot split the rows of '!bq.tensor<8x32, q4_0>' into '!bq.tensor<2x3x32, q4_0>'}}
  %e = bq.stack %w : !bq.tensor<8x32, q4_0> -> !bq.tensor<2x3x32, q4_0>
  return
}
