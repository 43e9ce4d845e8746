// RUN: bq-opt %s --verify-roundtrip | FileCheck %s

// CHECK-DAG: ![[KV:.*]] = !bq.cache<2, keys = 64 x f8_e4m3, values = 80 x q8_0>
// CHECK-DAG: ![[PAGED:.*]] = !bq.cache<1, keys = 64 x f8_e5m2 scaled, values = 32 x f8_e5m2_truncated, paged = 32>
// CHECK-DAG: ![[WINDOW:.*]] = !bq.cache<2, keys = 64 x f16, values = 64 x bf16, window = 100>
!kv = !bq.cache<2, keys = 64 x f8_e4m3, values = 80 x q8_0>
!paged = !bq.cache<1, keys = 64 x f8_e5m2 scaled, values = 32 x f8_e5m2_truncated, paged = 32>
!window = !bq.cache<2, keys = 64 x f16, values = 64 x bf16, window = 100>

// CHECK-LABEL: func @bookkeeping
func.func @bookkeeping(%n: index, %row: tensor<4xi32>) -> tensor<?xi32> {
  // CHECK: bq.cache.create %{{.*}} sequences %{{.*}} : ![[PAGED]]
  %cache = bq.cache.create %n sequences %n : !paged
  // CHECK: bq.cache.reserve %{{.*}}, %{{.*}} headroom 512
  bq.cache.reserve %cache, %n headroom 512 : !paged
  %capacity = bq.cache.capacity %cache : !paged
  %length = bq.cache.length %cache[%n] : !paged
  // CHECK: bq.cache.truncate %{{.*}} to %{{.*}}
  bq.cache.truncate %cache to %length : !paged
  // CHECK: bq.cache.fork %{{.*}}[%{{.*}}] to %{{.*}} : ![[PAGED]]
  bq.cache.fork %cache[%n] to %n : !paged
  // CHECK: bq.cache.set_pages %{{.*}}[%{{.*}}], %{{.*}} length %{{.*}} : ![[PAGED]], tensor<4xi32>
  bq.cache.set_pages %cache[%n], %row length %n : !paged, tensor<4xi32>
  %pages = bq.cache.pages %cache count %capacity : !paged
  return %pages : tensor<?xi32>
}

// CHECK-LABEL: func @transfers
func.func @transfers(%cache: !kv, %k: tensor<3x?x2x64xf16>, %v: tensor<3x?x2x80xf32>,
                     %list: tensor<3xi32>, %n: index, %s: f32, %t: tensor<2xf32>)
    -> tensor<?x2x80xf32> {
  // CHECK: bq.cache.append {{.*}} key_scale(%{{.*}} : f32) value_scale(%{{.*}} : tensor<2xf32>)
  bq.cache.append %cache[%list : tensor<3xi32>], %k, %v
      value_scale(%t : tensor<2xf32>) key_scale(%s : f32)
      : !kv, tensor<3x?x2x64xf16>, tensor<3x?x2x80xf32>
  // CHECK: bq.cache.write {{.*}} at(%{{.*}} : index)
  bq.cache.write %cache, %k, %v at(%n : index)
      : !kv, tensor<3x?x2x64xf16>, tensor<3x?x2x80xf32>
  // CHECK: bq.cache.read %{{.*}}[%{{.*}}] from %{{.*}} count %{{.*}} key_scale
  %keys, %values = bq.cache.read %cache[%n] from %n count %n key_scale(%s : f32) : !kv
  return %values : tensor<?x2x80xf32>
}

// CHECK-LABEL: func @attention
func.func @attention(%cache: !window, %q: tensor<?x4x64xf32>, %k: tensor<?x2x64xf32>,
                     %mask: tensor<1x?x?xi1>, %bias: tensor<4x1x?xf32>,
                     %s: f32, %heads: tensor<4xf32>, %n: index) {
  // CHECK: bq.attention {{.*}} causal window 50 products bf16 : tensor<?x4x64xf32>, ![[WINDOW]] -> tensor<?x4x64xf32>
  %0 = bq.attention %q, %cache[%n : index] products bf16 causal window 50
      : tensor<?x4x64xf32>, !window -> tensor<?x4x64xf32>
  // CHECK: bq.attention {{.*}} softcap 3.0{{.*}} range(%{{.*}} to %{{.*}}) : {{.*}} -> tensor<?x4x64xf32>, tensor<?x4xf32>
  %1, %lse = bq.attention %q, %k, %k softcap 30.0 scale(%s : f32)
      mask(%mask : tensor<1x?x?xi1>) bias(%bias : tensor<4x1x?xf32>)
      slopes(%heads : tensor<4xf32>) sinks(%heads : tensor<4xf32>) range(%n to %n)
      : tensor<?x4x64xf32>, tensor<?x2x64xf32>, tensor<?x2x64xf32>
      -> tensor<?x4x64xf32>, tensor<?x4xf32>
  return
}
