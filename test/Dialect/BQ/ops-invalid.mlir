// RUN: bq-opt %s --split-input-file --verify-diagnostics

// !bq.tensor (C1)
// expected-error @below {{a tensor has 1 to 2^31 - 1 rows and columns and at most 2^40 elements, but this one has 0 rows of 32}}
func.func private @f(!bq.tensor<0 x 32, q4_0>)

// -----

// !bq.tensor (C1)
// expected-error @below {{at most 2^40 elements, but this one has 2097152 rows of 1048576}}
func.func private @f(!bq.tensor<2097152x1048576, q4_0>)

// -----

// !bq.tensor (C1)
// expected-error @below {{but this one has 0 rows of 64}}
func.func private @f(!bq.tensor<0 x 8 x 64, q4_0>)

// -----

// !bq.tensor (C1)
// expected-error @below {{but this one has 4294967296 rows of 64}}
func.func private @f(!bq.tensor<65536x65536x64, q4_0>)

// -----

// !bq.tensor (C1): the product of the sizes wraps to 4294967296.
// expected-error @below {{a tensor has 1 to 2^31 - 1 rows and columns}}
func.func private @f(!bq.tensor<4294967296x4294967297x64, q4_0>)

// -----

// expected-error @below {{expected 2 or 3 dimensions, but found 4}}
func.func private @f(!bq.tensor<2x3x8x64, q4_0>)

// -----

// !bq.tensor (C2)
// expected-error @below {{a row of 4544 elements is not a whole number of blocks of 256}}
func.func private @f(!bq.tensor<3x4544, q4_k>)

// -----

// expected-error @below {{expected 2 or 3 dimensions, but found 1}}
func.func private @f(!bq.tensor<64, q4_0>)

// -----

// expected-error @below {{no built-in format is named 'q9'}}
func.func private @f(!bq.tensor<8x64, q9>)

// -----

func.func @f() {
  // expected-error @below {{must be quantized tensor in file layout, but got '!bq.tensor<8x64, q4_0, packed>'}}
  %w = bq.weight "w" in "f" at 0 : !bq.tensor<8x64, q4_0, packed>
  return
}

// -----

func.func @f() {
  // expected-error @below {{attribute 'offset' failed to satisfy constraint: 64-bit signless integer attribute whose value is non-negative}}
  %w = bq.weight "w" in "f" at -1 : !bq.tensor<8x64, q4_0>
  return
}

// -----

// bq.from_bytes (C1)
func.func @f(%b: tensor<8x32xi8>) {
  // expected-error @below {{needs 'tensor<8x36xi8>' to make '!bq.tensor<8x64, q4_0>', but was given 'tensor<8x32xi8>'}}
  %w = bq.from_bytes %b : tensor<8x32xi8> -> !bq.tensor<8x64, q4_0>
  return
}

// -----

// bq.from_bytes (C1)
func.func @f(%b: tensor<8x36xi8>) {
  // expected-error @below {{needs 'tensor<24x36xi8>' to make '!bq.tensor<3x8x64, q4_0>', but was given 'tensor<8x36xi8>'}}
  %w = bq.from_bytes %b : tensor<8x36xi8> -> !bq.tensor<3x8x64, q4_0>
  return
}

// -----

// bq.dequantize (C1)
func.func @f(%w: !bq.tensor<8x64, q4_0>) {
  // expected-error @below {{gives 'tensor<8x64xf32>', not 'tensor<64x8xf32>'}}
  %v = bq.dequantize %w : !bq.tensor<8x64, q4_0> -> tensor<64x8xf32>
  return
}

// -----

// bq.dequantize (C1)
func.func @f(%w: !bq.tensor<3x8x64, q4_0>) {
  // expected-error @below {{gives 'tensor<3x8x64xf16>', not 'tensor<24x64xf16>'}}
  %v = bq.dequantize %w : !bq.tensor<3x8x64, q4_0> -> tensor<24x64xf16>
  return
}

// -----

func.func @f(%w: !bq.tensor<8x64, q4_0>) {
  // expected-error @below {{32-bit float or 16-bit float or bfloat16 type values, but got 'tensor<8x64xf64>'}}
  %v = bq.dequantize %w : !bq.tensor<8x64, q4_0> -> tensor<8x64xf64>
  return
}

// -----

// bq.gather (C1)
func.func @f(%w: !bq.tensor<8x64, q4_0>, %i: tensor<3xi32>) {
  // expected-error @below {{gives 'tensor<3x64xf32>', not 'tensor<4x64xf32>'}}
  %v = bq.gather %w[%i] : !bq.tensor<8x64, q4_0>, tensor<3xi32> -> tensor<4x64xf32>
  return
}

// -----

// bq.gather (C1)
func.func @f(%w: !bq.tensor<8x64, q4_0>, %i: tensor<?xi32>) {
  // expected-error @below {{gives 'tensor<?x64xf16>', not 'tensor<?x8xf16>'}}
  %v = bq.gather %w[%i] : !bq.tensor<8x64, q4_0>, tensor<?xi32> -> tensor<?x8xf16>
  return
}

// -----

