// RUN: bq-opt %s --bq-coarsen-scales=to=row --split-input-file --verify-diagnostics | FileCheck %s
// RUN: not bq-opt /dev/null --bq-coarsen-scales=to=block 2>&1 | FileCheck %s --check-prefix=FLAG

// FLAG: scales are coarsened to row or tensor, not 'block'

// CHECK: #[[I8:.*]] = #bq.format<{{.*}}roundeven(x, -128, 127)>
// The weights 3, 5, 4, 8 become 4, 4, 4, 8, and 2 / 114 is 0.0175.
// CHECK-LABEL: func @measured
// CHECK: %[[C:.*]] = bq.quantize {{.*}} -> !bq.tensor<1x4, #[[I8]]>
// CHECK: bq.scale %[[C]] times %{{.*}} : {{.*}}, tensor<f32>
func.func @measured() -> !bq.tensor<1x4, f32> {
  %bytes = arith.constant dense<[[3, 5, 1, 2]]> : tensor<1x4xi8>
  %s = arith.constant dense<[1.0, 4.0]> : tensor<2xf16>
  %c = bq.from_bytes %bytes : tensor<1x4xi8> -> !bq.tensor<1x4, i8>
  // expected-remark @below {{one scale for each row: the measured NMSE is 1.75e-02, and no weight moves by more than 1.00e+00}}
  %w = bq.scale %c times %s per [1, 2] : !bq.tensor<1x4, i8>, tensor<2xf16>
  return %w : !bq.tensor<1x4, f32>
}

// -----

// The widest gap of E4M3 lies between 416 and 448.
// CHECK-LABEL: func @bounded
// CHECK: %[[MAX:.*]] = linalg.reduce
// CHECK: %[[C:.*]] = bq.quantize {{.*}} -> !bq.tensor<4x8, f8_e4m3>
// CHECK: bq.scale %[[C]] times %[[MAX]] :
func.func @bounded(%c: !bq.tensor<4x8, f8_e4m3>, %s: tensor<4x2xf32>) -> !bq.tensor<4x8, f32> {
  // expected-remark @below {{as a bound for positive scales, no weight moves by more than 16.0000 times its new scale}}
  %w = bq.scale %c times %s per [1, 4] : !bq.tensor<4x8, f8_e4m3>, tensor<4x2xf32>
  return %w : !bq.tensor<4x8, f32>
}

// CHECK-LABEL: func @coarse_enough
// CHECK-NEXT: bq.scale %arg0 times %arg1
func.func @coarse_enough(%c: !bq.tensor<4x8, i8>, %s: tensor<4xf32>) -> !bq.tensor<4x8, f32> {
  %w = bq.scale %c times %s : !bq.tensor<4x8, i8>, tensor<4xf32>
  return %w : !bq.tensor<4x8, f32>
}

// -----

func.func @blocks(%c: !bq.tensor<1x256, q4_k>, %s: tensor<2xf32>) {
  // expected-error @below {{cannot be coarsened: its codes must be integers, floats or finite table entries of at most 8 bits, but are #bq.format<q4_k>}}
  %w = bq.scale %c times %s per [1, 128] : !bq.tensor<1x256, q4_k>, tensor<2xf32>
  return
}

// -----

func.func @second(%c: !bq.tensor<1x8, i8>, %g: tensor<f32>, %s: tensor<2xf32>) {
  %0 = bq.scale %c over %g : !bq.tensor<1x8, i8>, tensor<f32>
  // expected-error @below {{cannot be coarsened: it is the second scale or divisor of its codes}}
  %w = bq.scale %0 times %s per [1, 4] : !bq.tensor<1x8, f32>, tensor<2xf32>
  return
}
