// RUN: bq-opt %s --bq-inline | FileCheck %s

func.func private @decode(%w: !bq.tensor<1x32, q8_0>) -> tensor<1x32xf32> {
  %v = bq.dequantize %w : !bq.tensor<1x32, q8_0> -> tensor<1x32xf32>
  return %v : tensor<1x32xf32>
}

func.func private @kernel(%buffer: memref<4xf32>) {
  return
}

// CHECK-LABEL: func.func @caller
// CHECK-NEXT:    call @kernel
// CHECK-NEXT:    bq.dequantize
func.func @caller(%w: !bq.tensor<1x32, q8_0>, %buffer: memref<4xf32>) -> tensor<1x32xf32> {
  call @kernel(%buffer) : (memref<4xf32>) -> ()
  %v = call @decode(%w) : (!bq.tensor<1x32, q8_0>) -> tensor<1x32xf32>
  return %v : tensor<1x32xf32>
}
