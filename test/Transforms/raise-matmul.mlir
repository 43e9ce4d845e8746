// RUN: bq-opt %s --bq-raise-matmul | FileCheck %s --implicit-check-not=bq.dequantize \
// RUN:   --implicit-check-not=reduction --implicit-check-not='linalg.{{.*}}mat'
// RUN: %python %S/Inputs/run_against_numpy.py %s %t host reference

// A NUMPY line has the shapes of the arguments after the weights, and the result.

!w = !bq.tensor<6x64, q4_0>

// CHECK-LABEL: func @transposed(
// CHECK-SAME: %[[W:.*]]: !bq{{.*}}, %[[X:.*]]: tensor
// CHECK-NEXT: %[[Y:.*]] = bq.matmul %[[X]], %[[W]]
// CHECK-NEXT: return %[[Y]]
// NUMPY: transposed 5x64 = x @ w.T
func.func @transposed(%w: !w, %x: tensor<5x64xf32>) -> tensor<5x6xf32> {
  %v = bq.dequantize %w : !w -> tensor<6x64xf32>
  %e = tensor.empty() : tensor<64x6xf32>
  %t = linalg.transpose ins(%v : tensor<6x64xf32>) outs(%e : tensor<64x6xf32>) permutation = [1, 0]
  %zero = arith.constant 0.0 : f32
  %f = tensor.empty() : tensor<5x6xf32>
  %z = linalg.fill ins(%zero : f32) outs(%f : tensor<5x6xf32>) -> tensor<5x6xf32>
  %y = linalg.matmul ins(%x, %t : tensor<5x64xf32>, tensor<64x6xf32>) outs(%z : tensor<5x6xf32>) -> tensor<5x6xf32>
  return %y : tensor<5x6xf32>
}

// CHECK-LABEL: func @maps_and_outs(
// CHECK: bq.matmul
// CHECK: arith.addf
// NUMPY: maps_and_outs 64x5 5x6 = x.T @ w.T + c
func.func @maps_and_outs(%w: !w, %x: tensor<64x?xf32>, %c: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %v = bq.dequantize %w : !w -> tensor<6x64xf32>
  %y = linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>,
                                      affine_map<(m, n, k) -> (m, n)>]
      ins(%x, %v : tensor<64x?xf32>, tensor<6x64xf32>) outs(%c : tensor<?x6xf32>) -> tensor<?x6xf32>
  return %y : tensor<?x6xf32>
}

