// RUN: bq-opt %s --bq-linalg-to-gpu --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func.func @short_rows
// CHECK: gpu.launch {{.*}} function(@map)
// CHECK: scf.for
// CHECK-NOT: gpu.shuffle
func.func @short_rows(%x: memref<?x8xf32>, %y: memref<?xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<?x8xf32>) outs(%y : memref<?xf32>) dimensions = [1]
  return
}

// CHECK-LABEL: func.func @long_rows
// CHECK: gpu.launch {{.*}} function(@reduce)
// CHECK: gpu.shuffle xor
// CHECK: gpu.barrier
func.func @long_rows(%x: memref<?x4096xf32>, %y: memref<?xf32>) {
  linalg.reduce { arith.addf } ins(%x : memref<?x4096xf32>) outs(%y : memref<?xf32>) dimensions = [1]
  return
}

// CHECK-LABEL: func.func @list_for_the_host
// CHECK-NOT: gpu.launch
// CHECK: linalg.add
func.func @list_for_the_host(%x: memref<?xi32>, %y: memref<?xi32>, %i: index) -> i32 {
  linalg.add ins(%x, %x : memref<?xi32>, memref<?xi32>) outs(%y : memref<?xi32>)
  %entry = memref.load %y[%i] : memref<?xi32>
  return %entry : i32
}

// -----

func.func @overlapping(%x: memref<4x4xf32>, %y: memref<7xf32>) {
  // expected-error @+1 {{cannot run on a GPU, since a reduction's loop indexes its output}}
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i + j)>],
                  iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<4x4xf32>) outs(%y : memref<7xf32>) {
  ^bb0(%a: f32, %sum: f32):
    %next = arith.addf %a, %sum : f32
    linalg.yield %next : f32
  }
  return
}
