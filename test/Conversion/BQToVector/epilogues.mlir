// RUN: bq-opt %s --bq-to-vector=target=x86-64-v3 | FileCheck %s

!w = !bq.tensor<8x32, q8_0, packed>
!x = tensor<?x32xf32>
!y = tensor<?x8xf32>
!h = tensor<?x8xf16>
!square = tensor<8x8xf32>
#both = affine_map<(m, n) -> (m, n)>
#swapped = affine_map<(m, n) -> (n, m)>
#unary = {indexing_maps = [#both, #both], iterator_types = ["parallel", "parallel"]}
#binary = {indexing_maps = [#both, #both, #both], iterator_types = ["parallel", "parallel"]}

// Asking for the number of rows is no use of the elements, and the bias is
// never broadcast in memory.
// CHECK-LABEL: func.func @chain
// CHECK-NOT: linalg
// CHECK: cf.assert %{{.*}}, "a matmul's result meets a tensor with another number of rows"
// CHECK-NOT: linalg
// CHECK: call @bq.matmul{{.*}} : (memref<544xi8>, memref<?x32xf32>, memref<8xf32>, memref<?x8xf32>, memref<?x8xf16>)
// CHECK-NOT: linalg
func.func @chain(%x: !x, %w: !w, %bias: tensor<8xf32>, %residual: !y) -> !h {
  %c0 = arith.constant 0 : index
  %y = bq.matmul %x, %w : !x, !w
  %m = tensor.dim %y, %c0 : !y
  %empty = tensor.empty(%m) : !y
  %wide = linalg.broadcast ins(%bias : tensor<8xf32>) outs(%empty : !y) dimensions = [0]
  %biased = linalg.add ins(%y, %wide : !y, !y) outs(%empty : !y) -> !y
  %sum = linalg.add ins(%residual, %biased : !y, !y) outs(%biased : !y) -> !y
  %again = tensor.dim %sum, %c0 : !y
  %halves = tensor.empty(%again) : !h
  %h = linalg.copy ins(%sum : !y) outs(%halves : !h) -> !h
  return %h : !h
}

// CHECK-LABEL: func.func @gated
// CHECK-NOT: linalg
// CHECK: call @bq.matmul{{.*}} : (memref<544xi8>, memref<?x32xf32>, memref<?x8xf32>)
// CHECK-NOT: linalg
// CHECK: call @bq.matmul{{.*}} : (memref<544xi8>, memref<?x32xf32>, memref<?x8xf32>, memref<?x8xf32>)
// CHECK-NOT: linalg
func.func @gated(%x: !x, %w: !w, %v: !w, %o: !y) -> !y {
  %gate = bq.matmul %x, %w : !x, !w
  %up = bq.matmul %x, %v : !x, !w
  %active = linalg.tanh ins(%gate : !y) outs(%o : !y) -> !y
  %y = linalg.mul ins(%active, %up : !y, !y) outs(%o : !y) -> !y
  return %y : !y
}

// The chain ends at a value that has another user.
// CHECK-LABEL: func.func @several_users
// CHECK-NOT: linalg.exp
// CHECK: call @bq.matmul
// CHECK-NOT: linalg.exp
// CHECK: linalg.abs
func.func @several_users(%x: !x, %w: !w, %o: !y) -> (!y, !y) {
  %y = bq.matmul %x, %w : !x, !w
  %a = linalg.exp ins(%y : !y) outs(%o : !y) -> !y
  %b = linalg.abs ins(%a : !y) outs(%o : !y) -> !y
  return %a, %b : !y, !y
}

