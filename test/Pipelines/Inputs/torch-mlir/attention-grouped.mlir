#map = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d3, d4)>
#map1 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, 0, d2, d3)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @main(%arg0: tensor<2x3x4x16xf32>, %arg1: tensor<2x7x2x16xf32>, %arg2: tensor<2x7x2x8xf32>, %arg3: tensor<2x1x3x7xf32>) -> tensor<2x3x4x8xf32> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant 2.500000e-01 : f32
    %0 = tensor.empty() : tensor<2x4x3x16xf32>
    %transposed = linalg.transpose ins(%arg0 : tensor<2x3x4x16xf32>) outs(%0 : tensor<2x4x3x16xf32>) permutation = [0, 2, 1, 3] 
    %1 = tensor.empty() : tensor<2x2x7x16xf32>
    %transposed_2 = linalg.transpose ins(%arg1 : tensor<2x7x2x16xf32>) outs(%1 : tensor<2x2x7x16xf32>) permutation = [0, 2, 1, 3] 
    %2 = tensor.empty() : tensor<2x2x7x8xf32>
    %transposed_3 = linalg.transpose ins(%arg2 : tensor<2x7x2x8xf32>) outs(%2 : tensor<2x2x7x8xf32>) permutation = [0, 2, 1, 3] 
    %3 = tensor.empty() : tensor<2x2x2x7x16xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%transposed_2 : tensor<2x2x7x16xf32>) outs(%3 : tensor<2x2x2x7x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x2x2x7x16xf32>
    %collapsed = tensor.collapse_shape %4 [[0], [1, 2], [3], [4]] : tensor<2x2x2x7x16xf32> into tensor<2x4x7x16xf32>
    %5 = tensor.empty() : tensor<2x4x16x7xf32>
    %transposed_4 = linalg.transpose ins(%collapsed : tensor<2x4x7x16xf32>) outs(%5 : tensor<2x4x16x7xf32>) permutation = [0, 1, 3, 2] 
    %collapsed_5 = tensor.collapse_shape %transposed [[0, 1], [2], [3]] : tensor<2x4x3x16xf32> into tensor<8x3x16xf32>
    %collapsed_6 = tensor.collapse_shape %transposed_4 [[0, 1], [2], [3]] : tensor<2x4x16x7xf32> into tensor<8x16x7xf32>
    %6 = tensor.empty() : tensor<8x3x7xf32>
    %7 = linalg.fill ins(%cst : f32) outs(%6 : tensor<8x3x7xf32>) -> tensor<8x3x7xf32>
    %8 = linalg.batch_matmul ins(%collapsed_5, %collapsed_6 : tensor<8x3x16xf32>, tensor<8x16x7xf32>) outs(%7 : tensor<8x3x7xf32>) -> tensor<8x3x7xf32>
    %expanded = tensor.expand_shape %8 [[0, 1], [2], [3]] output_shape [2, 4, 3, 7] : tensor<8x3x7xf32> into tensor<2x4x3x7xf32>
    %9 = tensor.empty() : tensor<2x4x3x7xf32>
    %10 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded : tensor<2x4x3x7xf32>) outs(%9 : tensor<2x4x3x7xf32>) {
    ^bb0(%in: f32, %out: f32):
      %29 = arith.mulf %in, %cst_1 : f32
      linalg.yield %29 : f32
    } -> tensor<2x4x3x7xf32>
    %11 = linalg.generic {indexing_maps = [#map2, #map3, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%10, %arg3 : tensor<2x4x3x7xf32>, tensor<2x1x3x7xf32>) outs(%9 : tensor<2x4x3x7xf32>) {
    ^bb0(%in: f32, %in_12: f32, %out: f32):
      %29 = arith.addf %in, %in_12 : f32
      linalg.yield %29 : f32
    } -> tensor<2x4x3x7xf32>
    %12 = tensor.empty() : tensor<2x4x3xi64>
    %13 = linalg.fill ins(%c0_i64 : i64) outs(%12 : tensor<2x4x3xi64>) -> tensor<2x4x3xi64>
    %14 = tensor.empty() : tensor<2x4x3xf32>
    %15 = linalg.fill ins(%cst_0 : f32) outs(%14 : tensor<2x4x3xf32>) -> tensor<2x4x3xf32>
    %16:2 = linalg.generic {indexing_maps = [#map2, #map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%11 : tensor<2x4x3x7xf32>) outs(%15, %13 : tensor<2x4x3xf32>, tensor<2x4x3xi64>) {
    ^bb0(%in: f32, %out: f32, %out_12: i64):
      %29 = linalg.index 3 : index
      %30 = arith.index_cast %29 : index to i64
      %31 = arith.maximumf %in, %out : f32
      %32 = arith.cmpf ogt, %in, %out : f32
      %33 = arith.select %32, %30, %out_12 : i64
      linalg.yield %31, %33 : f32, i64
    } -> (tensor<2x4x3xf32>, tensor<2x4x3xi64>)
    %expanded_7 = tensor.expand_shape %16#0 [[0], [1], [2, 3]] output_shape [2, 4, 3, 1] : tensor<2x4x3xf32> into tensor<2x4x3x1xf32>
    %17 = linalg.generic {indexing_maps = [#map2, #map5, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11, %expanded_7 : tensor<2x4x3x7xf32>, tensor<2x4x3x1xf32>) outs(%9 : tensor<2x4x3x7xf32>) {
    ^bb0(%in: f32, %in_12: f32, %out: f32):
      %29 = arith.subf %in, %in_12 : f32
      linalg.yield %29 : f32
    } -> tensor<2x4x3x7xf32>
    %18 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%17 : tensor<2x4x3x7xf32>) outs(%9 : tensor<2x4x3x7xf32>) {
    ^bb0(%in: f32, %out: f32):
      %29 = math.exp %in : f32
      linalg.yield %29 : f32
    } -> tensor<2x4x3x7xf32>
    %19 = tensor.empty() : tensor<2x4x3x1xf32>
    %20 = linalg.fill ins(%cst : f32) outs(%19 : tensor<2x4x3x1xf32>) -> tensor<2x4x3x1xf32>
    %21 = linalg.generic {indexing_maps = [#map2, #map5], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%18 : tensor<2x4x3x7xf32>) outs(%20 : tensor<2x4x3x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %29 = arith.addf %in, %out : f32
      linalg.yield %29 : f32
    } -> tensor<2x4x3x1xf32>
    %22 = linalg.generic {indexing_maps = [#map2, #map5, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%18, %21 : tensor<2x4x3x7xf32>, tensor<2x4x3x1xf32>) outs(%9 : tensor<2x4x3x7xf32>) {
    ^bb0(%in: f32, %in_12: f32, %out: f32):
      %29 = arith.divf %in, %in_12 : f32
      linalg.yield %29 : f32
    } -> tensor<2x4x3x7xf32>
    %23 = tensor.empty() : tensor<2x2x2x7x8xf32>
    %24 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%transposed_3 : tensor<2x2x7x8xf32>) outs(%23 : tensor<2x2x2x7x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x2x2x7x8xf32>
    %collapsed_8 = tensor.collapse_shape %22 [[0, 1], [2], [3]] : tensor<2x4x3x7xf32> into tensor<8x3x7xf32>
    %collapsed_9 = tensor.collapse_shape %24 [[0, 1, 2], [3], [4]] : tensor<2x2x2x7x8xf32> into tensor<8x7x8xf32>
    %25 = tensor.empty() : tensor<8x3x8xf32>
    %26 = linalg.fill ins(%cst : f32) outs(%25 : tensor<8x3x8xf32>) -> tensor<8x3x8xf32>
    %27 = linalg.batch_matmul ins(%collapsed_8, %collapsed_9 : tensor<8x3x7xf32>, tensor<8x7x8xf32>) outs(%26 : tensor<8x3x8xf32>) -> tensor<8x3x8xf32>
    %expanded_10 = tensor.expand_shape %27 [[0, 1], [2], [3]] output_shape [2, 4, 3, 8] : tensor<8x3x8xf32> into tensor<2x4x3x8xf32>
    %28 = tensor.empty() : tensor<2x3x4x8xf32>
    %transposed_11 = linalg.transpose ins(%expanded_10 : tensor<2x4x3x8xf32>) outs(%28 : tensor<2x3x4x8xf32>) permutation = [0, 2, 1, 3] 
    return %transposed_11 : tensor<2x3x4x8xf32>
  }
}
