// RUN: bq-opt %s --verify-roundtrip --canonicalize | FileCheck %s
// RUN: bq-opt %s --bq-to-linalg | FileCheck %s --check-prefix=LOWERED
// RUN: bq-opt %s --bq-to-vector=target=x86-64-v3 | FileCheck %s --check-prefix=LOWERED
// LOWERED-NOT: {{= bq.(quantize|convert) }}

!q4 = !bq.tensor<8x64, q4_0>
!q8 = !bq.tensor<8x64, q8_0>

// LOWERED: func.func @chain(%{{.*}}: tensor<8x64xf32>) -> tensor<8x36xi8>
// LOWERED-NOT: {{= bq.(quantize|convert) }}
// CHECK-LABEL: @chain
// CHECK-NEXT: %[[A:.*]] = bq.quantize %arg0 : tensor<8x64xf32> -> !bq.tensor<8x64, q4_0>
// CHECK-NEXT: %[[B:.*]] = bq.convert %[[A]] : !bq.tensor<8x64, q4_0> -> !bq.tensor<8x64, q8_0>
// CHECK-NEXT: %[[C:.*]] = bq.convert requantize %[[B]] : !bq.tensor<8x64, q8_0> -> !bq.tensor<8x64, q4_0>
// CHECK-NEXT: return %[[C]]
func.func @chain(%v: tensor<8x64xf32>) -> !q4 {
  %a = bq.quantize %v : tensor<8x64xf32> -> !q4
  %b = bq.convert %a : !q4 -> !q8
  %c = bq.convert requantize %b : !q8 -> !q4
  %same = bq.convert requantize %c : !q4 -> !q4
  return %same : !q4
}
