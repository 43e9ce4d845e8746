// RUN: bq-opt %s --bq-vectorize-linalg=target=x86-64-v3 --split-input-file | FileCheck %s

!rows = memref<?x64xf32>
!sums = memref<?xf32>

// Ops that depend on each other within a row share a kernel, as do two such groups.
// CHECK-LABEL: @norms
// CHECK-NOT: linalg
// CHECK: call @bq.rows(
// CHECK-NEXT: memref.dealloc
// CHECK: call @observe
// CHECK: call @bq.rows(
// CHECK-NEXT: memref.dealloc
// CHECK-NEXT: return
// CHECK: func.func private @bq.rows.task
// CHECK: vector.reduction <add>, {{.*}} : vector<8xf32> into f32
// CHECK: vector.store
// CHECK-NOT: func.func
// CHECK: module {
func.func private @observe(!rows)
func.func @norms(%x: !rows, %count: index, %zero: f32) {
  %first = memref.alloc(%count) : !sums
  linalg.fill ins(%zero : f32) outs(%first : !sums)
  linalg.reduce { arith.addf } ins(%x : !rows) outs(%first : !sums) dimensions = [1]
  linalg.broadcast ins(%first : !sums) outs(%x : !rows) dimensions = [1]
  memref.dealloc %first : !sums
  call @observe(%x) : (!rows) -> ()
  %second = memref.alloc(%count) : !sums
  linalg.fill ins(%zero : f32) outs(%second : !sums)
  linalg.reduce { arith.addf } ins(%x : !rows) outs(%second : !sums) dimensions = [1]
  linalg.broadcast ins(%second : !sums) outs(%x : !rows) dimensions = [1]
  memref.dealloc %second : !sums
  return
}

// -----

!square = memref<64x64xf32>

// Each row of the product needs every row of the exponential.
// CHECK-LABEL: @across_rows
// CHECK-COUNT-2: call @bq.rows
// CHECK-NEXT: linalg.transpose
func.func @across_rows(%x: !square, %y: !square) {
  %t = memref.alloc() : !square
  linalg.exp ins(%x : !square) outs(%t : !square)
  linalg.matmul ins(%x, %t : !square, !square) outs(%y : !square)
  linalg.transpose ins(%y : !square) outs(%t : !square) permutation = [1, 0]
  return
}

// -----

#all = affine_map<(row, column) -> (row, column)>

// Known neighbours are a shuffle, and only the op that allows it is approximated.
// CHECK-LABEL: func.func private @bq.rows.task
// CHECK-NOT: vector.gather
// CHECK: vector.shuffle {{.*}} [1, 0, 3, 2, 5, 4, 7, 6]
// CHECK-NOT: math.exp
// CHECK: math.tanh {{.*}} : vector<8xf32>
func.func @neighbours(%x: memref<?x8xf32>, %y: memref<?x8xf32>) {
  %one = arith.constant 1 : index
  linalg.generic {indexing_maps = [#all], iterator_types = ["parallel", "parallel"]}
      outs(%y : memref<?x8xf32>) {
  ^bb0(%old: f32):
    %row = linalg.index 0 : index
    %column = linalg.index 1 : index
    %partner = arith.xori %column, %one : index
    %other = memref.load %x[%row, %partner] : memref<?x8xf32>
    %power = math.exp %other fastmath<afn> : f32
    %result = math.tanh %power : f32
    linalg.yield %result : f32
  }
  return
}

// -----

// Upstream can do neither of these on vectors.
// CHECK-LABEL: @stays_scalar
// CHECK-NEXT: linalg.reduce
// CHECK-NEXT: linalg.map
func.func @stays_scalar(%places: memref<?x64xindex>, %last: memref<?xindex>,
                        %x: memref<?x64xf32>, %powers: memref<?x64xi32>) {
  linalg.reduce { arith.maxsi } ins(%places : memref<?x64xindex>)
      outs(%last : memref<?xindex>) dimensions = [1]
  linalg.map { math.fpowi } ins(%x, %powers : memref<?x64xf32>, memref<?x64xi32>)
      outs(%x : memref<?x64xf32>)
  return
}