// CHECK-LABEL: func.func @transposed
// CHECK: linalg.transpose
// CHECK-COUNT-2: linalg.elementwise
func.func @transposed(%x: tensor<8x32xf32>, %w: !w, %o: !square) -> (!square, !square, !square) {
  %y0 = bq.matmul %x, %w : tensor<8x32xf32>, !w
  %a = linalg.transpose ins(%y0 : !square) outs(%o : !square) permutation = [1, 0]
  %y1 = bq.matmul %x, %w : tensor<8x32xf32>, !w
  %b = linalg.elementwise kind=#linalg.elementwise_kind<add> indexing_maps = [#both, #swapped, #both]
      ins(%y1, %o : !square, !square) outs(%o : !square) -> !square
  %y2 = bq.matmul %x, %w : tensor<8x32xf32>, !w
  %c = linalg.elementwise kind=#linalg.elementwise_kind<exp> indexing_maps = [#both, #swapped]
      ins(%y2 : !square) outs(%o : !square) -> !square
  return %a, %b, %c : !square, !square, !square
}

// CHECK-LABEL: func.func @position
// CHECK: linalg.index
func.func @position(%x: !x, %w: !w, %o: !y) -> !y {
  %y = bq.matmul %x, %w : !x, !w
  %r = linalg.generic #unary ins(%y : !y) outs(%o : !y) {
  ^bb0(%a: f32, %out: f32):
    %n = linalg.index 1 : index
    %i = arith.index_cast %n : index to i32
    %f = math.fpowi %a, %i : f32, i32
    linalg.yield %f : f32
  } -> !y
  return %r : !y
}

// CHECK-LABEL: func.func @reads_outs
// CHECK: linalg.generic
func.func @reads_outs(%x: !x, %w: !w, %o: !y) -> !y {
  %y = bq.matmul %x, %w : !x, !w
  %r = linalg.generic #unary ins(%y : !y) outs(%o : !y) {
  ^bb0(%a: f32, %out: f32):
    %sum = arith.addf %a, %out : f32
    linalg.yield %sum : f32
  } -> !y
  return %r : !y
}

// CHECK-LABEL: func.func @only_overwritten
// CHECK: linalg.generic
func.func @only_overwritten(%x: !x, %w: !w) -> !y {
  %y = bq.matmul %x, %w : !x, !w
  %r = linalg.generic {indexing_maps = [#both], iterator_types = ["parallel", "parallel"]} outs(%y : !y) {
  ^bb0(%out: f32):
    %one = arith.constant 1.0 : f32
    linalg.yield %one : f32
  } -> !y
  return %r : !y
}

// A lane past the end of a row could divide by zero.
// CHECK-LABEL: func.func @may_trap
// CHECK: linalg.generic
func.func @may_trap(%x: !x, %w: !w, %o: !y) -> !y {
  %y = bq.matmul %x, %w : !x, !w
  %r = linalg.generic #binary ins(%y, %o : !y, !y) outs(%o : !y) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %i = arith.fptosi %a : f32 to i32
    %j = arith.fptosi %b : f32 to i32
    %q = arith.divsi %i, %j : i32
    %f = arith.sitofp %q : i32 to f32
    linalg.yield %f : f32
  } -> !y
  return %r : !y
}

// Nothing says that this operand has 8 columns.
// CHECK-LABEL: func.func @unchecked_columns
// CHECK: linalg.add
func.func @unchecked_columns(%x: !x, %w: !w, %any: tensor<?x?xf32>, %o: !y) -> !y {
  %y = bq.matmul %x, %w : !x, !w
  %r = linalg.add ins(%y, %any : !y, tensor<?x?xf32>) outs(%o : !y) -> !y
  return %r : !y
}

// CHECK-LABEL: func.func @other_block
// CHECK: scf.if
// CHECK-NEXT: linalg.exp
func.func @other_block(%x: !x, %w: !w, %o: !y, %c: i1) -> !y {
  %y = bq.matmul %x, %w : !x, !w
  %r = scf.if %c -> !y {
    %e = linalg.exp ins(%y : !y) outs(%o : !y) -> !y
    scf.yield %e : !y
  } else {
    scf.yield %o : !y
  }
  return %r : !y
}
