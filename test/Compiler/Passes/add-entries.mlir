// RUN: bq-opt %s --bq-add-entries | FileCheck %s

// CHECK: func.func private @external()
func.func private @external()

// CHECK:      func.func private @local.free(
// CHECK-NEXT:   call @external()
// CHECK-NEXT:   call @local.free(
func.func @free(%x: tensor<4xf32>, %n: i32) {
  call @external() : () -> ()
  call @free(%x, %n) : (tensor<4xf32>, i32) -> ()
  return
}

// CHECK:      func.func @entry.free(%{{.*}}: tensor<4xf32> {bufferization.writable = false}, %{{.*}}: i32)
// CHECK-NEXT:   call @local.free(
