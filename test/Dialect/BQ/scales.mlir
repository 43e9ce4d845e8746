// RUN: bq-opt %s --verify-roundtrip | FileCheck %s

// CHECK-DAG: #[[U4:.*]] = #bq.format<elements = 2, bytes = 1,
// CHECK-DAG: #[[BYTE:.*]] = #bq.format<elements = 1, bytes = 1, t0 = u4 at 0, value = float(t0)>
#u4 = #bq.format<elements = 2, bytes = 1, value = u4 at i * 4>
#byte = #bq.format<elements = 1, bytes = 1, value = u4 at 0>

// CHECK-LABEL: func @scales
func.func @scales(%codes: !bq.tensor<5x6, #u4>, %grid: tensor<2x3xf16>, %rows: tensor<5x1x1xf32>,
                  %one: tensor<f8E8M0FNU>) -> !bq.tensor<5x6, f32> {
  // CHECK: bq.scale %{{.*}} minus %{{.*}} per [2, 4] transposed groups [1, 0, 0, 0, 1, 0] : !bq.tensor<5x6, #[[U4]]>
  %0 = bq.scale %codes minus %grid per [2, 4] transposed groups [1, 0, 0, 0, 1, 0]
      : !bq.tensor<5x6, #u4>, tensor<2x3xf16>
  // CHECK: bq.scale %{{.*}} times %{{.*}} : !bq.tensor<5x6, f32>, tensor<5x1x1xf32>
  %1 = bq.scale %0 times %rows : !bq.tensor<5x6, f32>, tensor<5x1x1xf32>
  // CHECK: bq.scale %{{.*}} over
  %2 = bq.scale %1 over %one : !bq.tensor<5x6, f32>, tensor<f8E8M0FNU>
  return %2 : !bq.tensor<5x6, f32>
}

// CHECK-LABEL: func @rearranging
func.func @rearranging(%a: !bq.tensor<4x6, #u4>, %b: !bq.tensor<1x6, f16>)
    -> (!bq.tensor<8x6, #u4>, !bq.tensor<5x6, f32>, !bq.tensor<4x3, #byte>, tensor<2x3xi8>) {
  %same = bq.concat %a, %a : !bq.tensor<4x6, #u4>, !bq.tensor<4x6, #u4>
  %mixed = bq.concat %a, %b : !bq.tensor<4x6, #u4>, !bq.tensor<1x6, f16>
  // CHECK: bq.slice %{{.*}}[1, 1] : {{.*}} -> !bq.tensor<3x4, #[[BYTE]]>
  %slice = bq.slice %a[1, 1] : !bq.tensor<4x6, #u4> -> !bq.tensor<3x4, #byte>
  // CHECK: bq.take %{{.*}} columns [5, 0, 0]
  %columns = bq.take %a columns [5, 0, 0] : !bq.tensor<4x6, #u4>
  %rows = bq.take %a rows [3, 1] : !bq.tensor<4x6, #u4>
  %bytes = bq.to_bytes %rows : !bq.tensor<2x6, #u4>
  return %same, %mixed, %columns, %bytes
      : !bq.tensor<8x6, #u4>, !bq.tensor<5x6, f32>, !bq.tensor<4x3, #byte>, tensor<2x3xi8>
}

// CHECK-LABEL: func @activations_and_caches
func.func @activations_and_caches(%x: tensor<?x8xf32>, %one: tensor<1xf32>, %heads: tensor<4x1x1xbf16>)
    -> (tensor<?x8xf32>, tensor<4xf32>) {
  // CHECK: bq.kv_scales %{{.*}}, %{{.*}} : tensor<1xf32>, tensor<4x1x1xbf16>
  %k, %v = bq.kv_scales %one, %heads : tensor<1xf32>, tensor<4x1x1xbf16>
  // CHECK: bq.fake_quantize %{{.*}} to #bq.format<f8_e4m3> scale
  %r = bq.fake_quantize %x to #bq.format<f8_e4m3> scale %k : tensor<?x8xf32>
  return %r, %v : tensor<?x8xf32>, tensor<4xf32>
}
