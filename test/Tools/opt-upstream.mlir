// RUN: bq-opt %s --canonicalize | FileCheck %s
// RUN: mlir-opt --load-dialect-plugin=%plugin %s --canonicalize | FileCheck %s

// CHECK-LABEL: @upstream_passes_run
// CHECK: arith.constant 3 : i32
func.func @upstream_passes_run() -> i32 {
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %sum = arith.addi %one, %two : i32
  return %sum : i32
}
