// RUN: bq-opt %s --convert-bq-to-llvm=target=x86-64-v2 | FileCheck %s --check-prefixes=CHECK,JIT
// RUN: bq-opt %s --convert-bq-to-llvm=library | FileCheck %s --check-prefixes=CHECK,LIBRARY --implicit-check-not=global_ctors

func.func @bq.initialize() attributes {bq.arena_bytes = 128} {
  return
}

// CHECK: @task({{.*}} passthrough = ["noinline"]
func.func private @task(%index: index, %bytes: memref<64xi8>, %scale: f32) attributes {no_inline} {
  return
}

// CHECK-LABEL: func.func @caller
// CHECK:         %[[DATA:.*]] = llvm.alloca %{{.*}} x !llvm.struct<(struct<{{.*}}>, f32)>
// JIT:           llvm.mlir.addressof @bq.arena
// LIBRARY:       llvm.call @bqrt_arena()
// CHECK:         llvm.mlir.constant(64 : i64)
// CHECK-NEXT:    llvm.getelementptr
// CHECK:         scf.for
// CHECK:           llvm.store %{{.*}}, %[[DATA]]
// CHECK:           %[[TASK:.*]] = llvm.mlir.addressof @task.trampoline
// CHECK:           llvm.call @bqrt_parallel(%[[TASK]], %[[DATA]],
func.func @caller(%n: index, %scale: f32) {
  %bytes = bq.arena.view at 64 : memref<64xi8>
  scf.for %i = %n to %n step %n {
    bq.parallel %n x @task(%bytes, %scale) : memref<64xi8>, f32
  }
  return
}

// CHECK-LABEL: func.func @asserts
// JIT-NEXT:      cf.assert
// LIBRARY-NEXT:  llvm.cond_br
// LIBRARY:       llvm.call @bqrt_fail
// LIBRARY-NEXT:  llvm.unreachable
func.func @asserts(%flag: i1) {
  cf.assert %flag, "no flag"
  return
}

// CHECK-LABEL: llvm.func internal @task.trampoline(%{{.*}}: !llvm.ptr, %{{.*}}: i64)
// CHECK:         func.call @task(

// JIT-LABEL: llvm.func internal @bq.load() attributes {target_cpu = "x86-64"}
// JIT:         llvm.call @bqrt_require_cpu
// JIT:         llvm.call @bqrt_allocate_arena
// JIT:         func.call @bq.initialize()
// JIT:       "+sse3,+ssse3,+sse4.1,+sse4.2\00"
// JIT:       llvm.mlir.global_ctors ctors = [@bq.load]
