// RUN: bq-opt %s --bq-free-buffers | FileCheck %s --implicit-check-not=memref.dealloc

func.func private @use(memref<?xf32>)

// CHECK-LABEL: func.func @after_last_use
// CHECK:         %[[FIRST:.*]] = memref.alloc
// CHECK:         call @use
// CHECK-NEXT:    memref.dealloc %[[FIRST]]
// CHECK-NEXT:    %[[SECOND:.*]] = memref.alloc
// CHECK:           call @use
// CHECK-NEXT:    }
// CHECK-NEXT:    memref.dealloc %[[SECOND]]
func.func @after_last_use(%n: index, %flag: i1) {
  %first = memref.alloc() : memref<4xf32>
  %view = memref.cast %first : memref<4xf32> to memref<?xf32>
  call @use(%view) : (memref<?xf32>) -> ()
  %second = memref.alloc(%n) : memref<?xf32>
  scf.if %flag {
    func.call @use(%second) : (memref<?xf32>) -> ()
    scf.yield
  }
  return
}

// CHECK-LABEL: func.func @owned_on_one_path
// CHECK:         call @use
// CHECK:         scf.if
// CHECK-NEXT:      memref.dealloc
func.func @owned_on_one_path(%given: memref<?xf32>, %n: index, %flag: i1) {
  %buffer = scf.if %flag -> memref<?xf32> {
    %new = memref.alloc(%n) : memref<?xf32>
    scf.yield %new : memref<?xf32>
  } else {
    scf.yield %given : memref<?xf32>
  }
  call @use(%buffer) : (memref<?xf32>) -> ()
  return
}

// CHECK-LABEL: func.func @freed_by_hand
// CHECK:         memref.dealloc
func.func @freed_by_hand() {
  %buffer = memref.alloc() : memref<4xf32>
  memref.dealloc %buffer : memref<4xf32>
  return
}
