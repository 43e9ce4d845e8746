// RUN: bq-opt --bq-share-loops --split-input-file %s | FileCheck %s

// CHECK-LABEL: func @f(
// CHECK-SAME:    %[[A:.*]]: memref<1024xf32>, %[[B:.*]]: memref<1024xf32>, %{{.*}}: memref<2048xf32>
// CHECK-DAG:     %[[ONE:.*]] = arith.constant 1.0
// CHECK-DAG:     %[[TWO:.*]] = arith.constant 2.0
// CHECK:         call @bq.loops(%[[ONE]], %[[A]])
// CHECK-NEXT:    call @bq.loops(%[[TWO]], %[[B]])
// CHECK-NEXT:    linalg.fill {{.*}} memref<2048xf32>
// CHECK-COUNT-2: linalg.fill {{.*}} memref<8xf32>
// CHECK:       func private @bq.loops(
// CHECK-NEXT:    linalg.fill
// CHECK-NOT:   func private
// CHECK:       module {
func.func @f(%a: memref<1024xf32>, %b: memref<1024xf32>,
             %other: memref<2048xf32>, %small: memref<8xf32>) {
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  linalg.fill ins(%one : f32) outs(%a : memref<1024xf32>)
  linalg.fill ins(%two : f32) outs(%b : memref<1024xf32>)
  linalg.fill ins(%one : f32) outs(%other : memref<2048xf32>)
  linalg.fill ins(%one : f32) outs(%small : memref<8xf32>)
  linalg.fill ins(%two : f32) outs(%small : memref<8xf32>)
  return
}

// -----

// CHECK-LABEL: func @layers(
// CHECK-COUNT-2: call @bq.loops(
// CHECK:       func private @bq.loops(
// CHECK:         scf.for
// CHECK-NEXT:      func.call @visit(
func.func private @visit(index)
func.func @layers(%first: index, %second: index) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  scf.for %i = %zero to %first step %one {
    func.call @visit(%i) : (index) -> ()
  }
  scf.for %i = %zero to %second step %one {
    func.call @visit(%i) : (index) -> ()
  }
  return
}
