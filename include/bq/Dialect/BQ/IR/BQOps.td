#ifndef BQ_DIALECT_BQ_IR_BQOPS_TD
#define BQ_DIALECT_BQ_IR_BQOPS_TD

include "bq/Dialect/BQ/IR/BQTypes.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class BQ_Op<string mnemonic, list<Trait> traits = []>
    : Op<BQ_Dialect, mnemonic, traits>;

defvar BQ_Reify = DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                            ["reifyResultShapes"]>;
defvar BQ_Floats = [F32, F16, BF16];
defvar BQ_Indices = 1DTensorOf<[I32, I64]>;
defvar BQ_Offset = ConfinedAttr<I64Attr, [IntNonNegative]>;

//===----------------------------------------------------------------------===//
// Sources of quantized tensors
//===----------------------------------------------------------------------===//

def BQ_DeclareOp : BQ_Op<"declare", [HasParent<"::mlir::ModuleOp">]> {
  let summary = "Names a format for the tools";
  let description = [{
    Files of these ops hold the built-in formats, and are what `--formats`
    loads. `gguf` is the type id that stands for the format in GGUF files.

    ```mlir
    bq.declare "my_q4" gguf 100 = #my_q4
    ```
  }];
  let arguments = (ins StrAttr:$name, OptionalAttr<I32Attr>:$gguf,
                       BQ_FormatAttr:$format);
  let assemblyFormat = "$name (`gguf` $gguf^)? `=` qualified($format) attr-dict";
}

def BQ_WeightOp : BQ_Op<"weight", [Pure]> {
  let summary = "Refers to a tensor in a file";
  let description = [{
    The tensor's rows lie one after another in `file`, starting `offset` bytes
    in; the type gives their size. `name` appears in messages. A relative path
    is resolved against the working directory when the file is read.

    ```mlir
    %w = bq.weight "blk.0.ffn_up.weight" in "model.gguf" at 1785952
        : !bq.tensor<1536x576, q4_0>
    ```
  }];
  let arguments = (ins StrAttr:$name, StrAttr:$file, BQ_Offset:$offset);
  let results = (outs BQ_UnpackedType:$result);
  let assemblyFormat = [{
    $name `in` $file `at` $offset attr-dict `:` qualified(type($result))
  }];
}

