// Part of BQOps.td: the ops that make blocks.

def BQ_QuantizeOp : BQ_Op<"quantize", [Pure]> {
  let summary = "Encodes floats as blocks";
  let description = [{
    Runs the format's encoder on each block, exactly as it is written. Bits that
    it does not store are zero.

    ```mlir
    %w = bq.quantize %v : tensor<8x64xf32> -> !bq.tensor<8x64, q4_0>
    ```

    Constraints:

    - (C1) `input` has the shape of the result.
    - (C2) The format declares an encoder.
  }];
  let arguments = (ins RankedTensorOf<[F32]>:$input);
  let results = (outs BQ_UnpackedType:$result);
  let assemblyFormat = [{
    $input attr-dict `:` type($input) `->` qualified(type($result))
  }];
  let extraClassDeclaration = "Transcoding getTranscoding();";
  let hasVerifier = 1;
}

def BQ_ConvertOp : BQ_Op<"convert", [Pure]> {
  let summary = "Changes a tensor's format";
  let description = [{
    Where the two declarations show that the result can hold any input, every
    element keeps its value. Otherwise the op needs `requantize`, and is the
    `bq.quantize` of the decoded input. [Formats](Formats.md) has the rules.

    ```mlir
    %a = bq.convert %w : !bq.tensor<8x64, q4_0> -> !bq.tensor<8x64, q8_0>
    %b = bq.convert requantize %a
        : !bq.tensor<8x64, q8_0> -> !bq.tensor<8x64, mxfp4>
    ```

    Constraints:

    - (C1) `input` has the shape of the result.
    - (C2) The two block sizes have a common multiple of at most 1024.
    - (C3) The conversion is lossless, or the op says `requantize` and the
      result's format declares an encoder.
  }];
  let arguments = (ins BQ_UnpackedType:$input, UnitAttr:$requantize);
  let results = (outs BQ_UnpackedType:$result);
  let assemblyFormat = [{
    (`requantize` $requantize^)? $input attr-dict `:` qualified(type($input))
    `->` qualified(type($result))
  }];
  let extraClassDeclaration = "Transcoding getTranscoding();";
  let hasVerifier = 1;
  let hasFolder = 1;
}
