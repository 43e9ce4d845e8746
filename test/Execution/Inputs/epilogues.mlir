!w = !bq.tensor<37x64, q4_0>
!experts = !bq.tensor<2x37x64, q4_0>
!x = tensor<?x64xf32>
!y = tensor<?x37xf32>
!half = tensor<?x37xf16>
!brain = tensor<?x37xbf16>
#both = affine_map<(m, n) -> (m, n)>
#token = affine_map<(m, n) -> (m)>
#column = affine_map<(m, n) -> (n)>
#scalar = affine_map<(m, n) -> ()>

func.func @plain(%w: !w, %x: !x) -> !y {
  %y = bq.matmul %x, %w : !x, !w
  return %y : !y
}

// f16(silu(x gate^T + bias) * (x up^T) + residual)
func.func @layer(%gate: !w, %up: !w, %x: !x, %bias: tensor<37xf32>, %residual: !y) -> !half {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %g = bq.matmul %x, %gate : !x, !w
  %u = bq.matmul %x, %up : !x, !w
  %m = tensor.dim %g, %c0 : !y
  %empty = tensor.empty(%m) : !y
  %wide = linalg.broadcast ins(%bias : tensor<37xf32>) outs(%empty : !y) dimensions = [0]
  %biased = linalg.add ins(%g, %wide : !y, !y) outs(%empty : !y) -> !y
  %silu = linalg.map ins(%biased : !y) outs(%empty : !y) (%a: f32, %out: f32) {
    %minus = arith.negf %a : f32
    %exp = math.exp %minus : f32
    %sum = arith.addf %exp, %one : f32
    %ratio = arith.divf %a, %sum : f32
    linalg.yield %ratio : f32
  }
  %gated = arith.mulf %silu, %u : !y
  %sum = arith.addf %gated, %residual : !y
  %h = arith.truncf %sum : !y to !half
  return %h : !half
}

// bf16(max(expert's product * weight of the token + bias, floor) - other)
func.func @routed(%w: !experts, %x: !x, %e: tensor<?xi32>, %weights: tensor<?xf32>,
                  %bias: tensor<37xf16>, %floor: tensor<f32>, %other: !brain) -> !brain {
  %y = bq.expert_matmul %x, %w[%e] : !x, !experts, tensor<?xi32>
  %r = linalg.generic {indexing_maps = [#both, #token, #column, #scalar, #both, #both],
                       iterator_types = ["parallel", "parallel"]}
      ins(%y, %weights, %bias, %floor, %other : !y, tensor<?xf32>, tensor<37xf16>, tensor<f32>, !brain)
      outs(%other : !brain) {
  ^bb0(%a: f32, %weight: f32, %b: f16, %least: f32, %o: bf16, %out: bf16):
    %scaled = arith.mulf %a, %weight : f32
    %wideB = arith.extf %b : f16 to f32
    %biased = arith.addf %scaled, %wideB : f32
    %isLow = arith.cmpf olt, %biased, %least : f32
    %kept = arith.select %isLow, %least, %biased : f32
    %wideO = arith.extf %o : bf16 to f32
    %difference = arith.subf %kept, %wideO : f32
    %narrow = arith.truncf %difference : f32 to bf16
    linalg.yield %narrow : bf16
  } -> !brain
  return %r : !brain
}

// |product + a strided slice + bias|. Two tensors give only their sizes.
func.func @operands(%w: !w, %x: !x, %wide: tensor<?x80xf32>, %bias: tensor<37xf32>,
                    %forBias: !y, %forResult: !y) -> !y {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %wide, %c0 : tensor<?x80xf32>
  %slice = tensor.extract_slice %wide[0, 5] [%m, 37] [1, 2] : tensor<?x80xf32> to !y
  %biases = linalg.broadcast ins(%bias : tensor<37xf32>) outs(%forBias : !y) dimensions = [0]
  %y = bq.matmul %x, %w : !x, !w
  %sum = arith.addf %y, %slice : !y
  %biased = arith.addf %sum, %biases : !y
  %r = linalg.abs ins(%biased : !y) outs(%forResult : !y) -> !y
  return %r : !y
}
