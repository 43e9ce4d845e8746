// RUN: bq-opt %s --verify-roundtrip | FileCheck %s
// RUN: bq-opt %s --mlir-print-op-generic | bq-opt | FileCheck %s
// RUN: bq-opt %s --emit-bytecode | bq-opt | FileCheck %s

// CHECK: #[[PAIR:.*]] = #bq.format<elements = 2, bytes = 1, t0 = i4 at i * 4, value = float(t0)>
#pair = #bq.format<elements = 2, bytes = 1, value = i4 at i * 4>

// CHECK: bq.declare "pair" gguf 100 = #[[PAIR]]
bq.declare "pair" gguf 100 = #pair
// CHECK: bq.declare "nibbles" = #bq.format<q4_0>
bq.declare "nibbles" = #bq.format<Q4_0>

// CHECK-LABEL: @sources
func.func @sources(%bytes: tensor<3x2xi8>) -> (!bq.tensor<8x64, q4_0>, !bq.tensor<3x4, #pair>) {
  // CHECK: bq.weight "a \22b\22" in "model.gguf" at 8589934592 : !bq.tensor<8x64, q4_0>
  %w = bq.weight "a \"b\"" in "model.gguf" at 8589934592 : !bq.tensor<8x64, #bq.format<q4_0>>
  // CHECK: bq.from_bytes %{{.*}} : tensor<3x2xi8> -> !bq.tensor<3x4, #[[PAIR]]>
  %v = bq.from_bytes %bytes : tensor<3x2xi8> -> !bq.tensor<3x4, #pair>
  return %w, %v : !bq.tensor<8x64, q4_0>, !bq.tensor<3x4, #pair>
}

// CHECK-LABEL: @compute
func.func @compute(%x: tensor<?x256xf32>, %w: !bq.tensor<8x256, q4_k>) -> (tensor<?x8xf32>, tensor<8x256xf32>) {
  // CHECK: bq.round_activations %{{.*}} to int8 : tensor<?x256xf32>
  %r = bq.round_activations %x to int8 : tensor<?x256xf32>
  // CHECK: bq.pack %{{.*}} : !bq.tensor<8x256, q4_k>
  %p = bq.pack %w : !bq.tensor<8x256, q4_k>
  // CHECK: bq.matmul %{{.*}}, %{{.*}} : tensor<?x256xf32>, !bq.tensor<8x256, q4_k, packed>
  %y = bq.matmul %r, %p : tensor<?x256xf32>, !bq.tensor<8x256, q4_k, packed>
  // CHECK: bq.dequantize %{{.*}} : !bq.tensor<8x256, q4_k> -> tensor<8x256xf32>
  %v = bq.dequantize %w : !bq.tensor<8x256, q4_k> -> tensor<8x256xf32>
  return %y, %v : tensor<?x8xf32>, tensor<8x256xf32>
}

// CHECK-LABEL: @halves
func.func @halves(%x: tensor<?x64xf16>, %z: tensor<2x64xbf16>, %w: !bq.tensor<8x64, q4_0>)
    -> (tensor<?x8xf32>, tensor<2x64xf32>, tensor<8x64xbf16>) {
  // CHECK: bq.matmul %{{.*}}, %{{.*}} : tensor<?x64xf16>, !bq.tensor<8x64, q4_0>
  %y = bq.matmul %x, %w : tensor<?x64xf16>, !bq.tensor<8x64, q4_0>
  // CHECK: bq.round_activations %{{.*}} to int8 : tensor<2x64xbf16>
  %r = bq.round_activations %z to int8 : tensor<2x64xbf16>
  // CHECK: bq.dequantize %{{.*}} : !bq.tensor<8x64, q4_0> -> tensor<8x64xbf16>
  %v = bq.dequantize %w : !bq.tensor<8x64, q4_0> -> tensor<8x64xbf16>
  return %y, %r, %v : tensor<?x8xf32>, tensor<2x64xf32>, tensor<8x64xbf16>
}

// CHECK-LABEL: @gather
func.func @gather(%w: !bq.tensor<8x64, q4_0>, %p: !bq.tensor<8x64, q4_0, packed>,
                  %some: tensor<?xi32>, %three: tensor<3xi64>) -> (tensor<?x64xf32>, tensor<3x64xf16>) {
  // CHECK: bq.gather %{{.*}}[%{{.*}}] : !bq.tensor<8x64, q4_0>, tensor<?xi32> -> tensor<?x64xf32>
  %a = bq.gather %w[%some] : !bq.tensor<8x64, q4_0>, tensor<?xi32> -> tensor<?x64xf32>
  // CHECK: bq.gather %{{.*}}[%{{.*}}] : !bq.tensor<8x64, q4_0, packed>, tensor<3xi64> -> tensor<3x64xf16>
  %b = bq.gather %p[%three] : !bq.tensor<8x64, q4_0, packed>, tensor<3xi64> -> tensor<3x64xf16>
  return %a, %b : tensor<?x64xf32>, tensor<3x64xf16>
}

// CHECK-LABEL: @experts
// CHECK-SAME: !bq.tensor<1x8x64, q4_0>
func.func @experts(%one: !bq.tensor<1x8x64, q4_0>, %bytes: tensor<24x36xi8>, %x: tensor<5x64xf32>,
                   %e: tensor<?xi32>) -> (tensor<5x8xf32>, tensor<3x8x64xf32>) {
  // CHECK: bq.from_bytes %{{.*}} : tensor<24x36xi8> -> !bq.tensor<3x8x64, q4_0>
  %w = bq.from_bytes %bytes : tensor<24x36xi8> -> !bq.tensor<3x8x64, q4_0>
  // CHECK: bq.pack %{{.*}} : !bq.tensor<3x8x64, q4_0>
  %p = bq.pack %w : !bq.tensor<3x8x64, q4_0>
  // CHECK: bq.expert_matmul %{{.*}}, %{{.*}}[%{{.*}}] : tensor<5x64xf32>, !bq.tensor<3x8x64, q4_0, packed>, tensor<?xi32>
  %y = bq.expert_matmul %x, %p[%e] : tensor<5x64xf32>, !bq.tensor<3x8x64, q4_0, packed>, tensor<?xi32>
  // CHECK: bq.dequantize %{{.*}} : !bq.tensor<3x8x64, q4_0> -> tensor<3x8x64xf32>
  %v = bq.dequantize %w : !bq.tensor<3x8x64, q4_0> -> tensor<3x8x64xf32>
  return %y, %v : tensor<5x8xf32>, tensor<3x8x64xf32>
}

func.func private @task(index, memref<64xi8>)

// CHECK-LABEL: @bq.initialize
func.func @bq.initialize() attributes {bq.arena_bytes = 128} {
  // CHECK: bq.arena.load at 0 : !bq.tensor<1x32, q8_0>
  %w = bq.arena.load at 0 : !bq.tensor<1x32, q8_0>
  // CHECK: bq.arena.store %{{.*}} at 64 : !bq.tensor<1x32, q8_0>
  bq.arena.store %w at 64 : !bq.tensor<1x32, q8_0>
  // CHECK: bq.arena.view at 64 : memref<64xi8>
  %bytes = bq.arena.view at 64 : memref<64xi8>
  %count = arith.constant 4 : index
  // CHECK: bq.parallel %{{.*}} x @task(%{{.*}}) : memref<64xi8>
  bq.parallel %count x @task(%bytes) : memref<64xi8>
  return
}
