// Frozen, like the bytecode beside it: every release must read both.

#pair = #bq.format<elements = 2, bytes = 1, value = i4 at i * 4>

bq.declare "pair" gguf 100 = #pair
bq.declare "nibbles" = #bq.format<Q4_0>

func.func @sources(%bytes: tensor<3x2xi8>) -> (!bq.tensor<8x64, q4_0>, !bq.tensor<3x4, #pair>) {
  %w = bq.weight "a \"b\"" in "model.gguf" at 8589934592 : !bq.tensor<8x64, #bq.format<q4_0>>
  %v = bq.from_bytes %bytes : tensor<3x2xi8> -> !bq.tensor<3x4, #pair>
  return %w, %v : !bq.tensor<8x64, q4_0>, !bq.tensor<3x4, #pair>
}

func.func @compute(%x: tensor<?x256xf32>, %w: !bq.tensor<8x256, q4_k>) -> (tensor<?x8xf32>, tensor<8x256xf32>) {
  %r = bq.round_activations %x to int8 : tensor<?x256xf32>
  %p = bq.pack %w : !bq.tensor<8x256, q4_k>
  %y = bq.matmul %r, %p : tensor<?x256xf32>, !bq.tensor<8x256, q4_k, packed>
  %v = bq.dequantize %w : !bq.tensor<8x256, q4_k> -> tensor<8x256xf32>
  return %y, %v : tensor<?x8xf32>, tensor<8x256xf32>
}

func.func @halves(%x: tensor<?x64xf16>, %z: tensor<2x64xbf16>, %w: !bq.tensor<8x64, q4_0>)
    -> (tensor<?x8xf32>, tensor<2x64xf32>, tensor<8x64xbf16>) {
  %y = bq.matmul %x, %w : tensor<?x64xf16>, !bq.tensor<8x64, q4_0>
  %r = bq.round_activations %z to int8 : tensor<2x64xbf16>
  %v = bq.dequantize %w : !bq.tensor<8x64, q4_0> -> tensor<8x64xbf16>
  return %y, %r, %v : tensor<?x8xf32>, tensor<2x64xf32>, tensor<8x64xbf16>
}

func.func @gather(%w: !bq.tensor<8x64, q4_0>, %p: !bq.tensor<8x64, q4_0, packed>,
                  %some: tensor<?xi32>, %three: tensor<3xi64>) -> (tensor<?x64xf32>, tensor<3x64xf16>) {
  %a = bq.gather %w[%some] : !bq.tensor<8x64, q4_0>, tensor<?xi32> -> tensor<?x64xf32>
  %b = bq.gather %p[%three] : !bq.tensor<8x64, q4_0, packed>, tensor<3xi64> -> tensor<3x64xf16>
  return %a, %b : tensor<?x64xf32>, tensor<3x64xf16>
}

func.func @experts(%one: !bq.tensor<1x8x64, q4_0>, %bytes: tensor<24x36xi8>, %x: tensor<5x64xf32>,
                   %e: tensor<?xi32>) -> (tensor<5x8xf32>, tensor<3x8x64xf32>) {
  %w = bq.from_bytes %bytes : tensor<24x36xi8> -> !bq.tensor<3x8x64, q4_0>
  %p = bq.pack %w : !bq.tensor<3x8x64, q4_0>
  %y = bq.expert_matmul %x, %p[%e] : tensor<5x64xf32>, !bq.tensor<3x8x64, q4_0, packed>, tensor<?xi32>
  %v = bq.dequantize %w : !bq.tensor<3x8x64, q4_0> -> tensor<3x8x64xf32>
  return %y, %v : tensor<5x8xf32>, tensor<3x8x64xf32>
}

func.func private @task(index, memref<64xi8>)

func.func @bq.initialize() attributes {bq.arena_bytes = 128} {
  %w = bq.arena.load at 0 : !bq.tensor<1x32, q8_0>
  bq.arena.store %w at 64 : !bq.tensor<1x32, q8_0>
  %bytes = bq.arena.view at 64 : memref<64xi8>
  %count = arith.constant 4 : index
  bq.parallel %count x @task(%bytes) : memref<64xi8>
  return
}
