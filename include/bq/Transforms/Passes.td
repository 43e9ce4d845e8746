#ifndef BQ_TRANSFORMS_PASSES_TD
#define BQ_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar BQ_TensorDialects = [
  "::mlir::affine::AffineDialect", "::mlir::arith::ArithDialect",
  "::mlir::bq::BQDialect", "::mlir::linalg::LinalgDialect",
  "::mlir::tensor::TensorDialect"
];

def BindWeightsPass : Pass<"bq-bind-weights", "::mlir::ModuleOp"> {
  let summary = "Replace named float constants by quantized tensors";
  let description = [{
    The `bq.weight` ops at the top level of the module list a checkpoint's
    tensors; `bq-import --bind` puts them there. Each float `arith.constant`
    whose `dense_resource` has a listed name becomes a `bq.weight` and a
    `bq.dequantize`, and the list is removed.

    A constant with no such tensor is an error, unless `keep` matches it or it
    is a vector that has its data.
  }];
  let options = [
    ListOption<"rename", "rename", "std::string",
               "REGEX=REPLACEMENT rules, applied in turn to the module's names">,
    Option<"keep", "keep", "std::string", "",
           "Leave the constants in whose name this regex finds a match">
  ];
  let dependentDialects = [
    "::mlir::bq::BQDialect", "::mlir::tensor::TensorDialect"
  ];
}

def RaiseMatmulPass : Pass<"bq-raise-matmul"> {
  let summary = "Turn contractions of dequantized weights into bq.matmul";
  let description = [{
    Rewrites each linalg op that sums products along the rows of a
    `bq.dequantize` result, seen through transposes, broadcasts, reshapes and
    casts. Precision is never lowered. A `bq.dequantize` that remains gets a
    missed-optimization remark, in the category `bq`, that says why.
  }];
  let dependentDialects = BQ_TensorDialects;
}

def RaiseAttentionPass : Pass<"bq-raise-attention"> {
  let summary = "Turn matmul, softmax, matmul into bq.attention";
  let description = [{
    Rewrites a contraction of a softmax, whose logits are a contraction that may
    be scaled, soft-capped, biased and masked. Precision is never lowered. One
    result changes: a row whose keys are all hidden was NaN, and becomes zero.

    A softmax between two contractions that remains gets a missed-optimization
    remark, in the category `bq`, that says why.
  }];
  let dependentDialects = BQ_TensorDialects;
}

def FuseAttentionPass : Pass<"bq-fuse-attention"> {
  let summary = "Absorb scales, repeated heads and cache reads into attention";
  let description = [{
    - A scalar or per-head factor of the queries, keys or values joins `scale`,
      `key_scale` or `value_scale`. The last two are dropped if they are 1.
      A product in f16 or bf16 stays, unless its factor is a power of two.
    - Keys and values that repeat each head G times in a row become a group.
    - Keys and values from a `bq.cache.read` of a whole sequence become the
      cache, if it has no window and nothing may have changed it since.
  }];
  let dependentDialects = BQ_TensorDialects;
}

def FoldAttentionScalesPass : Pass<"bq-fold-attention-scales"> {
  let summary = "Fold key and value scales into the softmax scale and the output";
  let description = [{
    Multiplies `scale` by `key_scale` and the output by `value_scale`, and
    removes both operands. This is for back ends that lack them: our lowerings
    apply them at less cost, so no pipeline runs this pass.
  }];
  let dependentDialects = BQ_TensorDialects;
}

def SplitAttentionPass : Pass<"bq-split-attention"> {
  let summary = "Attend to a long context in partitions";
  let description = [{
    Replaces each `bq.attention` by a loop over ranges of `size` keys, whose
    results are merged by their log-sum-exp. An op that has a range, or whose
    keys are known to fit in one, is left alone. No pipeline runs this pass.
  }];
  let options = [
    Option<"size", "size", "int64_t", "4096", "The tokens in a partition">
  ];
  let dependentDialects = !listconcat(BQ_TensorDialects, [
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect"
  ]);
}

