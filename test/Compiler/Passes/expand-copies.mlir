// RUN: bq-opt %s --bq-expand-copies | FileCheck %s

// CHECK:      memref.copy %arg0, %arg1
// CHECK-NEXT: linalg.copy ins(%arg2 : {{.*}}) outs(%arg1
// CHECK-NEXT: return
func.func @f(%a: memref<4xf32>, %b: memref<4xf32>, %c: memref<4xf32, strided<[2]>>) {
  memref.copy %a, %b : memref<4xf32> to memref<4xf32>
  memref.copy %c, %b : memref<4xf32, strided<[2]>> to memref<4xf32>
  return
}
