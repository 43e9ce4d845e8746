// RUN: bq-opt %s --convert-quant-to-bq | FileCheck %s
// RUN: bq-opt %s --convert-quant-to-bq --bq-raise-matmul | FileCheck %s --check-prefix=RAISED

// CHECK-DAG: #[[U4:.*]] = #bq.format<elements = 1, bytes = 1, {{.*}}u4 at 0
// CHECK-DAG: #[[ROUNDED:.*]] = #bq.format<elements = 1, bytes = 1, {{.*}}u8 at 0{{.*}}roundeven(x + 3{{.*}}, 0, 255)>

!whole = !quant.uniform<i8:f32, 0.1>
!columns = !quant.uniform<i8:f32:1, {0.5, 0.25}>
!blocks = !quant.uniform<u4:f16:{0:1, 1:2}, {{0.5:9, 2.0:1}, {3.0, 4.0:15}}>
!activations = !quant.uniform<u8:f32, 0.5:3>

// CHECK-LABEL: func @whole
// CHECK-NEXT: %[[C:.*]] = bq.from_bytes %arg0 : tensor<2x4xi8> -> !bq.tensor<2x4, i8>
// CHECK-NEXT: %[[S:.*]] = arith.constant dense<1.000000e-01> : tensor<1x1xf32>
// CHECK-NEXT: %[[W:.*]] = bq.scale %[[C]] times %[[S]] per [2, 4]
// CHECK-NEXT: bq.dequantize %[[W]]
func.func @whole(%codes: tensor<2x4xi8>) -> tensor<2x4xf32> {
  %q = quant.scast %codes : tensor<2x4xi8> to tensor<2x4x!whole>
  %w = quant.dcast %q : tensor<2x4x!whole> to tensor<2x4xf32>
  return %w : tensor<2x4xf32>
}

// CHECK-LABEL: func @blocks
// CHECK: arith.constant dense<{{\[}}[9.0{{.*}}, 1.0{{.*}}], [0.0{{.*}}, 1.5{{.*}}]]> : tensor<2x2xf16>
// CHECK: bq.scale {{.*}} minus {{.*}} per [1, 2] : !bq.tensor<2x4, #[[U4]]>
// CHECK: bq.scale {{.*}} times {{.*}} per [1, 2]
// CHECK: bq.dequantize {{.*}} -> tensor<2x4xf16>
func.func @blocks(%q: tensor<2x4x!blocks>) -> tensor<2x4xf16> {
  %w = quant.dcast %q : tensor<2x4x!blocks> to tensor<2x4xf16>
  return %w : tensor<2x4xf16>
}

// RAISED-LABEL: func @layer
// RAISED: %[[X:.*]] = bq.fake_quantize %arg0
// RAISED: %[[W:.*]] = bq.scale {{.*}} per [1, 4] transposed : !bq.tensor<2x4, i8>
// RAISED: bq.matmul %[[X]], %[[W]]
// CHECK-LABEL: func @layer
// CHECK: bq.fake_quantize %arg0 to #[[ROUNDED]]
// CHECK-NOT: quant.{{.}}cast
func.func @layer(%x: tensor<?x4xf32>, %codes: tensor<4x2xi8>, %y: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %xq = quant.qcast %x : tensor<?x4xf32> to tensor<?x4x!activations>
  %r = quant.dcast %xq : tensor<?x4x!activations> to tensor<?x4xf32>
  %q = quant.scast %codes : tensor<4x2xi8> to tensor<4x2x!columns>
  %w = quant.dcast %q : tensor<4x2x!columns> to tensor<4x2xf32>
  %0 = linalg.matmul ins(%r, %w : tensor<?x4xf32>, tensor<4x2xf32>) outs(%y : tensor<?x2xf32>) -> tensor<?x2xf32>
  return %0 : tensor<?x2xf32>
}

!wide = !quant.uniform<i16:f32, 0.1>
!wrapped = !quant.uniform<i4:f32, 0.1:9>

// CHECK-LABEL: func @left_alone
// CHECK-COUNT-5: quant.dcast
// CHECK-NOT: bq.
func.func @left_alone(%a: tensor<2x2x!wide>, %b: tensor<?x2x!whole>, %c: tensor<2x!whole>, %d: tensor<2x2x!wrapped>,
                      %x: tensor<2x2x!whole>, %w: tensor<2x2xf32>) {
  %0 = quant.dcast %a : tensor<2x2x!wide> to tensor<2x2xf32>
  %1 = quant.dcast %b : tensor<?x2x!whole> to tensor<?x2xf32>
  %2 = quant.dcast %c : tensor<2x!whole> to tensor<2xf32>
  %3 = quant.dcast %d : tensor<2x2x!wrapped> to tensor<2x2xf32>
  %4 = quant.dcast %x : tensor<2x2x!whole> to tensor<2x2xf32>
  %5 = linalg.matmul ins(%4, %w : tensor<2x2xf32>, tensor<2x2xf32>) outs(%w : tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}
