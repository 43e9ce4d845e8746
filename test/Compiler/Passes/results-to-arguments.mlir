// RUN: bq-opt %s --bq-results-to-arguments | FileCheck %s --implicit-check-not=memref.alloc --implicit-check-not=memref.copy

func.func private @fill(memref<?x4xf32>)

// CHECK: func.func @in_place(%{{.*}}: index, %[[RESULT:.*]]: memref<?xf32> {bq.result}) {
// CHECK:   cf.assert
// CHECK:   %[[VIEW:.*]] = memref.reinterpret_cast %[[RESULT]]
// CHECK:   call @fill(%[[VIEW]])
func.func @in_place(%n: index) -> memref<?xf32> {
  %buffer = memref.alloc(%n) : memref<?x4xf32>
  call @fill(%buffer) : (memref<?x4xf32>) -> ()
  %flat = memref.collapse_shape %buffer [[0, 1]] : memref<?x4xf32> into memref<?xf32>
  return %flat : memref<?xf32>
}

// CHECK: func.func @twice(%[[N:.*]]: i32, %[[FIRST:.*]]: memref<4xf32> {bq.result}, %[[SECOND:.*]]: memref<4xf32> {bq.result}) -> i32
// CHECK:   memref.copy %[[FIRST]], %[[SECOND]]
// CHECK:   return %[[N]] : i32
func.func @twice(%n: i32) -> (memref<4xf32>, i32, memref<4xf32>) {
  %buffer = memref.alloc() : memref<4xf32>
  return %buffer, %n, %buffer : memref<4xf32>, i32, memref<4xf32>
}
