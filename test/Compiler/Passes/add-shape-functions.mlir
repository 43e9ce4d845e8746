// RUN: bq-opt %s --bq-add-shape-functions --split-input-file --verify-diagnostics | FileCheck %s

!rows = tensor<?x32xf32>

// CHECK:      func.func @shape.f(%[[ROWS:.*]]: index, %[[N:.*]]: index) -> (index, index)
// CHECK-NEXT:   return %[[ROWS]], %[[N]]
func.func @entry.f(%x: tensor<?x32xf32>, %w: !bq.tensor<8x32, q8_0>, %v: f32, %n: index)
    -> (tensor<?x8xf32>, tensor<?xf32>) {
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<8x32, q8_0>
  %z = tensor.splat %v[%n] : tensor<?xf32>
  return %y, %z : tensor<?x8xf32>, tensor<?xf32>
}

// CHECK:      func.func @shape.layers(%[[ROWS:.*]]: index, %{{.*}}: index, %{{.*}}: i1) -> index
// CHECK-NEXT:   return %[[ROWS]]
func.func @entry.layers(%x: !rows, %w: !bq.tensor<32x32, q8_0>, %n: index, %flag: i1) -> !rows {
  %y = scf.for %i = %n to %n step %n iter_args(%h = %x) -> !rows {
    %next = scf.if %flag -> !rows {
      %r = bq.round_activations %h to int8 : !rows
      %product = bq.matmul %r, %w : !rows, !bq.tensor<32x32, q8_0>
      scf.yield %product : !rows
    } else {
      scf.yield %h : !rows
    }
    scf.yield %next : !rows
  }
  return %y : !rows
}

// CHECK-NOT: @shape.static
func.func @entry.static(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// -----

func.func @entry.grows(%x: tensor<?xf32>, %v: f32, %from: index, %to: index) -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  // expected-error @+1 {{their shapes cannot be known before 'scf.for' runs}}
  %y = scf.for %i = %from to %to step %c1 iter_args(%h = %x) -> tensor<?xf32> {
    %longer = tensor.pad %h low[0] high[1] {
    ^bb0(%j: index):
      tensor.yield %v : f32
    } : tensor<?xf32> to tensor<?xf32>
    scf.yield %longer : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

// -----

func.func private @opaque() -> tensor<?xf32>

func.func @entry.f() -> tensor<?xf32> {
  // expected-error @+1 {{cannot export 'f': the caller allocates its results, but their shapes cannot be known before 'func.call' runs}}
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
