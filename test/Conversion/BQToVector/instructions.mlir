// Each target gets its own instructions, chosen by the structure of a format.

// DEFINE: %{lower} = bq-opt %s --split-input-file --bq-round-activations --bq-to-vector=target
// RUN: %{lower}=znver4 | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: %{lower}=alderlake | FileCheck %s --check-prefixes=CHECK,VNNI
// RUN: %{lower}=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: %{lower}=x86-64 | FileCheck %s --implicit-check-not=llvm.x86

// Nibbles are small enough to sum eight products in 16 bits, for each of two strips.
// CHECK-LABEL: private @{{.*}}q4_0.16x32.stream1(
// AVX512: vpdpbusd.512
// VNNI: vpdpbusd.256
// AVX2-COUNT-15: pmadd.ub.sw
// AVX2-NOT: pmadd.ub.sw
// AVX2: pmadd.wd
func.func @f(%x: tensor<?x32xf32>, %w: !bq.tensor<16x32, q4_0, packed>) -> tensor<?x16xf32> {
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<16x32, q4_0, packed>
  return %y : tensor<?x16xf32>
}

// -----

// Whole bytes would saturate, so their signs move to the activations.
// CHECK-LABEL: q8_0.16x32.stream1(
// AVX2: psign.b
func.func @f(%x: tensor<?x32xf32>, %w: !bq.tensor<16x32, q8_0, packed>) -> tensor<?x16xf32> {
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<16x32, q8_0, packed>
  return %y : tensor<?x16xf32>
}

// -----

// CHECK-LABEL: mxfp4.16x32.stream1(
// AVX512: pshuf.b.512
// AVX2: avx2.pshuf.b
func.func @f(%x: tensor<?x32xf32>, %w: !bq.tensor<16x32, mxfp4, packed>) -> tensor<?x16xf32> {
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<16x32, mxfp4, packed>
  return %y : tensor<?x16xf32>
}

// -----

// CHECK-LABEL: iq2_xs.16x256.stream1(
// AVX512-NOT: vector.gather
// AVX512: vpermi2var.qi.512
// AVX512: pmultishift.qb.512
func.func @f(%x: tensor<?x256xf32>, %w: !bq.tensor<16x256, iq2_xs, packed>) -> tensor<?x16xf32> {
  %y = bq.matmul %x, %w : tensor<?x256xf32>, !bq.tensor<16x256, iq2_xs, packed>
  return %y : tensor<?x16xf32>
}

// -----

// CHECK-LABEL: bf16.16x32.stream1(
// AVX512-NOT: cvtne2ps2bf16
// AVX512: dpbf16ps.512
// AVX2: vector.fma {{.*}} : vector<8xf32>
func.func @f(%x: tensor<?x32xf32>, %w: !bq.tensor<16x32, bf16, packed>) -> tensor<?x16xf32> {
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<16x32, bf16, packed>
  return %y : tensor<?x16xf32>
}
