#map = affine_map<(d0, d1) -> (d1)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<?x32xf32>) -> tensor<?x16xf32> {
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant dense_resource<down.weight> : tensor<16x32xf32>
    %cst_1 = arith.constant dense_resource<up.bias> : tensor<32xf32>
    %cst_2 = arith.constant dense_resource<up.weight> : tensor<32x32xf32>
    %dim = tensor.dim %arg0, %c0 : tensor<?x32xf32>
    %0 = tensor.empty() : tensor<32x32xf32>
    %transposed = linalg.transpose ins(%cst_2 : tensor<32x32xf32>) outs(%0 : tensor<32x32xf32>) permutation = [1, 0] 
    %1 = tensor.empty(%dim) : tensor<?x32xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<?x32xf32>) -> tensor<?x32xf32>
    %3 = linalg.matmul ins(%arg0, %transposed : tensor<?x32xf32>, tensor<32x32xf32>) outs(%2 : tensor<?x32xf32>) -> tensor<?x32xf32>
    %4 = tensor.empty(%dim) : tensor<?x32xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_1 : tensor<32xf32>) outs(%4 : tensor<?x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<?x32xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%3, %5 : tensor<?x32xf32>, tensor<?x32xf32>) outs(%1 : tensor<?x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %12 = arith.addf %in, %in_4 : f32
      linalg.yield %12 : f32
    } -> tensor<?x32xf32>
    %7 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<?x32xf32>) outs(%1 : tensor<?x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %12 = arith.cmpf ugt, %in, %cst : f32
      %13 = arith.select %12, %in, %cst : f32
      linalg.yield %13 : f32
    } -> tensor<?x32xf32>
    %8 = tensor.empty() : tensor<32x16xf32>
    %transposed_3 = linalg.transpose ins(%cst_0 : tensor<16x32xf32>) outs(%8 : tensor<32x16xf32>) permutation = [1, 0] 
    %9 = tensor.empty(%dim) : tensor<?x16xf32>
    %10 = linalg.fill ins(%cst : f32) outs(%9 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %11 = linalg.matmul ins(%7, %transposed_3 : tensor<?x32xf32>, tensor<32x16xf32>) outs(%10 : tensor<?x16xf32>) -> tensor<?x16xf32>
    return %11 : tensor<?x16xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      up.bias: "0x04000000BECE11BEF9749BBD1E1933BEC524F23D9AEF323E7FE4D23D545B673D22212B3DC9412E3EC68BB7BD571773BD8A8822BEC6668FBC83AC463C7F35463D55DDFBBD5894A7BCFD2815BE923F13BEFFC1BC3CD3B330BE54CE403D38C126BE75EAFBBD413E16BD4DBE2CBE7332123EC051143E711ABDBD04AE173DBE35B93DA117663D"
    }
  }
#-}
