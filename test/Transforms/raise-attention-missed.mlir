// RUN: bq-opt %s --bq-raise-attention | FileCheck %s --check-prefix=IR --implicit-check-not=bq.attention
// RUN: bq-compile %s --target=reference --emit=llvm --remarks -o %t 2>&1 | FileCheck %s --implicit-check-not=remark

// IR: func @finite_fill

!f = tensor<4x4xf32>

// CHECK: remark: softmax is not raised to attention: its mask does not fill with -infinity
func.func @finite_fill(%q: !f, %k: !f, %v: !f, %mask: tensor<4x4xi1>) -> !f {
  %zero = arith.constant dense<0.0> : !f
  %dots = linalg.matmul ins(%q, %k : !f, !f) outs(%zero : !f) -> !f
  %low = arith.constant dense<-1.0e4> : !f
  %x = arith.select %mask, %dots, %low : tensor<4x4xi1>, !f
  %p = linalg.softmax dimension(1) ins(%x : !f) outs(%zero : !f) -> !f
  %y = linalg.matmul ins(%p, %v : !f, !f) outs(%zero : !f) -> !f
  return %y : !f
}

// CHECK: remark: softmax is not raised to attention: its logits are not a dot product that is scaled, capped, and then biased or masked
func.func @scaled_bias(%q: !f, %k: !f, %v: !f) -> !f {
  %zero = arith.constant dense<0.0> : !f
  %dots = linalg.matmul ins(%q, %k : !f, !f) outs(%zero : !f) -> !f
  %two = arith.constant dense<2.0> : !f
  %sum = arith.addf %dots, %q : !f
  %x = arith.mulf %sum, %two : !f
  %p = linalg.softmax dimension(1) ins(%x : !f) outs(%zero : !f) -> !f
  %y = linalg.matmul ins(%p, %v : !f, !f) outs(%zero : !f) -> !f
  return %y : !f
}

// CHECK: remark: softmax is not raised to attention: its cap is not a positive constant
func.func @negative_cap(%q: !f, %k: !f, %v: !f) -> !f {
  %zero = arith.constant dense<0.0> : !f
  %dots = linalg.matmul ins(%q, %k : !f, !f) outs(%zero : !f) -> !f
  %cap = arith.constant dense<-2.0> : !f
  %tanh = math.tanh %dots : !f
  %x = arith.mulf %tanh, %cap : !f
  %p = linalg.softmax dimension(1) ins(%x : !f) outs(%zero : !f) -> !f
  %y = linalg.matmul ins(%p, %v : !f, !f) outs(%zero : !f) -> !f
  return %y : !f
}

!d = tensor<4x4xf64>

// CHECK: remark: softmax is not raised to attention: it does not multiply tensors in f32, f16 or bf16
func.func @wide(%q: !d, %k: !d, %v: !d) -> !d {
  %zero = arith.constant dense<0.0> : !d
  %x = linalg.matmul ins(%q, %k : !d, !d) outs(%zero : !d) -> !d
  %p = linalg.softmax dimension(1) ins(%x : !d) outs(%zero : !d) -> !d
  %y = linalg.matmul ins(%p, %v : !d, !d) outs(%zero : !d) -> !d
  return %y : !d
}

// The rest are not attention, and get no remark.
func.func @other_dimension(%q: !f, %k: !f, %v: !f) -> !f {
  %zero = arith.constant dense<0.0> : !f
  %x = linalg.matmul ins(%q, %k : !f, !f) outs(%zero : !f) -> !f
  %p = linalg.softmax dimension(0) ins(%x : !f) outs(%zero : !f) -> !f
  %y = linalg.matmul ins(%p, %v : !f, !f) outs(%zero : !f) -> !f
  return %y : !f
}

func.func @accumulates(%q: !f, %k: !f, %v: !f) -> !f {
  %zero = arith.constant dense<0.0> : !f
  %x = linalg.matmul ins(%q, %k : !f, !f) outs(%zero : !f) -> !f
  %p = linalg.softmax dimension(1) ins(%x : !f) outs(%zero : !f) -> !f
  %y = linalg.matmul ins(%p, %v : !f, !f) outs(%q : !f) -> !f
  return %y : !f
}

func.func @classifier(%q: !f, %k: !f, %v: !f) -> !f {
  %zero = arith.constant dense<0.0> : !f
  %x = linalg.matmul ins(%q, %k : !f, !f) outs(%zero : !f) -> !f
  %p = linalg.softmax dimension(1) ins(%x : !f) outs(%zero : !f) -> !f
  return %p : !f
}
