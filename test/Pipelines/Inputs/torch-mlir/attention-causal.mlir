#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (0, d1)>
#map2 = affine_map<(d0, d1) -> (d0, 0)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map6 = affine_map<(d0, d1, d2, d3) -> ()>
#map7 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map8 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @main(%arg0: tensor<1x4x5x16xf32>, %arg1: tensor<1x4x5x16xf32>, %arg2: tensor<1x4x5x16xf32>) -> tensor<1x4x5x16xf32> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_2 = arith.constant dense<true> : tensor<5x5xi1>
    %cst_3 = arith.constant 4.000000e+00 : f32
    %0 = tensor.empty() : tensor<5xi64>
    %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<5xi64>) {
    ^bb0(%out: i64):
      %30 = linalg.index 0 : index
      %31 = arith.index_cast %30 : index to i64
      linalg.yield %31 : i64
    } -> tensor<5xi64>
    %expanded = tensor.expand_shape %1 [[0, 1]] output_shape [1, 5] : tensor<5xi64> into tensor<1x5xi64>
    %expanded_4 = tensor.expand_shape %1 [[0, 1]] output_shape [5, 1] : tensor<5xi64> into tensor<5x1xi64>
    %2 = tensor.empty() : tensor<5x5xi64>
    %3 = linalg.generic {indexing_maps = [#map1, #map2, #map3], iterator_types = ["parallel", "parallel"]} ins(%expanded, %expanded_4 : tensor<1x5xi64>, tensor<5x1xi64>) outs(%2 : tensor<5x5xi64>) {
    ^bb0(%in: i64, %in_16: i64, %out: i64):
      %30 = arith.subi %in, %in_16 : i64
      linalg.yield %30 : i64
    } -> tensor<5x5xi64>
    %4 = tensor.empty() : tensor<5x5xi1>
    %5 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%3 : tensor<5x5xi64>) outs(%4 : tensor<5x5xi1>) {
    ^bb0(%in: i64, %out: i1):
      %30 = arith.cmpi sle, %in, %c0_i64 : i64
      linalg.yield %30 : i1
    } -> tensor<5x5xi1>
    %6 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%5, %cst_2 : tensor<5x5xi1>, tensor<5x5xi1>) outs(%4 : tensor<5x5xi1>) {
    ^bb0(%in: i1, %in_16: i1, %out: i1):
      %30 = arith.andi %in, %in_16 : i1
      linalg.yield %30 : i1
    } -> tensor<5x5xi1>
    %expanded_5 = tensor.expand_shape %arg0 [[0], [1], [2], [3, 4]] output_shape [1, 4, 5, 16, 1] : tensor<1x4x5x16xf32> into tensor<1x4x5x16x1xf32>
    %expanded_6 = tensor.expand_shape %arg1 [[0], [1], [2], [3, 4]] output_shape [1, 4, 5, 16, 1] : tensor<1x4x5x16xf32> into tensor<1x4x5x16x1xf32>
    %7 = tensor.empty() : tensor<4x5x16x1x1xf32>
    %transposed = linalg.transpose ins(%expanded_5 : tensor<1x4x5x16x1xf32>) outs(%7 : tensor<4x5x16x1x1xf32>) permutation = [1, 2, 3, 0, 4] 
    %collapsed = tensor.collapse_shape %transposed [[0], [1], [2, 3, 4]] : tensor<4x5x16x1x1xf32> into tensor<4x5x16xf32>
    %8 = tensor.empty() : tensor<4x16x1x5x1xf32>
    %transposed_7 = linalg.transpose ins(%expanded_6 : tensor<1x4x5x16x1xf32>) outs(%8 : tensor<4x16x1x5x1xf32>) permutation = [1, 3, 0, 2, 4] 
    %collapsed_8 = tensor.collapse_shape %transposed_7 [[0], [1], [2, 3, 4]] : tensor<4x16x1x5x1xf32> into tensor<4x16x5xf32>
    %9 = tensor.empty() : tensor<4x5x5xf32>
    %10 = linalg.fill ins(%cst : f32) outs(%9 : tensor<4x5x5xf32>) -> tensor<4x5x5xf32>
    %11 = linalg.batch_matmul ins(%collapsed, %collapsed_8 : tensor<4x5x16xf32>, tensor<4x16x5xf32>) outs(%10 : tensor<4x5x5xf32>) -> tensor<4x5x5xf32>
    %expanded_9 = tensor.expand_shape %11 [[0], [1], [2, 3, 4]] output_shape [4, 5, 1, 1, 5] : tensor<4x5x5xf32> into tensor<4x5x1x1x5xf32>
    %12 = tensor.empty() : tensor<1x4x5x5x1xf32>
    %transposed_10 = linalg.transpose ins(%expanded_9 : tensor<4x5x1x1x5xf32>) outs(%12 : tensor<1x4x5x5x1xf32>) permutation = [3, 0, 1, 4, 2] 
    %collapsed_11 = tensor.collapse_shape %transposed_10 [[0], [1], [2], [3, 4]] : tensor<1x4x5x5x1xf32> into tensor<1x4x5x5xf32>
    %13 = tensor.empty() : tensor<1x4x5x5xf32>
    %14 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%collapsed_11 : tensor<1x4x5x5xf32>) outs(%13 : tensor<1x4x5x5xf32>) {
    ^bb0(%in: f32, %out: f32):
      %30 = arith.divf %in, %cst_3 : f32
      linalg.yield %30 : f32
    } -> tensor<1x4x5x5xf32>
    %15 = linalg.generic {indexing_maps = [#map5, #map4, #map6, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%6, %14, %cst_1 : tensor<5x5xi1>, tensor<1x4x5x5xf32>, tensor<f32>) outs(%13 : tensor<1x4x5x5xf32>) {
    ^bb0(%in: i1, %in_16: f32, %in_17: f32, %out: f32):
      %30 = arith.select %in, %in_16, %in_17 : f32
      linalg.yield %30 : f32
    } -> tensor<1x4x5x5xf32>
    %16 = tensor.empty() : tensor<1x4x5xi64>
    %17 = linalg.fill ins(%c0_i64 : i64) outs(%16 : tensor<1x4x5xi64>) -> tensor<1x4x5xi64>
    %18 = tensor.empty() : tensor<1x4x5xf32>
    %19 = linalg.fill ins(%cst_0 : f32) outs(%18 : tensor<1x4x5xf32>) -> tensor<1x4x5xf32>
    %20:2 = linalg.generic {indexing_maps = [#map4, #map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%15 : tensor<1x4x5x5xf32>) outs(%19, %17 : tensor<1x4x5xf32>, tensor<1x4x5xi64>) {
    ^bb0(%in: f32, %out: f32, %out_16: i64):
      %30 = linalg.index 3 : index
      %31 = arith.index_cast %30 : index to i64
      %32 = arith.maximumf %in, %out : f32
      %33 = arith.cmpf ogt, %in, %out : f32
      %34 = arith.select %33, %31, %out_16 : i64
      linalg.yield %32, %34 : f32, i64
    } -> (tensor<1x4x5xf32>, tensor<1x4x5xi64>)
    %expanded_12 = tensor.expand_shape %20#0 [[0], [1], [2, 3]] output_shape [1, 4, 5, 1] : tensor<1x4x5xf32> into tensor<1x4x5x1xf32>
    %21 = linalg.generic {indexing_maps = [#map4, #map8, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%15, %expanded_12 : tensor<1x4x5x5xf32>, tensor<1x4x5x1xf32>) outs(%13 : tensor<1x4x5x5xf32>) {
    ^bb0(%in: f32, %in_16: f32, %out: f32):
      %30 = arith.subf %in, %in_16 : f32
      linalg.yield %30 : f32
    } -> tensor<1x4x5x5xf32>
    %22 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%21 : tensor<1x4x5x5xf32>) outs(%13 : tensor<1x4x5x5xf32>) {
    ^bb0(%in: f32, %out: f32):
      %30 = math.exp %in : f32
      linalg.yield %30 : f32
    } -> tensor<1x4x5x5xf32>
    %23 = tensor.empty() : tensor<1x4x5x1xf32>
    %24 = linalg.fill ins(%cst : f32) outs(%23 : tensor<1x4x5x1xf32>) -> tensor<1x4x5x1xf32>
    %25 = linalg.generic {indexing_maps = [#map4, #map8], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%22 : tensor<1x4x5x5xf32>) outs(%24 : tensor<1x4x5x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %30 = arith.addf %in, %out : f32
      linalg.yield %30 : f32
    } -> tensor<1x4x5x1xf32>
    %26 = linalg.generic {indexing_maps = [#map4, #map8, #map4], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%22, %25 : tensor<1x4x5x5xf32>, tensor<1x4x5x1xf32>) outs(%13 : tensor<1x4x5x5xf32>) {
    ^bb0(%in: f32, %in_16: f32, %out: f32):
      %30 = arith.divf %in, %in_16 : f32
      linalg.yield %30 : f32
    } -> tensor<1x4x5x5xf32>
    %collapsed_13 = tensor.collapse_shape %26 [[0, 1], [2], [3]] : tensor<1x4x5x5xf32> into tensor<4x5x5xf32>
    %collapsed_14 = tensor.collapse_shape %arg2 [[0, 1], [2], [3]] : tensor<1x4x5x16xf32> into tensor<4x5x16xf32>
    %27 = tensor.empty() : tensor<4x5x16xf32>
    %28 = linalg.fill ins(%cst : f32) outs(%27 : tensor<4x5x16xf32>) -> tensor<4x5x16xf32>
    %29 = linalg.batch_matmul ins(%collapsed_13, %collapsed_14 : tensor<4x5x5xf32>, tensor<4x5x16xf32>) outs(%28 : tensor<4x5x16xf32>) -> tensor<4x5x16xf32>
    %expanded_15 = tensor.expand_shape %29 [[0, 1], [2], [3]] output_shape [1, 4, 5, 16] : tensor<4x5x16xf32> into tensor<1x4x5x16xf32>
    return %expanded_15 : tensor<1x4x5x16xf32>
  }
}
