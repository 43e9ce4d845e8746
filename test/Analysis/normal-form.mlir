// RUN: bq-opt %s --split-input-file --bq-round-activations=int8 --bq-to-vector \
// RUN:   --remarks-filter=bq -o /dev/null 2>&1 | FileCheck %s

// A zero point becomes an offset.
// CHECK: [Passed] {{.*}}"uses integer dot products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 19,
  value = (f16 at 0) * ((u4 at 24 + 4 * i) - (u8 at 16))>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// Halves are integers times a half.
// CHECK: [Passed] {{.*}}"uses integer dot products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 18,
  value = (f16 at 0) * ((u4 at 16 + 4 * i) - 7.5)>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// Constants that are no fraction of a power of two become scale and offset.
// CHECK: [Passed] {{.*}}"uses integer dot products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 16,
  value = (u4 at 4 * i) * 0.37 - 1.1>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// A divisor is a scale.
// CHECK: [Passed] {{.*}}"uses integer dot products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 34,
  value = (i8 at 16 + 8 * i) / (f16 at 0)>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// So is a value that is only ever negated.
// CHECK: [Passed] {{.*}}"uses integer dot products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 6,
  value = select(u1 at 16 + i, f16 at 0, -(f16 at 0))>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// Scales may change every four elements.
// CHECK: [Passed] {{.*}}"uses integer dot products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 32,
  value = (f16 at 128 + i floordiv 4 * 16) * (i4 at 4 * i)>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// A code may be any small function of many bits.
// CHECK: [Passed] {{.*}}"uses integer dot products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 10,
  value = (f16 at 0) * ((u12 at 16 + i) * 40503 shr 5 and 15)>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// CHECK: [Missed] {{.*}}"the format has no integer form: its codes span -32768 to 32767, which a byte cannot hold"{{.*}}"uses f32 products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 66,
  value = (f16 at 0) * (i16 at 16 + 16 * i)>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// CHECK: [Missed] {{.*}}"the format has no integer form: its codes are not small integers"{{.*}}"uses f32 products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 6,
  value = (f16 at 0) * select(u1 at 16 + i, 0.1, 0.7)>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// CHECK: [Missed] {{.*}}"the format has no integer form: its codes are floats"{{.*}}"uses f32 products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 66,
  value = (f16 at 0) * (f16 at 16 + 16 * i)>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}

// -----

// CHECK: [Missed] {{.*}}"the format has no integer form: its value is not one scaled code plus an offset"{{.*}}"uses f32 products"
!w = !bq.tensor<16x32, #bq.format<elements = 32, bytes = 20,
  value = (f16 at 0) * (u2 at 32 + 2 * i) + (f16 at 16) * (u2 at 96 + 2 * i)>, packed>
func.func @f(%x: tensor<1x32xf32>, %w: !w) {
  %y = bq.matmul %x, %w : tensor<1x32xf32>, !w
  return
}
