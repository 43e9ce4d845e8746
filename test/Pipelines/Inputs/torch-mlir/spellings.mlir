#map = affine_map<(d0, d1, d2) -> (d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1) -> (d0, d1)>
#map3 = affine_map<(d0, d1) -> (d1)>
#map4 = affine_map<(d0, d1) -> (d0)>
module {
  func.func @main(%arg0: tensor<2x3x32xf32>) -> (tensor<2x2x3x8xf32>, tensor<2x16x3xf32>, tensor<16xf32>) {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant dense_resource<down.weight> : tensor<16x32xf32>
    %expanded = tensor.expand_shape %cst_0 [[0, 1], [2, 3, 4]] output_shape [2, 8, 32, 1, 1] : tensor<16x32xf32> into tensor<2x8x32x1x1xf32>
    %collapsed = tensor.collapse_shape %arg0 [[0, 1], [2]] : tensor<2x3x32xf32> into tensor<6x32xf32>
    %expanded_1 = tensor.expand_shape %collapsed [[0, 1], [2]] output_shape [1, 6, 32] : tensor<6x32xf32> into tensor<1x6x32xf32>
    %0 = tensor.empty() : tensor<32x2x8x1x1xf32>
    %transposed = linalg.transpose ins(%expanded : tensor<2x8x32x1x1xf32>) outs(%0 : tensor<32x2x8x1x1xf32>) permutation = [2, 0, 1, 3, 4] 
    %collapsed_2 = tensor.collapse_shape %transposed [[0], [1, 2, 3, 4]] : tensor<32x2x8x1x1xf32> into tensor<32x16xf32>
    %expanded_3 = tensor.expand_shape %collapsed_2 [[0, 1], [2]] output_shape [1, 32, 16] : tensor<32x16xf32> into tensor<1x32x16xf32>
    %1 = tensor.empty() : tensor<1x6x16xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<1x6x16xf32>) -> tensor<1x6x16xf32>
    %3 = linalg.batch_matmul ins(%expanded_1, %expanded_3 : tensor<1x6x32xf32>, tensor<1x32x16xf32>) outs(%2 : tensor<1x6x16xf32>) -> tensor<1x6x16xf32>
    %collapsed_4 = tensor.collapse_shape %3 [[0, 1], [2]] : tensor<1x6x16xf32> into tensor<6x16xf32>
    %expanded_5 = tensor.expand_shape %collapsed_4 [[0, 1], [2, 3, 4]] output_shape [2, 3, 1, 2, 8] : tensor<6x16xf32> into tensor<2x3x1x2x8xf32>
    %4 = tensor.empty() : tensor<2x2x3x8x1xf32>
    %transposed_6 = linalg.transpose ins(%expanded_5 : tensor<2x3x1x2x8xf32>) outs(%4 : tensor<2x2x3x8x1xf32>) permutation = [0, 3, 1, 4, 2] 
    %collapsed_7 = tensor.collapse_shape %transposed_6 [[0], [1], [2], [3, 4]] : tensor<2x2x3x8x1xf32> into tensor<2x2x3x8xf32>
    %5 = tensor.empty() : tensor<2x16x32xf32>
    %6 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%cst_0 : tensor<16x32xf32>) outs(%5 : tensor<2x16x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x16x32xf32>
    %7 = tensor.empty() : tensor<2x32x3xf32>
    %transposed_8 = linalg.transpose ins(%arg0 : tensor<2x3x32xf32>) outs(%7 : tensor<2x32x3xf32>) permutation = [0, 2, 1] 
    %8 = tensor.empty() : tensor<2x16x3xf32>
    %9 = linalg.fill ins(%cst : f32) outs(%8 : tensor<2x16x3xf32>) -> tensor<2x16x3xf32>
    %10 = linalg.batch_matmul ins(%6, %transposed_8 : tensor<2x16x32xf32>, tensor<2x32x3xf32>) outs(%9 : tensor<2x16x3xf32>) -> tensor<2x16x3xf32>
    %extracted_slice = tensor.extract_slice %arg0[0, 0, 0] [1, 3, 32] [1, 1, 1] : tensor<2x3x32xf32> to tensor<1x3x32xf32>
    %collapsed_9 = tensor.collapse_shape %extracted_slice [[0, 1], [2]] : tensor<1x3x32xf32> into tensor<3x32xf32>
    %extracted_slice_10 = tensor.extract_slice %collapsed_9[0, 0] [1, 32] [1, 1] : tensor<3x32xf32> to tensor<1x32xf32>
    %collapsed_11 = tensor.collapse_shape %extracted_slice_10 [[0, 1]] : tensor<1x32xf32> into tensor<32xf32>
    %11 = tensor.empty() : tensor<16x32xf32>
    %12 = linalg.generic {indexing_maps = [#map2, #map3, #map2], iterator_types = ["parallel", "parallel"]} ins(%cst_0, %collapsed_11 : tensor<16x32xf32>, tensor<32xf32>) outs(%11 : tensor<16x32xf32>) {
    ^bb0(%in: f32, %in_12: f32, %out: f32):
      %16 = arith.mulf %in, %in_12 : f32
      linalg.yield %16 : f32
    } -> tensor<16x32xf32>
    %13 = tensor.empty() : tensor<16xf32>
    %14 = linalg.fill ins(%cst : f32) outs(%13 : tensor<16xf32>) -> tensor<16xf32>
    %15 = linalg.generic {indexing_maps = [#map2, #map4], iterator_types = ["parallel", "reduction"]} ins(%12 : tensor<16x32xf32>) outs(%14 : tensor<16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %16 = arith.addf %in, %out : f32
      linalg.yield %16 : f32
    } -> tensor<16xf32>
    return %collapsed_7, %10, %15 : tensor<2x2x3x8xf32>, tensor<2x16x3xf32>, tensor<16xf32>
  }
}

{-#

#-}
