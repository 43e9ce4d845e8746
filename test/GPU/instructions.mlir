// RUN: bq-compile %s --target=cuda:sm_80 --emit=asm --remarks 2> %t.remarks | FileCheck %s --check-prefixes=PTX,SM80 --implicit-check-not=e4m3x2 --implicit-check-not=.local
// RUN: FileCheck %s --check-prefix=REMARK < %t.remarks
// RUN: bq-compile %s --target=cuda:sm_90 --emit=asm | FileCheck %s --check-prefixes=PTX,SM90 --implicit-check-not=.local
// RUN: bq-compile %s --target=rocm:gfx942 --emit=asm | FileCheck %s --check-prefix=AMD
// RUN: bq-compile %s --target=vulkan --emit=asm -o %t.spv
// RUN: spirv-val --target-env vulkan1.2 %t.spv

// REMARK-DAG: uses bf16 matrix instructions
// PTX-DAG: ld.global.v4.b32
// PTX-DAG: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
// SM80-DAG: cp.async.cg.shared.global
// SM80-DAG: ldmatrix.sync.aligned.m8n8.x4
// SM90-DAG: cp.async.bulk.shared::cluster.global
// SM90-DAG: wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16
// SM90-DAG: cvt.rn.f16x2.e4m3x2
// SM90-DAG: cvt.rn.satfinite.e4m3x2.f32

// gfx942's conversion is for the values, whose fp8 has no negative zero.
// AMD-DAG: global_load_dwordx4
// AMD-DAG: v_cvt_f32_fp8
// AMD-DAG: amdgcn-amd-amdhsa--gfx942

!w = !bq.tensor<64x64, q4_0, packed>
func.func @multiply(%x: tensor<?x64xbf16>, %w: !w) -> tensor<?x64xf32> {
  %y = bq.matmul %x, %w : tensor<?x64xbf16>, !w
  return %y : tensor<?x64xf32>
}

!kv = !bq.cache<1, keys = 32 x f8_e4m3, values = 32 x f8_e4m3fnuz>
!tokens = tensor<?x1x32xf32>
func.func @attend(%cache: !kv, %x: !tokens) -> !tokens {
  bq.cache.append %cache, %x, %x : !kv, !tokens, !tokens
  %y = bq.attention %x, %cache causal products bf16 : !tokens, !kv -> !tokens
  return %y : !tokens
}
