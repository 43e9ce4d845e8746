// RUN: bq-opt %s --bq-to-linalg | FileCheck %s --implicit-check-not=bq. --implicit-check-not=unrealized

!w = !bq.tensor<8x64, q4_1>

bq.declare "mine" = #bq.format<q4_1>

// CHECK-LABEL: @dequantize
// CHECK: %[[BUFFER:.*]] = memref.alloc() : memref<8x40xi8>
// CHECK: call @bqrt_read_weight
// CHECK: %[[BYTES:.*]] = bufferization.to_tensor %[[BUFFER]]
// CHECK: linalg.generic {{.*}} outs(%{{.*}} : tensor<8x64xf32>)
// CHECK: tensor.extract %[[BYTES]]
// CHECK: %[[PRODUCT:.*]] = arith.mulf
// CHECK: %[[VALUE:.*]] = arith.addf %[[PRODUCT]]
// CHECK-NEXT: linalg.yield %[[VALUE]]
func.func @dequantize() -> tensor<8x64xf32> {
  %w = bq.weight "w" in "f" at 64 : !w
  %v = bq.dequantize %w : !w -> tensor<8x64xf32>
  return %v : tensor<8x64xf32>
}

// CHECK-LABEL: @matmul(%arg0: tensor<?x64xf32>, %arg1: tensor<8x40xi8>)
// CHECK: %[[SCALES:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<?x2xf32>)
// CHECK: %[[ROUNDED:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<?x64xf32>)
// CHECK: tensor.extract %[[SCALES]]
// CHECK: math.roundeven
// CHECK: %[[WEIGHTS:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<8x64xf32>)
// CHECK: linalg.matmul {{.*}} ins(%[[ROUNDED]], %[[WEIGHTS]] :
func.func @matmul(%x: tensor<?x64xf32>, %w: !w) -> tensor<?x8xf32> {
  %r = bq.round_activations %x to int8 : tensor<?x64xf32>
  %p = bq.pack %w : !w
  %y = bq.matmul %r, %p : tensor<?x64xf32>, !bq.tensor<8x64, q4_1, packed>
  return %y : tensor<?x8xf32>
}

// CHECK-LABEL: @control_flow
// CHECK: scf.if %{{.*}} -> (tensor<8x40xi8>)
// CHECK-NEXT: scf.yield %arg1
// CHECK: return %{{.*}} : tensor<8x40xi8>
func.func @control_flow(%first: i1, %bytes: tensor<8x40xi8>, %other: !w) -> !w {
  %w = scf.if %first -> !w {
    %own = bq.from_bytes %bytes : tensor<8x40xi8> -> !w
    scf.yield %own : !w
  } else {
    scf.yield %other : !w
  }
  return %w : !w
}
