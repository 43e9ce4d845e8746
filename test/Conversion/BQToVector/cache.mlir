// RUN: bq-opt %s --bq-to-vector=target=x86-64-v3 | FileCheck %s
// RUN: bq-compile %s --target=x86-64-v3 --emit=llvm -o - | FileCheck %s --check-prefix=IN-PLACE

!kv = !bq.cache<2, keys = 32 x f16, values = 32 x f16>

// Ops that differ only in their batch and length share a kernel.
// CHECK-LABEL: func @shared
// CHECK: call @[[KERNEL:bq\.[^(]*]](
// CHECK: call @[[KERNEL]](

// The kernel writes the caller's results.
// IN-PLACE-LABEL: define {{.*}} @body.entry.shared
// IN-PLACE-NOT: @llvm.memcpy
// IN-PLACE: {{^}}}
func.func @shared(%cache: !kv, %one: tensor<1x4x32xf32>, %many: tensor<3x?x4x32xf32>)
    -> (tensor<1x4x32xf32>, tensor<3x?x4x32xf32>) {
  %a = bq.attention %one, %cache : tensor<1x4x32xf32>, !kv -> tensor<1x4x32xf32>
  %b = bq.attention %many, %cache : tensor<3x?x4x32xf32>, !kv -> tensor<3x?x4x32xf32>
  return %a, %b : tensor<1x4x32xf32>, tensor<3x?x4x32xf32>
}
