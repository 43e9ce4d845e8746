#map = affine_map<(d0, d1) -> (d1)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<3x32xf32>) -> tensor<3x16xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant dense_resource<torch_tensor_16_32_torch.float32> : tensor<16x32xf32>
    %cst_1 = arith.constant dense_resource<torch_tensor_32_torch.float32> : tensor<32xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_32_32_torch.float32> : tensor<32x32xf32>
    %0 = tensor.empty() : tensor<32x32xf32>
    %transposed = linalg.transpose ins(%cst_2 : tensor<32x32xf32>) outs(%0 : tensor<32x32xf32>) permutation = [1, 0] 
    %1 = tensor.empty() : tensor<3x32xf32>
    %2 = linalg.fill ins(%cst : f32) outs(%1 : tensor<3x32xf32>) -> tensor<3x32xf32>
    %3 = linalg.matmul ins(%arg0, %transposed : tensor<3x32xf32>, tensor<32x32xf32>) outs(%2 : tensor<3x32xf32>) -> tensor<3x32xf32>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel"]} ins(%cst_1 : tensor<32xf32>) outs(%1 : tensor<3x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<3x32xf32>
    %5 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%3, %4 : tensor<3x32xf32>, tensor<3x32xf32>) outs(%1 : tensor<3x32xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %11 = arith.addf %in, %in_4 : f32
      linalg.yield %11 : f32
    } -> tensor<3x32xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<3x32xf32>) outs(%1 : tensor<3x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = arith.cmpf ugt, %in, %cst : f32
      %12 = arith.select %11, %in, %cst : f32
      linalg.yield %12 : f32
    } -> tensor<3x32xf32>
    %7 = tensor.empty() : tensor<32x16xf32>
    %transposed_3 = linalg.transpose ins(%cst_0 : tensor<16x32xf32>) outs(%7 : tensor<32x16xf32>) permutation = [1, 0] 
    %8 = tensor.empty() : tensor<3x16xf32>
    %9 = linalg.fill ins(%cst : f32) outs(%8 : tensor<3x16xf32>) -> tensor<3x16xf32>
    %10 = linalg.matmul ins(%6, %transposed_3 : tensor<3x32xf32>, tensor<32x16xf32>) outs(%9 : tensor<3x16xf32>) -> tensor<3x16xf32>
    return %10 : tensor<3x16xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_32_torch.float32: "0x04000000C8EE4ABCF7F82ABEFFBED0BD8ED1923DE59675BDBDE3F93D5E1A0F3EB5A9D23C600665BC81D765BD4E7412BC16CC033D95450ABE250D2DBD729216BEF733DE3D328FE6BD7D5E253E3AA73ABD2B67CFBD4FF1AD3DBBE3D73C23B2FA3DE323973D10622EBE69FCE43D925A08BDB802A0BD00EAE53DDC05043E7B1A1FBE6EF282BC"
    }
  }
#-}
