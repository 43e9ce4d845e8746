// RUN: bq-opt %s --bq-set-target=target=x86-64-v3 | FileCheck %s --check-prefixes=CHECK,V3
// RUN: bq-opt %s --bq-set-target=target=znver4 | FileCheck %s --check-prefixes=CHECK,ZEN4
// RUN: not bq-opt %s --bq-set-target=target=i386 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: error: target 'i386' is not supported

// CHECK: @kernel() attributes {target_cpu = "x86-64"
// V3-SAME: <["+sse3", "+ssse3", "+sse4.1", "+sse4.2", "+avx", "+avx2", "+fma", "+f16c", "+bmi2"]>
// ZEN4-SAME: "+avx512vnni", "+avx512vbmi", "+avx512bf16"]>, tune_cpu = "znver4"
llvm.func @kernel() {
  llvm.return
}

// CHECK: @portable() attributes {target_cpu = "x86-64"}
llvm.func @portable() attributes {target_cpu = "x86-64"} {
  llvm.return
}
