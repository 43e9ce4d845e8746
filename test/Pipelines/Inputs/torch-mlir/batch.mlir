#map = affine_map<(d0, d1) -> (d1)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
module {
  func.func @main(%arg0: tensor<2x3x32xf32>) -> tensor<2x3x16xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant dense_resource<down.weight> : tensor<16x32xf32>
    %cst_1 = arith.constant dense_resource<up.bias> : tensor<32xf32>
    %cst_2 = arith.constant dense_resource<up.weight> : tensor<32x32xf32>
    %collapsed = tensor.collapse_shape %arg0 [[0, 1], [2]] : tensor<2x3x32xf32> into tensor<6x32xf32>
    %0 = tensor.empty() : tensor<32x32xf32>
    %transposed = linalg.transpose ins(%cst_2 : tensor<32x32xf32>) outs(%0 : tensor<32x32xf32>) permutation = [1, 0] 
    %1 = tensor.empty() : tensor<6x32xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<6x32xf32>) -> tensor<6x32xf32>
    %3 = linalg.matmul ins(%collapsed, %transposed : tensor<6x32xf32>, tensor<32x32xf32>) outs(%2 : tensor<6x32xf32>) -> tensor<6x32xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_1 : tensor<32xf32>) outs(%1 : tensor<6x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<6x32xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%3, %4 : tensor<6x32xf32>, tensor<6x32xf32>) outs(%1 : tensor<6x32xf32>) {
    ^bb0(%in: f32, %in_6: f32, %out: f32):
      %12 = arith.addf %in, %in_6 : f32
      linalg.yield %12 : f32
    } -> tensor<6x32xf32>
    %expanded = tensor.expand_shape %5 [[0, 1], [2]] output_shape [2, 3, 32] : tensor<6x32xf32> into tensor<2x3x32xf32>
    %6 = tensor.empty() : tensor<2x3x32xf32>
    %7 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded : tensor<2x3x32xf32>) outs(%6 : tensor<2x3x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %12 = arith.cmpf ugt, %in, %cst : f32
      %13 = arith.select %12, %in, %cst : f32
      linalg.yield %13 : f32
    } -> tensor<2x3x32xf32>
    %8 = tensor.empty() : tensor<32x16xf32>
    %transposed_3 = linalg.transpose ins(%cst_0 : tensor<16x32xf32>) outs(%8 : tensor<32x16xf32>) permutation = [1, 0] 
    %collapsed_4 = tensor.collapse_shape %7 [[0, 1], [2]] : tensor<2x3x32xf32> into tensor<6x32xf32>
    %9 = tensor.empty() : tensor<6x16xf32>
    %10 = linalg.fill ins(%cst : f32) outs(%9 : tensor<6x16xf32>) -> tensor<6x16xf32>
    %11 = linalg.matmul ins(%collapsed_4, %transposed_3 : tensor<6x32xf32>, tensor<32x16xf32>) outs(%10 : tensor<6x16xf32>) -> tensor<6x16xf32>
    %expanded_5 = tensor.expand_shape %11 [[0, 1], [2]] output_shape [2, 3, 16] : tensor<6x16xf32> into tensor<2x3x16xf32>
    return %expanded_5 : tensor<2x3x16xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      up.bias: "0x04000000CA1326BEFC477A3DC7D838BDECC118BDE1D0BC3D50CBFD3C1C04DBBDF311A7BD2822DCBCF1E432BD774919BDE974F7BD9A22033EDAC2BB3DCCE40E3D53F2233D6788A93CB55A073E50D8233DB399DC3C4204C7BDC88B713D1F5A29BE995D643DD7E71CBE6CD695BD5A22BF3D75A2D7BD0F24103EA408C8BDB9752B3E5B2B5F3D"
    }
  }
#-}
