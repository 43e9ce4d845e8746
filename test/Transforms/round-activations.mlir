// RUN: bq-opt %s --bq-round-activations | FileCheck %s --check-prefixes=CHECK,AUTO
// RUN: bq-opt %s --bq-round-activations=bf16 | FileCheck %s --check-prefixes=CHECK,BF16
// RUN: bq-opt %s --bq-round-activations=type=bf16 | FileCheck %s --check-prefixes=CHECK,BF16
// RUN: bq-opt %s --bq-round-activations=f32 | FileCheck %s --check-prefixes=CHECK,F32
// RUN: not bq-opt %s --bq-round-activations=int4 2>&1 | FileCheck %s --check-prefix=BAD

// BAD: activations are auto, int8, bf16 or f32, not 'int4'

// CHECK-LABEL: @integer_codes
// AUTO-NEXT: %[[R:.*]] = bq.round_activations %arg0 to int8
// BF16-NEXT: %[[R:.*]] = bq.round_activations %arg0 to bf16
// AUTO-NEXT: bq.matmul %[[R]]
// F32-NEXT: bq.matmul %arg0
func.func @integer_codes(%x: tensor<?x256xf32>, %w: !bq.tensor<8x256, iq1_m>) -> tensor<?x8xf32> {
  %y = bq.matmul %x, %w : tensor<?x256xf32>, !bq.tensor<8x256, iq1_m>
  return %y : tensor<?x8xf32>
}

#wide = #bq.format<elements = 32, bytes = 10, codes = [-1024.0, 0.0078125, 1.5, 3.0],
                   value = (f16 at 0) * codes[u2 at 16 + 2 * i]>

// CHECK-LABEL: @codes_exact_in_bf16
// AUTO-COUNT-2: bq.round_activations %arg0 to bf16
func.func @codes_exact_in_bf16(%x: tensor<?x32xf32>, %w: !bq.tensor<8x32, bf16>, %v: !bq.tensor<8x32, #wide>) {
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<8x32, bf16>
  %z = bq.matmul %x, %v : tensor<?x32xf32>, !bq.tensor<8x32, #wide>
  return
}

// CHECK-LABEL: @other_codes
// AUTO-NEXT: bq.matmul %arg0
// BF16-NEXT: bq.round_activations %arg0 to bf16
func.func @other_codes(%x: tensor<?x32xf32>, %w: !bq.tensor<8x32, f16>) {
  %y = bq.matmul %x, %w : tensor<?x32xf32>, !bq.tensor<8x32, f16>
  return
}

// CHECK-LABEL: @already_rounded
// CHECK-NEXT: %[[R:.*]] = bq.round_activations %arg0 to bf16
// CHECK-NEXT: bq.matmul %[[R]]
func.func @already_rounded(%x: tensor<?x32xf32>, %w: !bq.tensor<8x32, q8_0>) {
  %r = bq.round_activations %x to bf16 : tensor<?x32xf32>
  %y = bq.matmul %r, %w : tensor<?x32xf32>, !bq.tensor<8x32, q8_0>
  return
}

!t = tensor<?x2x16xf32>

// CHECK-LABEL: @attention
// AUTO-NEXT: %arg0 products bf16 :
// BF16-NEXT: %arg0 products bf16 :
// F32-NEXT: %arg0 :
// CHECK-NEXT: %arg0 products f32 :
func.func @attention(%x: !t) {
  %open = bq.attention %x, %x, %x : !t, !t, !t -> !t
  %stated = bq.attention %x, %x, %x products f32 : !t, !t, !t -> !t
  return
}
