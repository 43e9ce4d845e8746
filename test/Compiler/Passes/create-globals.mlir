// RUN: bq-opt %s --bq-create-globals --one-shot-bufferize=bufferize-function-boundaries | FileCheck %s --implicit-check-not=memref.global

// The caller comes first, although bufferization starts with its callee.
// CHECK:      memref.global "private" constant @__constant_4xi8_0 {{.*}} dense<2>
// CHECK-NEXT: memref.global "private" constant @__constant_4xi8 {{.*}} dense<1>
func.func @caller() -> (tensor<4xi8>, tensor<4xi8>) {
  %ones = arith.constant dense<1> : tensor<4xi8>
  %twos = call @callee() : () -> tensor<4xi8>
  return %ones, %twos : tensor<4xi8>, tensor<4xi8>
}

func.func @callee() -> tensor<4xi8> {
  %twos = arith.constant dense<2> : tensor<4xi8>
  return %twos : tensor<4xi8>
}