// Casts hide every size, and the weights are asked for one of them.
// CHECK-LABEL: func @on_the_left(
// CHECK: bq.matmul
// CHECK-NOT: arith.addf
// NUMPY: on_the_left 64x5 = w @ x
func.func @on_the_left(%w: !w, %x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %v = bq.dequantize %w : !w -> tensor<6x64xf32>
  %u = tensor.cast %v : tensor<6x64xf32> to tensor<?x?xf32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %u, %c0 : tensor<?x?xf32>
  %m = tensor.dim %x, %c1 : tensor<?x?xf32>
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty(%n, %m) : tensor<?x?xf32>
  %z = linalg.fill ins(%zero : f32) outs(%e : tensor<?x?xf32>) -> tensor<?x?xf32>
  %y = linalg.matmul ins(%u, %x : tensor<?x?xf32>, tensor<?x?xf32>) outs(%z : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// CHECK-LABEL: func @dynamic_batch(
// CHECK: bq.matmul {{.*}} : tensor<?x64xf32>
// NUMPY: dynamic_batch 3x5x64 = x @ w.T
func.func @dynamic_batch(%w: !w, %x: tensor<?x?x64xf32>) -> tensor<?x?x6xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %b = tensor.dim %x, %c0 : tensor<?x?x64xf32>
  %m = tensor.dim %x, %c1 : tensor<?x?x64xf32>
  %v = bq.dequantize %w : !w -> tensor<6x64xf32>
  %e = tensor.empty(%b) : tensor<?x6x64xf32>
  %r = linalg.broadcast ins(%v : tensor<6x64xf32>) outs(%e : tensor<?x6x64xf32>) dimensions = [0]
  %size = tensor.dim %r, %c0 : tensor<?x6x64xf32>
  %f = tensor.empty(%size) : tensor<?x64x6xf32>
  %t = linalg.transpose ins(%r : tensor<?x6x64xf32>) outs(%f : tensor<?x64x6xf32>) permutation = [0, 2, 1]
  %zero = arith.constant 0.0 : f32
  %g = tensor.empty(%size, %m) : tensor<?x?x6xf32>
  %z = linalg.fill ins(%zero : f32) outs(%g : tensor<?x?x6xf32>) -> tensor<?x?x6xf32>
  %y = linalg.batch_matmul ins(%x, %t : tensor<?x?x64xf32>, tensor<?x64x6xf32>)
      outs(%z : tensor<?x?x6xf32>) -> tensor<?x?x6xf32>
  return %y : tensor<?x?x6xf32>
}

// One generic transposes and broadcasts, and then two batches are merged.
// CHECK-LABEL: func @merged_batches(
// CHECK: bq.matmul {{.*}} : tensor<40x64xf32>
// NUMPY: merged_batches 8x5x64 8x5x6 = x @ w.T + c
func.func @merged_batches(%w: !w, %x: tensor<8x5x64xf32>, %c: tensor<8x5x6xf32>) -> tensor<8x5x6xf32> {
  %v = bq.dequantize %w : !w -> tensor<6x64xf32>
  %u = tensor.expand_shape %v [[0, 1], [2]] output_shape [1, 6, 64] : tensor<6x64xf32> into tensor<1x6x64xf32>
  %e = tensor.empty() : tensor<2x4x64x6xf32>
  %r = linalg.generic {iterator_types = ["parallel", "parallel", "parallel", "parallel"],
      indexing_maps = [affine_map<(a, b, n, k) -> (0, n, k)>, affine_map<(a, b, n, k) -> (a, b, k, n)>]}
      ins(%u : tensor<1x6x64xf32>) outs(%e : tensor<2x4x64x6xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<2x4x64x6xf32>
  %t = tensor.collapse_shape %r [[0, 1], [2], [3]] : tensor<2x4x64x6xf32> into tensor<8x64x6xf32>
  %y = linalg.batch_matmul ins(%x, %t : tensor<8x5x64xf32>, tensor<8x64x6xf32>)
      outs(%c : tensor<8x5x6xf32>) -> tensor<8x5x6xf32>
  return %y : tensor<8x5x6xf32>
}

// Neither operand varies with the batch, so one product serves it all.
// CHECK-LABEL: func @repeated_result(
// CHECK: bq.matmul {{.*}} : tensor<1x64xf32>
// NUMPY: repeated_result 64 3x6 = w @ x + c
func.func @repeated_result(%w: !w, %x: tensor<64xf32>, %c: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %v = bq.dequantize %w : !w -> tensor<6x64xf32>
  %y = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"],
      indexing_maps = [affine_map<(b, n, k) -> (n, k)>, affine_map<(b, n, k) -> (k)>, affine_map<(b, n, k) -> (b, n)>]}
      ins(%v, %x : tensor<6x64xf32>, tensor<64xf32>) outs(%c : tensor<?x6xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %p = arith.mulf %a, %b : f32
    %s = arith.addf %sum, %p : f32
    linalg.yield %s : f32
  } -> tensor<?x6xf32>
  return %y : tensor<?x6xf32>
}

// CHECK-LABEL: func @vectors(
// CHECK-COUNT-2: bq.matmul {{.*}} : tensor<1x64xf32>
// NUMPY: vectors 64 = 2 * w @ x
func.func @vectors(%w: !w, %x: tensor<64xf32>) -> tensor<6xf32> {
  %v = bq.dequantize %w : !w -> tensor<6x64xf32>
  %z = arith.constant dense<0.0> : tensor<6xf32>
  %a = linalg.matvec ins(%v, %x : tensor<6x64xf32>, tensor<64xf32>) outs(%z : tensor<6xf32>) -> tensor<6xf32>
  %e = tensor.empty() : tensor<64x6xf32>
  %t = linalg.transpose ins(%v : tensor<6x64xf32>) outs(%e : tensor<64x6xf32>) permutation = [1, 0]
  %y = linalg.vecmat ins(%x, %t : tensor<64xf32>, tensor<64x6xf32>) outs(%a : tensor<6xf32>) -> tensor<6xf32>
  return %y : tensor<6xf32>
}

// CHECK-LABEL: func @one_row(
// CHECK-COUNT-2: bq.matmul
// NUMPY: one_row 64 5x64 = c @ w[0] + x @ w[0]
func.func @one_row(%w: !bq.tensor<1x64, q4_0>, %x: tensor<64xf32>, %c: tensor<5x64xf32>) -> tensor<5xf32> {
  %v = bq.dequantize %w : !bq.tensor<1x64, q4_0> -> tensor<1x64xf32>
  %u = tensor.collapse_shape %v [[0, 1]] : tensor<1x64xf32> into tensor<64xf32>
  %z = arith.constant dense<0.0> : tensor<f32>
  %d = linalg.dot ins(%x, %u : tensor<64xf32>, tensor<64xf32>) outs(%z : tensor<f32>) -> tensor<f32>
  %e = tensor.empty() : tensor<5xf32>
  %a = linalg.broadcast ins(%d : tensor<f32>) outs(%e : tensor<5xf32>) dimensions = [0]
  %y = linalg.matvec ins(%c, %u : tensor<5x64xf32>, tensor<64xf32>) outs(%a : tensor<5xf32>) -> tensor<5xf32>
  return %y : tensor<5xf32>
}

// Rows and columns are both split, and the other operands order them otherwise.
// CHECK-LABEL: func @heads(
// CHECK: bq.matmul {{.*}} : tensor<5x64xf32>
// NUMPY: heads 16x5x4 3x5x2 = np.einsum("lmg,hdgl->dmh", x, w.reshape(2, 3, 4, 16)) + c
func.func @heads(%w: !w, %x: tensor<16x5x4xf32>, %c: tensor<3x5x2xf32>) -> tensor<3x5x2xf32> {
  %v = bq.dequantize %w : !w -> tensor<6x64xf32>
  %flat = tensor.collapse_shape %v [[0, 1]] : tensor<6x64xf32> into tensor<384xf32>
  %shape = arith.constant dense<[2, 3, 4, 16]> : tensor<4xi64>
  %u = tensor.reshape %flat(%shape) : (tensor<384xf32>, tensor<4xi64>) -> tensor<2x3x4x16xf32>
  %y = linalg.generic {iterator_types = ["reduction", "parallel", "parallel", "reduction", "parallel"],
      indexing_maps = [affine_map<(l, d, m, g, h) -> (l, m, g)>, affine_map<(l, d, m, g, h) -> (h, d, g, l)>,
                       affine_map<(l, d, m, g, h) -> (d, m, h)>]}
      ins(%x, %u : tensor<16x5x4xf32>, tensor<2x3x4x16xf32>) outs(%c : tensor<3x5x2xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %p = arith.mulf %b, %a : f32
    %s = arith.addf %p, %sum : f32
    linalg.yield %s : f32
  } -> tensor<3x5x2xf32>
  return %y : tensor<3x5x2xf32>
}

// The sum is in f32, and is rounded once.
// CHECK-LABEL: func @half(
// CHECK: arith.extf
// CHECK: bq.matmul
// CHECK: arith.addf {{.*}} : f32
// CHECK: arith.truncf
// NUMPY: half 5x64xf16 5x6xf16 = (x @ w.T + c).astype(np.float16)
func.func @half(%w: !w, %x: tensor<5x64xf16>, %c: tensor<5x6xf16>) -> tensor<5x6xf16> {
  %v = bq.dequantize %w : !w -> tensor<6x64xf32>
  %h = arith.truncf %v : tensor<6x64xf32> to tensor<6x64xf16>
  %e = tensor.empty() : tensor<64x6xf16>
  %t = linalg.transpose ins(%h : tensor<6x64xf16>) outs(%e : tensor<64x6xf16>) permutation = [1, 0]
  %y = linalg.matmul ins(%x, %t : tensor<5x64xf16>, tensor<64x6xf16>) outs(%c : tensor<5x6xf16>) -> tensor<5x6xf16>
  return %y : tensor<5x6xf16>
}
