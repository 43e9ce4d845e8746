// RUN: bq-opt %s --bq-fuse-projections | FileCheck %s

!x = tensor<?x64xf32>
!wide = !bq.tensor<32x64, q4_0>
!narrow = !bq.tensor<16x64, q4_0>
!other = !bq.tensor<16x64, q8_0>

// CHECK-LABEL: @joins_one_format
// CHECK: %[[X:.*]] = bq.round_activations
// CHECK: %[[Q:.*]] = bq.weight "q"
// CHECK: %[[K:.*]] = bq.weight "k"
// CHECK: %[[QK:.*]] = bq.concat %[[Q]], %[[K]] :
// CHECK: %[[Y:.*]] = bq.matmul %[[X]], %[[QK]]
// CHECK: %[[A:.*]] = tensor.extract_slice %[[Y]][0, 0] [%{{.*}}, 32]
// CHECK: %[[B:.*]] = tensor.extract_slice %[[Y]][0, 32] [%{{.*}}, 16]
// CHECK: %[[C:.*]] = bq.matmul %[[X]], {{.*}}q8_0
// CHECK: return %[[A]], %[[B]], %[[C]]
func.func @joins_one_format(%input: !x)
    -> (tensor<?x32xf32>, tensor<?x16xf32>, tensor<?x16xf32>) {
  %x = bq.round_activations %input to int8 : !x
  %q = bq.weight "q" in "w" at 0 : !wide
  %a = bq.matmul %x, %q : !x, !wide
  %k = bq.weight "k" in "w" at 2048 : !narrow
  %b = bq.matmul %x, %k : !x, !narrow
  %v = bq.weight "v" in "w" at 4096 : !other
  %c = bq.matmul %x, %v : !x, !other
  return %a, %b, %c : tensor<?x32xf32>, tensor<?x16xf32>, tensor<?x16xf32>
}

// An argument would be copied on every call, and a shared weight stored twice.
// CHECK-LABEL: @leaves
// CHECK-NOT: bq.concat
func.func @leaves(%x: !x, %given: !narrow)
    -> (tensor<?x16xf32>, tensor<?x16xf32>, tensor<?x16xf32>, tensor<16x64xf32>) {
  %alone = bq.weight "alone" in "w" at 0 : !narrow
  %shared = bq.weight "shared" in "w" at 2048 : !narrow
  %a = bq.matmul %x, %alone : !x, !narrow
  %b = bq.matmul %x, %given : !x, !narrow
  %c = bq.matmul %x, %shared : !x, !narrow
  %d = bq.dequantize %shared : !narrow -> tensor<16x64xf32>
  return %a, %b, %c, %d
      : tensor<?x16xf32>, tensor<?x16xf32>, tensor<?x16xf32>, tensor<16x64xf32>
}

// CHECK-LABEL: @too_large_together
// CHECK-COUNT-2: bq.matmul
func.func @too_large_together(%x: tensor<1x32xf32>) -> (tensor<1x2000000000xf32>, tensor<1x2000000000xf32>) {
  %a = bq.weight "a" in "w.bin" at 0 : !bq.tensor<2000000000x32, q4_0>
  %b = bq.weight "b" in "w.bin" at 0 : !bq.tensor<2000000000x32, q4_0>
  %y = bq.matmul %x, %a : tensor<1x32xf32>, !bq.tensor<2000000000x32, q4_0>
  %z = bq.matmul %x, %b : tensor<1x32xf32>, !bq.tensor<2000000000x32, q4_0>
  return %y, %z : tensor<1x2000000000xf32>, tensor<1x2000000000xf32>
}
