#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
module {
  func.func @main(%arg0: tensor<2x3x32xbf16>) -> tensor<2x3x16xbf16> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0.000000e+00 : bf16
    %cst_1 = arith.constant dense_resource<down.weight> : tensor<16x32xbf16>
    %cst_2 = arith.constant dense_resource<up.bias> : tensor<32xbf16>
    %cst_3 = arith.constant dense_resource<up.weight> : tensor<32x32xbf16>
    %collapsed = tensor.collapse_shape %arg0 [[0, 1], [2]] : tensor<2x3x32xbf16> into tensor<6x32xbf16>
    %0 = tensor.empty() : tensor<32x32xbf16>
    %transposed = linalg.transpose ins(%cst_3 : tensor<32x32xbf16>) outs(%0 : tensor<32x32xbf16>) permutation = [1, 0] 
    %1 = tensor.empty() : tensor<32xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%cst_2 : tensor<32xbf16>) outs(%1 : tensor<32xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %21 = arith.extf %in : bf16 to f32
      linalg.yield %21 : f32
    } -> tensor<32xf32>
    %3 = tensor.empty() : tensor<6x32xf32>
    %4 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%collapsed : tensor<6x32xbf16>) outs(%3 : tensor<6x32xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %21 = arith.extf %in : bf16 to f32
      linalg.yield %21 : f32
    } -> tensor<6x32xf32>
    %5 = tensor.empty() : tensor<32x32xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%transposed : tensor<32x32xbf16>) outs(%5 : tensor<32x32xf32>) {
    ^bb0(%in: bf16, %out: f32):
      %21 = arith.extf %in : bf16 to f32
      linalg.yield %21 : f32
    } -> tensor<32x32xf32>
    %7 = linalg.fill ins(%cst : f32) outs(%3 : tensor<6x32xf32>) -> tensor<6x32xf32>
    %8 = linalg.matmul ins(%4, %6 : tensor<6x32xf32>, tensor<32x32xf32>) outs(%7 : tensor<6x32xf32>) -> tensor<6x32xf32>
    %9 = linalg.generic {indexing_maps = [#map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%2 : tensor<32xf32>) outs(%3 : tensor<6x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<6x32xf32>
    %10 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%8, %9 : tensor<6x32xf32>, tensor<6x32xf32>) outs(%3 : tensor<6x32xf32>) {
    ^bb0(%in: f32, %in_7: f32, %out: f32):
      %21 = arith.addf %in, %in_7 : f32
      linalg.yield %21 : f32
    } -> tensor<6x32xf32>
    %11 = tensor.empty() : tensor<6x32xbf16>
    %12 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%10 : tensor<6x32xf32>) outs(%11 : tensor<6x32xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %21 = arith.truncf %in : f32 to bf16
      linalg.yield %21 : bf16
    } -> tensor<6x32xbf16>
    %expanded = tensor.expand_shape %12 [[0, 1], [2]] output_shape [2, 3, 32] : tensor<6x32xbf16> into tensor<2x3x32xbf16>
    %13 = tensor.empty() : tensor<2x3x32xbf16>
    %14 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded : tensor<2x3x32xbf16>) outs(%13 : tensor<2x3x32xbf16>) {
    ^bb0(%in: bf16, %out: bf16):
      %21 = arith.cmpf ugt, %in, %cst_0 : bf16
      %22 = arith.select %21, %in, %cst_0 : bf16
      linalg.yield %22 : bf16
    } -> tensor<2x3x32xbf16>
    %15 = tensor.empty() : tensor<32x16xbf16>
    %transposed_4 = linalg.transpose ins(%cst_1 : tensor<16x32xbf16>) outs(%15 : tensor<32x16xbf16>) permutation = [1, 0] 
    %collapsed_5 = tensor.collapse_shape %14 [[0, 1], [2]] : tensor<2x3x32xbf16> into tensor<6x32xbf16>
    %16 = tensor.empty() : tensor<6x16xf32>
    %17 = linalg.fill ins(%cst : f32) outs(%16 : tensor<6x16xf32>) -> tensor<6x16xf32>
    %18 = linalg.matmul ins(%collapsed_5, %transposed_4 : tensor<6x32xbf16>, tensor<32x16xbf16>) outs(%17 : tensor<6x16xf32>) -> tensor<6x16xf32>
    %19 = tensor.empty() : tensor<6x16xbf16>
    %20 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%18 : tensor<6x16xf32>) outs(%19 : tensor<6x16xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %21 = arith.truncf %in : f32 to bf16
      linalg.yield %21 : bf16
    } -> tensor<6x16xbf16>
    %expanded_6 = tensor.expand_shape %20 [[0, 1], [2]] output_shape [2, 3, 16] : tensor<6x16xbf16> into tensor<2x3x16xbf16>
    return %expanded_6 : tensor<2x3x16xbf16>
  }
}

{-#
  dialect_resources: {
    builtin: {
      up.bias: "0x02000000B13C3F3D713D0CBD8EBDE0BDE73B0F3EB4BC1C3E7D3DBABD8D3D913DA1BDFEBC96BC803D0D3E1FBDEB3DC33D1DBE043EEBBB0C3E0D3E2FBE17BEA5BC693DE6BC"
    }
  }
#-}
