// RUN: bq-opt %s --convert-bq-to-llvm --split-input-file --verify-diagnostics

func.func @bq.initialize() attributes {bq.arena_bytes = 100} {
  // expected-error @+1 {{takes 64 bytes at offset 64, but the arena has 100}}
  %bytes = bq.arena.view at 64 : memref<64xi8>
  return
}

// -----

func.func private @helper() {
  // expected-error @+1 {{'memref.alloc' op cannot run inside a task of 'bq.parallel'}}
  %buffer = memref.alloc() : memref<4xf32>
  return
}

func.func private @task(%index: index) {
  call @helper() : () -> ()
  return
}

func.func @caller(%n: index) {
  bq.parallel %n x @task()
  return
}

// -----

func.func private @task(index, tensor<4xf32>)

func.func @caller(%n: index, %x: tensor<4xf32>) {
  // expected-error @+1 {{has an argument whose type LLVM cannot hold}}
  bq.parallel %n x @task(%x) : tensor<4xf32>
  return
}
