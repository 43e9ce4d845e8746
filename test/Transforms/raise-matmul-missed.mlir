// RUN: bq-opt %s --bq-raise-matmul | FileCheck %s --check-prefix=IR --implicit-check-not=bq.matmul
// RUN: bq-compile %s --target=reference --emit=llvm --remarks -o %t 2>&1 | FileCheck %s --implicit-check-not=remark

!w = !bq.tensor<32x32, q4_0>
!f = tensor<32x32xf32>
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>

// Returning the weights asks for them, and gets no remark.
func.func @returned(%w: !w) -> !f {
  %v = bq.dequantize %w : !w -> !f
  return %v : !f
}

func.func @along_columns(%w: !w, %x: !f) -> !f {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: dequantize materializes the weights: 'linalg.matmul' does not sum along exactly one whole row
  %v = bq.dequantize %w : !w -> !f
  %y = linalg.matmul ins(%x, %v : !f, !f) outs(%x : !f) -> !f
  return %y : !f
}

func.func @half_rows(%w: !w, %x: tensor<16xf32>, %c: tensor<64xf32>) -> tensor<64xf32> {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'linalg.matvec' does not sum along exactly one whole row
  %v = bq.dequantize %w : !w -> !f
  %flat = tensor.collapse_shape %v [[0, 1]] : !f into tensor<1024xf32>
  %u = tensor.expand_shape %flat [[0, 1]] output_shape [64, 16] : tensor<1024xf32> into tensor<64x16xf32>
  %y = linalg.matvec ins(%u, %x : tensor<64x16xf32>, tensor<16xf32>) outs(%c : tensor<64xf32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}

func.func @rows_per_batch(%w: !w, %x: tensor<2x32xf32>, %c: tensor<2x16xf32>) -> tensor<2x16xf32> {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'linalg.batch_matvec' multiplies each batch by different rows
  %v = bq.dequantize %w : !w -> !f
  %u = tensor.expand_shape %v [[0, 1], [2]] output_shape [2, 16, 32] : !f into tensor<2x16x32xf32>
  %y = linalg.batch_matvec ins(%u, %x : tensor<2x16x32xf32>, tensor<2x32xf32>)
      outs(%c : tensor<2x16xf32>) -> tensor<2x16xf32>
  return %y : tensor<2x16xf32>
}

func.func @scrambled(%w: !w, %x: tensor<32xf32>) -> tensor<1024xf32> {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'tensor.collapse_shape' neither rearranges whole weights nor contracts them
  %v = bq.dequantize %w : !w -> !f
  %e = tensor.empty() : !f
  %t = linalg.transpose ins(%v : !f) outs(%e : !f) permutation = [1, 0]
  %flat = tensor.collapse_shape %t [[0, 1]] : !f into tensor<1024xf32>
  return %flat : tensor<1024xf32>
}

func.func @in_f64(%w: !w, %x: !f, %c: tensor<32x32xf64>) -> tensor<32x32xf64> {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'linalg.matmul' does not compute in f32, f16 or bf16
  %v = bq.dequantize %w : !w -> !f
  %y = linalg.matmul ins(%v, %x : !f, !f) outs(%c : tensor<32x32xf64>) -> tensor<32x32xf64>
  return %y : tensor<32x32xf64>
}

func.func @rounded_weights(%w: !w, %x: !f) -> !f {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'linalg.matmul' reads them rounded to a type that its activations do not have
  %v = bq.dequantize %w : !w -> !f
  %h = arith.truncf %v : !f to tensor<32x32xbf16>
  %y = linalg.matmul ins(%h, %x : tensor<32x32xbf16>, !f) outs(%x : !f) -> !f
  return %y : !f
}

func.func @squared(%w: !w, %x: !f) -> !f {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'linalg.generic' does not multiply its operands as they are
  %v = bq.dequantize %w : !w -> !f
  %y = linalg.generic {indexing_maps = [#mk, #nk, #mn], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %v : !f, !f) outs(%x : !f) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %p = arith.mulf %b, %b : f32
    %s = arith.addf %p, %sum : f32
    linalg.yield %s : f32
  } -> !f
  return %y : !f
}

func.func @convolution(%w: !w, %x: tensor<33x33xf32>, %c: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'linalg.conv_2d' indexes an operand by more than plain loops
  %v = bq.dequantize %w : !w -> !f
  %y = linalg.conv_2d ins(%x, %v : tensor<33x33xf32>, !f) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

func.func @row_sums(%w: !w, %x: tensor<32xf32>) -> tensor<32xf32> {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'linalg.generic' sums over a loop that its activations ignore
  %v = bq.dequantize %w : !w -> !f
  %y = linalg.generic {iterator_types = ["parallel", "reduction", "reduction"],
      indexing_maps = [#nk, affine_map<(m, n, k) -> (k)>, affine_map<(m, n, k) -> (m)>]}
      ins(%v, %x : !f, tensor<32xf32>) outs(%x : tensor<32xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %p = arith.mulf %a, %b : f32
    %s = arith.addf %p, %sum : f32
    linalg.yield %s : f32
  } -> tensor<32xf32>
  return %y : tensor<32xf32>
}

func.func @experts(%w: !bq.tensor<2x16x32, q4_0>, %x: tensor<2x32xf32>, %c: tensor<2x16xf32>) -> tensor<2x16xf32> {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'linalg.batch_matvec' reads a stack of experts, which only 'bq.expert_matmul' fuses
  %v = bq.dequantize %w : !bq.tensor<2x16x32, q4_0> -> tensor<2x16x32xf32>
  %y = linalg.batch_matvec ins(%v, %x : tensor<2x16x32xf32>, tensor<2x32xf32>)
      outs(%c : tensor<2x16xf32>) -> tensor<2x16xf32>
  return %y : tensor<2x16xf32>
}

func.func @dequantized_to_f16(%w: !w, %x: !f) -> !f {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'linalg.matmul' reads them rounded to a type that its activations do not have
  %h = bq.dequantize %w : !w -> tensor<32x32xf16>
  %y = linalg.matmul ins(%h, %x : tensor<32x32xf16>, !f) outs(%x : !f) -> !f
  return %y : !f
}

// One use is raised even if another cannot be.
// IR-LABEL: func @gram(
// IR: bq.matmul
func.func @gram(%w: !w, %c: !f) -> !f {
  // CHECK-DAG: :[[@LINE+1]]:8: remark: {{.*}} 'bq.matmul' takes them as its activations
  %v = bq.dequantize %w : !w -> !f
  %y = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%v, %v : !f, !f) outs(%c : !f) -> !f
  return %y : !f
}