func.func @f(%w: !bq.tensor<3x8x64, q4_0>, %i: tensor<?xi32>) {
  // expected-error @below {{must be 2-D quantized tensor, but got '!bq.tensor<3x8x64, q4_0>'}}
  %v = bq.gather %w[%i] : !bq.tensor<3x8x64, q4_0>, tensor<?xi32> -> tensor<?x64xf32>
  return
}

// -----

func.func @f(%w: !bq.tensor<8x64, q4_0>, %i: tensor<?xi8>) {
  // expected-error @below {{must be 1D tensor of 32-bit signless integer or 64-bit signless integer values, but got 'tensor<?xi8>'}}
  %v = bq.gather %w[%i] : !bq.tensor<8x64, q4_0>, tensor<?xi8> -> tensor<?x64xf32>
  return
}

// -----

// bq.round_activations (C1)
func.func @f(%x: tensor<2x?xf32>) {
  // expected-error @below {{needs rows of a static length, but was given 'tensor<2x?xf32>'}}
  %r = bq.round_activations %x to int8 : tensor<2x?xf32>
  return
}

// -----

// bq.matmul (C1)
func.func @f(%x: tensor<?x32xf32>, %w: !bq.tensor<8x64, q4_0>) {
  // expected-error @below {{needs input rows of 64 elements, like the weights', but was given 'tensor<?x32xf32>'}}
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<8x64, q4_0>
  return
}

// -----

func.func @f(%x: tensor<64xf32>, %w: !bq.tensor<8x64, q4_0>) {
  // expected-error @below {{needs a 2-D tensor and a quantized tensor, but was given 'tensor<64xf32>' and '!bq.tensor<8x64, q4_0>'}}
  %y = bq.matmul %x, %w : tensor<64xf32>, !bq.tensor<8x64, q4_0>
  return
}

// -----

func.func @f(%x: tensor<?x64xf32>, %w: !bq.tensor<3x8x64, q4_0>) {
  // expected-error @below {{must be 2-D quantized tensor, but got '!bq.tensor<3x8x64, q4_0>'}}
  %y = bq.matmul %x, %w : tensor<?x64xf32>, !bq.tensor<3x8x64, q4_0>
  return
}

// -----

func.func @f(%x: tensor<?x64xi8>, %w: !bq.tensor<8x64, q4_0>) {
  // expected-error @below {{32-bit float or 16-bit float or bfloat16 type values, but got 'tensor<?x64xi8>'}}
  %y = bq.matmul %x, %w : tensor<?x64xi8>, !bq.tensor<8x64, q4_0>
  return
}

// -----

// bq.expert_matmul (C1)
func.func @f(%x: tensor<?x?xf32>, %w: !bq.tensor<3x8x64, q4_0>, %e: tensor<?xi32>) {
  // expected-error @below {{needs input rows of 64 elements, like the weights', but was given 'tensor<?x?xf32>'}}
  %y = bq.expert_matmul %x, %w[%e] : tensor<?x?xf32>, !bq.tensor<3x8x64, q4_0>, tensor<?xi32>
  return
}

// -----

// bq.expert_matmul (C2)
func.func @f(%x: tensor<5x64xf32>, %w: !bq.tensor<3x8x64, q4_0>, %e: tensor<4xi32>) {
  // expected-error @below {{needs an expert for each of 5 rows, but was given 'tensor<4xi32>'}}
  %y = bq.expert_matmul %x, %w[%e] : tensor<5x64xf32>, !bq.tensor<3x8x64, q4_0>, tensor<4xi32>
  return
}

// -----

func.func @f(%x: tensor<?x64xf32>, %w: !bq.tensor<8x64, q4_0>, %e: tensor<?xi32>) {
  // expected-error @below {{must be 3-D quantized tensor, but got '!bq.tensor<8x64, q4_0>'}}
  %y = bq.expert_matmul %x, %w[%e] : tensor<?x64xf32>, !bq.tensor<8x64, q4_0>, tensor<?xi32>
  return
}

// -----

func.func @f(%x: tensor<64xf32>, %w: !bq.tensor<3x8x64, q4_0>, %e: tensor<?xi32>) {
  // expected-error @below {{needs a 2-D tensor and a quantized tensor, but was given 'tensor<64xf32>' and '!bq.tensor<3x8x64, q4_0>'}}
  %y = bq.expert_matmul %x, %w[%e] : tensor<64xf32>, !bq.tensor<3x8x64, q4_0>, tensor<?xi32>
  return
}

// -----

// bq.arena.store (C1)
func.func @f(%w: !bq.tensor<8x64, q4_0>) {
  // expected-error @below {{may appear only in @bq.initialize}}
  bq.arena.store %w at 0 : !bq.tensor<8x64, q4_0>
  return
}

// -----

// bq.arena.view (C1)
func.func @f() {
  // expected-error @below {{gives a static shape in the identity layout, not 'memref<?xi8>'}}
  %b = bq.arena.view at 0 : memref<?xi8>
  return
}

// -----

// bq.parallel (C1)
func.func @f(%n: index) {
  // expected-error @below {{needs @f to be a function of type '(index, index) -> ()'}}
  bq.parallel %n x @f(%n) : index
  return
}