def CanonicalizeScalesPass : Pass<"bq-canonicalize-scales"> {
  let summary = "Bring scaled weights to one form, without changing a bit";
  let description = [{
    - The factors of a `bq.scale` become a scalar, a vector with an entry for
      each row, or an untransposed grid. Constant ones collapse as far as they
      can, and identities vanish.
    - `bq.kv_scales` becomes the scales that it gives.
    - `bq.concat`, `bq.slice` and `bq.take` move onto the codes.
    - Columns that have `groups` are sorted, and activations gathered to match.
    - Outermost scales and divisors of whole rows move to the results of
      `bq.matmul`, `bq.dequantize` and `bq.gather`.

    The pass is idempotent. [Scales](Scales.md) has the details.
  }];
  let dependentDialects = BQ_TensorDialects;
}

def CoarsenScalesPass : Pass<"bq-coarsen-scales"> {
  let summary = "Re-encode codes against one scale for each row or tensor";
  let description = [{
    Replaces finer scales by the greatest of them, and each code by the one that
    is nearest to `code * scale / greatest`. This loses precision, so no
    pipeline runs it. A remark gives the measured error if the codes and factors
    are constants, and otherwise a bound.
  }];
  let options = [
    Option<"to", "to", "std::string", [{"row"}], "row or tensor">
  ];
  let dependentDialects = !listconcat(BQ_TensorDialects, [
    "::mlir::math::MathDialect"
  ]);
}

def LowerScalesPass : Pass<"bq-lower-scales"> {
  let summary = "Store scaled tensors as block formats";
  let description = [{
    Turns each chain of `bq.scale` into a `bq.interleave` of its codes and
    factors, in a format that this pass declares, so the ordinary kernels serve
    it. Rows that are not whole blocks are padded, and so are the activations.
    `bq.concat`, `bq.slice`, `bq.take` and `bq.kv_scales` become tensor ops.
    Run `--bq-canonicalize-scales` first: any chain lowers correctly, but only
    canonical ones are compact.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::bq::BQDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"
  ];
}

def RoundActivationsPass : Pass<"bq-round-activations"> {
  let summary = "Round the input of each matmul to a narrower precision";
  let description = [{
    Inserts a `bq.round_activations` before each `bq.matmul` whose input is not
    already rounded. This is the only pass that lowers precision, and no
    pipeline runs it unasked. `--bq-round-activations=int8` is short for
    `--bq-round-activations=type=int8`.

    `auto` chooses per matmul: `int8` for weights with integer codes, `bf16`
    for weights whose codes bf16 holds exactly, and `f32` otherwise. It looks
    through `bq.scale`, and leaves the result of a `bq.fake_quantize` alone.

    Unless the type is `f32`, each `bq.attention` that states no products gets
    `products bf16`.
  }];
  let options = [
    Option<"type", "type", "std::string", [{"auto"}], "auto, int8, bf16 or f32">
  ];
  let dependentDialects = ["::mlir::bq::BQDialect"];
}

def FuseProjectionsPass : Pass<"bq-fuse-projections"> {
  let summary = "Join the matmuls that read one input";
  let description = [{
    Matmuls of one input by weights whose codes have one format, such as Q, K
    and V, become one matmul by their `bq.concat`, and slices of its result. The
    input is then rounded once, and the threads meet once. Only weights that are
    known before a call, and that nothing else in the function reads, are
    joined.
  }];
  let dependentDialects = ["::mlir::tensor::TensorDialect"];
}

def PackWeightsPass : Pass<"bq-pack-weights"> {
  let summary = "Make kernels read packed weights";
  let description = [{
    Inserts one `bq.pack` where each quantized tensor is defined, and makes the
    ops that decode it read the result. Tensors that arrive at run time, such
    as arguments, stay in the layout that they have.
  }];
  let dependentDialects = ["::mlir::bq::BQDialect"];
}

def HoistWeightsPass : Pass<"bq-hoist-weights", "::mlir::ModuleOp"> {
  let summary = "Move weight-only computation into an initializer";
  let description = [{
    Quantized tensors that depend only on files and constants, through any ops
    without effects, are computed once by `@bq.initialize`, which stores them in
    the weight arena. So are f32 vectors that come from files, such as scales.
    Their uses become `bq.arena.load`. Equal tensors share one copy across functions. A
    module without such tensors gets no initializer.
  }];
  let dependentDialects = [
    "::mlir::bq::BQDialect", "::mlir::func::FuncDialect"
  ];
}

#endif // BQ_TRANSFORMS_PASSES_TD