def BQ_FromBytesOp : BQ_Op<"from_bytes", [Pure]> {
  let summary = "Reads a tensor of bytes as blocks";
  let description = [{
    ```mlir
    %w = bq.from_bytes %bytes : tensor<8x36xi8> -> !bq.tensor<8x64, q4_0>
    ```

    Constraints:

    - (C1) `bytes` has the result's rows, of all experts in order.
  }];
  let arguments = (ins 2DTensorOf<[I8]>:$bytes);
  let results = (outs BQ_UnpackedType:$result);
  let assemblyFormat = [{
    $bytes attr-dict `:` type($bytes) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Computation
//===----------------------------------------------------------------------===//

def BQ_DequantizeOp : BQ_Op<"dequantize", [Pure]> {
  let summary = "Decodes every element";
  let description = [{
    Evaluates the format's `value` exactly as it is written. An f16 or bf16
    result then rounds to nearest even.

    ```mlir
    %v = bq.dequantize %w : !bq.tensor<8x64, q4_0> -> tensor<8x64xf32>
    ```

    Constraints:

    - (C1) The result has the shape of `weights`.
  }];
  let arguments = (ins BQ_QuantizedType:$weights);
  let results = (outs RankedTensorOf<BQ_Floats>:$result);
  let builders = [OpBuilder<(ins "Value":$weights)>];
  let assemblyFormat = [{
    $weights attr-dict `:` qualified(type($weights)) `->` type($result)
  }];
  let hasVerifier = 1;
}

def BQ_GatherOp : BQ_Op<"gather", [NoMemoryEffect, BQ_Reify]> {
  let summary = "Decodes the rows that indices name";
  let description = [{
    An embedding lookup: row `t` of the result is row `indices[t]` of what
    `bq.dequantize` gives. An index out of range is a run-time error.

    ```mlir
    %e = bq.gather %w[%tokens]
        : !bq.tensor<49152x576, q8_0>, tensor<?xi32> -> tensor<?x576xf32>
    ```

    Constraints:

    - (C1) The result has a row of `weights` for each index.
  }];
  let arguments = (ins BQ_MatrixType:$weights, BQ_Indices:$indices);
  let results = (outs 2DTensorOf<BQ_Floats>:$result);
  let assemblyFormat = [{
    $weights `[` $indices `]` attr-dict `:` qualified(type($weights)) `,`
    type($indices) `->` type($result)
  }];
  let hasVerifier = 1;
}

def BQ_RoundActivationsOp : BQ_Op<"round_activations", [Pure, BQ_Reify,
    TypesMatchWith<"the result is the input in f32", "input", "result",
        "::llvm::cast<::mlir::ShapedType>($_self).clone("
        "::mlir::Float32Type::get($_self.getContext()))">]> {
  let summary = "Rounds activations to a narrower precision";
  let description = [{
    The result is f32, but holds only values of the given precision. A
    `bq.matmul` that reads it may then multiply in that precision.

    - `int8` splits each row into blocks of 32; the last may be shorter. With
      `s = max |x| / 127` over its block, `x` becomes
      `s * clamp(roundeven(x / s), -127, 127)`, or zero if `s` is zero. A NaN or
      an infinity makes its whole block NaN.
    - `bf16` rounds to nearest even, and keeps NaN.
    - `f32` changes no value.

    ```mlir
    %r = bq.round_activations %x to int8 : tensor<?x4096xf32>
    ```

    Constraints:

    - (C1) The length of a row is static.
  }];
  let arguments = (ins 2DTensorOf<BQ_Floats>:$input, BQ_Precision:$precision);
  let results = (outs 2DTensorOf<[F32]>:$result);
  let assemblyFormat = "$input `to` $precision attr-dict `:` type($input)";
  let extraClassDeclaration = [{
    /// The number of activations that share an int8 scale.
    static constexpr int64_t kBlockSize = 32;
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
}

def BQ_MatmulOp : BQ_Op<"matmul", [Pure, BQ_Reify,
    DeclareOpInterfaceMethods<InferTypeOpInterface>]> {
  let summary = "Multiplies activations by transposed weights";
  let description = [{
    `result[m, n]` is the sum over `k` of `input[m, k] * weights[n, k]`,
    accumulated in f32 or exactly. If `input` is bf16, or comes from a
    `bq.round_activations` to `bf16`, decoded weights may round to bf16 too.
    The result is f32.

    ```mlir
    %y = bq.matmul %x, %w : tensor<?x4096xf32>, !bq.tensor<14336x4096, q4_k>
    ```

    Constraints:

    - (C1) The rows of `input` and `weights` have the same, static length.
  }];
  let arguments = (ins 2DTensorOf<BQ_Floats>:$input, BQ_MatrixType:$weights);
  let results = (outs 2DTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $input `,` $weights attr-dict `:` type($input) `,` qualified(type($weights))
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def BQ_ExpertMatmulOp : BQ_Op<"expert_matmul", [NoMemoryEffect, BQ_Reify,
    DeclareOpInterfaceMethods<InferTypeOpInterface>]> {
  let summary = "Multiplies each row by the expert that it names";
  let description = [{
    Row `m` of the result is that of a `bq.matmul` with `weights[experts[m]]`.
    To send a token to several experts, repeat its row. An expert out of range
    is a run-time error.

    ```mlir
    %y = bq.expert_matmul %x, %w[%experts]
        : tensor<?x2048xf32>, !bq.tensor<128x768x2048, q4_k>, tensor<?xi32>
    ```

    Constraints:

    - (C1) The rows of `input` and `weights` have the same, static length.
    - (C2) `experts` has one index for each row of `input`.
  }];
  let arguments = (ins 2DTensorOf<BQ_Floats>:$input, BQ_ExpertsType:$weights,
                       BQ_Indices:$experts);
  let results = (outs 2DTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $input `,` $weights `[` $experts `]` attr-dict `:` type($input) `,`
    qualified(type($weights)) `,` type($experts)
  }];
  let hasVerifier = 1;
}

def BQ_PackOp : BQ_Op<"pack", [Pure,
    TypesMatchWith<"the result is the packed operand", "weights", "result",
        "::llvm::cast<::mlir::bq::QuantizedType>($_self).withPacking(true)">]> {
  let summary = "Rearranges weights for the CPU kernels";
  let description = [{
    Every element keeps its value, bit for bit. Kernels read either layout. A
    host that owns its tensors can export a function of this op, and keep what
    it returns.

    ```mlir
    %p = bq.pack %w : !bq.tensor<8x64, q4_0>
    ```
  }];
  let arguments = (ins BQ_QuantizedType:$weights);
  let results = (outs BQ_QuantizedType:$result);
  let assemblyFormat = "$weights attr-dict `:` qualified(type($weights))";
  let hasFolder = 1;
}

include "bq/Dialect/BQ/IR/BQEncodingOps.td"
include "bq/Dialect/BQ/IR/BQCacheOps.td"
include "bq/Dialect/BQ/IR/BQScaleOps.td"

//===----------------------------------------------------------------------===//
// The weight arena
//===----------------------------------------------------------------------===//

defvar BQ_ArenaType = AnyTypeOf<[BQ_QuantizedType, StaticShapeTensorOf<[F32]>]>;

def BQ_ArenaStoreOp : BQ_Op<"arena.store", [MemoryEffects<[MemWrite]>]> {
  let summary = "Saves a tensor in the weight arena";
  let description = [{
    The arena is one buffer that holds a module's prepared weights. The
    function `@bq.initialize` fills it before any other function runs, and
    states its size in the attribute `bq.arena_bytes`.

    ```mlir
    bq.arena.store %p at 4096 : !bq.tensor<8x64, q4_0, packed>
    ```

    Constraints:

    - (C1) The op is in `@bq.initialize`.
  }];
  let arguments = (ins BQ_ArenaType:$value, BQ_Offset:$offset);
  let assemblyFormat = "$value `at` $offset attr-dict `:` qualified(type($value))";
  let hasVerifier = 1;
}

def BQ_ArenaLoadOp : BQ_Op<"arena.load", [Pure]> {
  let summary = "Refers to a tensor in the weight arena";
  let description = [{
    ```mlir
    %p = bq.arena.load at 4096 : !bq.tensor<8x64, q4_0, packed>
    ```
  }];
  let arguments = (ins BQ_Offset:$offset);
  let results = (outs BQ_ArenaType:$result);
  let assemblyFormat = "`at` $offset attr-dict `:` qualified(type($result))";
}

def BQ_ArenaViewOp : BQ_Op<"arena.view", [Pure]> {
  let summary = "Gives part of the weight arena as a buffer";
  let description = [{
    What `bq.arena.load` and `bq.arena.store` lower to. The buffer is never
    freed.

    ```mlir
    %bytes = bq.arena.view at 4096 : memref<1x576xi8>
    ```

    Constraints:

    - (C1) The result has a static shape and the identity layout.
  }];
  let arguments = (ins BQ_Offset:$offset);
  let results = (outs MemRefOf<[I8, F32]>:$result);
  let assemblyFormat = "`at` $offset attr-dict `:` type($result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

def BQ_ParallelOp : BQ_Op<"parallel", [MemoryEffects<[MemRead, MemWrite]>,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a function once per task, on the runtime's threads";
  let description = [{
    Calls `task(index, arguments...)` for each index below `count`, in any
    order, and returns when all have. A task neither allocates nor fails.

    ```mlir
    bq.parallel %count x @task(%x, %y) : memref<?xi8>, memref<?x8xf32>
    ```

    Constraints:

    - (C1) `task` is a function from an index and `arguments` to nothing.
  }];
  let arguments = (ins Index:$count, FlatSymbolRefAttr:$task,
                       Variadic<AnyType>:$arguments);
  let assemblyFormat = [{
    $count `x` $task `(` $arguments `)` attr-dict (`:` type($arguments)^)?
  }];
}

#endif // BQ_DIALECT_BQ_IR_BQOPS_TD
