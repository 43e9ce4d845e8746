// RUN: bq-opt %s --bq-add-shape-functions --split-input-file --verify-diagnostics | FileCheck %s

// CHECK:      func.func @shape.f(%[[ROWS:.*]]: index, %[[N:.*]]: index) -> (index, index)
// CHECK-NEXT:   return %[[ROWS]], %[[N]]
func.func @entry.f(%x: tensor<?x32xf32>, %w: !bq.tensor<8x32, q8_0>, %v: f32, %n: index)
    -> (tensor<?x8xf32>, tensor<?xf32>) {
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<8x32, q8_0>
  %z = tensor.splat %v[%n] : tensor<?xf32>
  return %y, %z : tensor<?x8xf32>, tensor<?xf32>
}

// CHECK-NOT: @shape.static
func.func @entry.static(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// -----

func.func private @opaque() -> tensor<?xf32>

func.func @entry.f() -> tensor<?xf32> {
  // expected-error @+1 {{cannot export 'f': the caller allocates its results, but their shapes depend on data through 'func.call'}}
  %y = call @opaque() : () -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// expected-error @+1 {{their shapes cannot be followed through branches}}
func.func @entry.f(%x: tensor<?xf32>) -> tensor<?xf32> {
  cf.br ^exit
^exit:
  return %x : tensor<?xf32>
}
