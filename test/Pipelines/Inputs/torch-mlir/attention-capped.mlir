#map = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>
#map1 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d3, d4)>
#map2 = affine_map<(d0, d1, d2, d3, d4) -> (d0, 0, 0, d3, d4)>
#map3 = affine_map<(d0, d1, d2, d3, d4) -> ()>
#map4 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3)>
#map5 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, 0)>
module {
  func.func @main(%arg0: tensor<2x2x2x3x16xf32>, %arg1: tensor<2x2x1x7x16xf32>, %arg2: tensor<2x2x1x7x8xf32>, %arg3: tensor<2x1x1x3x7xi1>) -> tensor<2x2x2x3x8xf32> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_2 = arith.constant 4.000000e+00 : f32
    %cst_3 = arith.constant 3.000000e+00 : f32
    %0 = tensor.empty() : tensor<2x2x2x3x16xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x2x2x3x16xf32>) outs(%0 : tensor<2x2x2x3x16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %29 = arith.divf %in, %cst_2 : f32
      linalg.yield %29 : f32
    } -> tensor<2x2x2x3x16xf32>
    %2 = tensor.empty() : tensor<2x2x1x16x7xf32>
    %transposed = linalg.transpose ins(%arg1 : tensor<2x2x1x7x16xf32>) outs(%2 : tensor<2x2x1x16x7xf32>) permutation = [0, 1, 2, 4, 3] 
    %collapsed = tensor.collapse_shape %1 [[0, 1, 2], [3], [4]] : tensor<2x2x2x3x16xf32> into tensor<8x3x16xf32>
    %3 = tensor.empty() : tensor<2x2x2x16x7xf32>
    %collapsed_4 = tensor.collapse_shape %transposed [[0], [1, 2], [3], [4]] : tensor<2x2x1x16x7xf32> into tensor<2x2x16x7xf32>
    %4 = linalg.generic {indexing_maps = [#map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%collapsed_4 : tensor<2x2x16x7xf32>) outs(%3 : tensor<2x2x2x16x7xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x2x2x16x7xf32>
    %collapsed_5 = tensor.collapse_shape %4 [[0, 1, 2], [3], [4]] : tensor<2x2x2x16x7xf32> into tensor<8x16x7xf32>
    %5 = tensor.empty() : tensor<8x3x7xf32>
    %6 = linalg.fill ins(%cst : f32) outs(%5 : tensor<8x3x7xf32>) -> tensor<8x3x7xf32>
    %7 = linalg.batch_matmul ins(%collapsed, %collapsed_5 : tensor<8x3x16xf32>, tensor<8x16x7xf32>) outs(%6 : tensor<8x3x7xf32>) -> tensor<8x3x7xf32>
    %expanded = tensor.expand_shape %7 [[0, 1, 2], [3], [4]] output_shape [2, 2, 2, 3, 7] : tensor<8x3x7xf32> into tensor<2x2x2x3x7xf32>
    %8 = tensor.empty() : tensor<2x2x2x3x7xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%expanded : tensor<2x2x2x3x7xf32>) outs(%8 : tensor<2x2x2x3x7xf32>) {
    ^bb0(%in: f32, %out: f32):
      %29 = arith.divf %in, %cst_3 : f32
      linalg.yield %29 : f32
    } -> tensor<2x2x2x3x7xf32>
    %10 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%9 : tensor<2x2x2x3x7xf32>) outs(%8 : tensor<2x2x2x3x7xf32>) {
    ^bb0(%in: f32, %out: f32):
      %29 = math.tanh %in : f32
      linalg.yield %29 : f32
    } -> tensor<2x2x2x3x7xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%10 : tensor<2x2x2x3x7xf32>) outs(%8 : tensor<2x2x2x3x7xf32>) {
    ^bb0(%in: f32, %out: f32):
      %29 = arith.mulf %in, %cst_3 : f32
      linalg.yield %29 : f32
    } -> tensor<2x2x2x3x7xf32>
    %12 = linalg.generic {indexing_maps = [#map2, #map3, #map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%arg3, %cst_1, %11 : tensor<2x1x1x3x7xi1>, tensor<f32>, tensor<2x2x2x3x7xf32>) outs(%8 : tensor<2x2x2x3x7xf32>) {
    ^bb0(%in: i1, %in_11: f32, %in_12: f32, %out: f32):
      %29 = arith.select %in, %in_11, %in_12 : f32
      linalg.yield %29 : f32
    } -> tensor<2x2x2x3x7xf32>
    %13 = tensor.empty() : tensor<2x2x2x3xi64>
    %14 = linalg.fill ins(%c0_i64 : i64) outs(%13 : tensor<2x2x2x3xi64>) -> tensor<2x2x2x3xi64>
    %15 = tensor.empty() : tensor<2x2x2x3xf32>
    %16 = linalg.fill ins(%cst_0 : f32) outs(%15 : tensor<2x2x2x3xf32>) -> tensor<2x2x2x3xf32>
    %17:2 = linalg.generic {indexing_maps = [#map, #map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]} ins(%12 : tensor<2x2x2x3x7xf32>) outs(%16, %14 : tensor<2x2x2x3xf32>, tensor<2x2x2x3xi64>) {
    ^bb0(%in: f32, %out: f32, %out_11: i64):
      %29 = linalg.index 4 : index
      %30 = arith.index_cast %29 : index to i64
      %31 = arith.maximumf %in, %out : f32
      %32 = arith.cmpf ogt, %in, %out : f32
      %33 = arith.select %32, %30, %out_11 : i64
      linalg.yield %31, %33 : f32, i64
    } -> (tensor<2x2x2x3xf32>, tensor<2x2x2x3xi64>)
    %expanded_6 = tensor.expand_shape %17#0 [[0], [1], [2], [3, 4]] output_shape [2, 2, 2, 3, 1] : tensor<2x2x2x3xf32> into tensor<2x2x2x3x1xf32>
    %18 = linalg.generic {indexing_maps = [#map, #map5, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%12, %expanded_6 : tensor<2x2x2x3x7xf32>, tensor<2x2x2x3x1xf32>) outs(%8 : tensor<2x2x2x3x7xf32>) {
    ^bb0(%in: f32, %in_11: f32, %out: f32):
      %29 = arith.subf %in, %in_11 : f32
      linalg.yield %29 : f32
    } -> tensor<2x2x2x3x7xf32>
    %19 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%18 : tensor<2x2x2x3x7xf32>) outs(%8 : tensor<2x2x2x3x7xf32>) {
    ^bb0(%in: f32, %out: f32):
      %29 = math.exp %in : f32
      linalg.yield %29 : f32
    } -> tensor<2x2x2x3x7xf32>
    %20 = tensor.empty() : tensor<2x2x2x3x1xf32>
    %21 = linalg.fill ins(%cst : f32) outs(%20 : tensor<2x2x2x3x1xf32>) -> tensor<2x2x2x3x1xf32>
    %22 = linalg.generic {indexing_maps = [#map, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel", "reduction"]} ins(%19 : tensor<2x2x2x3x7xf32>) outs(%21 : tensor<2x2x2x3x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %29 = arith.addf %in, %out : f32
      linalg.yield %29 : f32
    } -> tensor<2x2x2x3x1xf32>
    %23 = linalg.generic {indexing_maps = [#map, #map5, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%19, %22 : tensor<2x2x2x3x7xf32>, tensor<2x2x2x3x1xf32>) outs(%8 : tensor<2x2x2x3x7xf32>) {
    ^bb0(%in: f32, %in_11: f32, %out: f32):
      %29 = arith.divf %in, %in_11 : f32
      linalg.yield %29 : f32
    } -> tensor<2x2x2x3x7xf32>
    %collapsed_7 = tensor.collapse_shape %23 [[0, 1, 2], [3], [4]] : tensor<2x2x2x3x7xf32> into tensor<8x3x7xf32>
    %24 = tensor.empty() : tensor<2x2x2x7x8xf32>
    %collapsed_8 = tensor.collapse_shape %arg2 [[0], [1, 2], [3], [4]] : tensor<2x2x1x7x8xf32> into tensor<2x2x7x8xf32>
    %25 = linalg.generic {indexing_maps = [#map1, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%collapsed_8 : tensor<2x2x7x8xf32>) outs(%24 : tensor<2x2x2x7x8xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x2x2x7x8xf32>
    %collapsed_9 = tensor.collapse_shape %25 [[0, 1, 2], [3], [4]] : tensor<2x2x2x7x8xf32> into tensor<8x7x8xf32>
    %26 = tensor.empty() : tensor<8x3x8xf32>
    %27 = linalg.fill ins(%cst : f32) outs(%26 : tensor<8x3x8xf32>) -> tensor<8x3x8xf32>
    %28 = linalg.batch_matmul ins(%collapsed_7, %collapsed_9 : tensor<8x3x7xf32>, tensor<8x7x8xf32>) outs(%27 : tensor<8x3x8xf32>) -> tensor<8x3x8xf32>
    %expanded_10 = tensor.expand_shape %28 [[0, 1, 2], [3], [4]] output_shape [2, 2, 2, 3, 8] : tensor<8x3x8xf32> into tensor<2x2x2x3x8xf32>
    return %expanded_10 : tensor<2x2x2x3x8xf32>
  }
}
