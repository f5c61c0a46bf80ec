"""Compares the rules of ONNX Runtime's own operators with their CPU kernels."""

import itertools

import numpy as np
import onnx
import pytest

from support import promise
from support.helpers import get_infer_error, infer_json, parse_model
from support.single_node import SingleNode

Q = "[] uint8[]"  # A scale and a zero point.
HALF = "[]@=0.5 uint8[]"  # The same with a constant scale.
GROUPED = "GroupQueryAttention<num_heads=4, kv_num_heads=2"
ROTARY = f"{GROUPED}, do_rotary=1>"
WINDOWED = f"{GROUPED}, sliding_window_cache=1, local_window_size=4"
INT8_CACHE = 'k_quant_type="PER_CHANNEL", v_quant_type="PER_CHANNEL", kv_cache_bit_width=8'
INT4_CACHE = 'k_quant_type="PER_TENSOR", v_quant_type="PER_TENSOR", kv_cache_bit_width=4'
TO_QUERY_SEQLENS = " ".join("_" * 9)  # The inputs of GroupQueryAttention from cos_cache to k_norm_weight.
NGRAM = "max_ngram_size=3, n_head_per_ngram=4, pad_id=0"
# The packed_type of GatherPacked, and the bytes of a row of 256 elements.
PACKED_ROW_BYTES = {0: 1024, 1: 512, 2: 144, 6: 176, 8: 272, 13: 176, 14: 210, 16: 66, 17: 74, 18: 98, 20: 144}
PACKED_ROW_BYTES |= {22: 82, 23: 136, 30: 512, 42: 72}

# Operators whose guards are sufficient.
CHECKED = [
    "Gelu([2,3])",
    "QuickGelu([2,3])",
    "FastGelu([2,3])",
    "FastGelu([2,3,4] [4])",
    "FastGelu(float16[2,3,4] float16[4])",
    "BiasGelu([2,3] [3])",
    "SampleOp([2,3])",
    "MurmurHash3(int32[2,3])",
    "MurmurHash3<positive=0>(string[2])",
    "QuantizeLinear([2,3] [3] int8[3])",
    "DequantizeLinear(int16[2,3] [] int16[])",
    f"QLinearAdd(uint8[2,1,3] {Q} uint8[4,3] {Q} {Q})",
    f"QLinearMul(uint8[2,3] {Q} uint8[3] {Q} {Q})",
    f"QLinearSigmoid(uint8[2,3] [1] uint8[1] {Q})",
    f"QLinearLeakyRelu(uint8[2,3] {Q} [1] uint8[1])",
    f"QLinearSoftmax<opset=13>(uint8[2,3] {Q} [1] uint8[1])",
    f"QLinearSoftmax<opset=11, axis=1>(uint8[2,3,4] {Q} {Q})",
    f"QLinearWhere(bool[2,1] uint8[2,3] {Q} uint8[3] [1] uint8[1] {Q})",
    f"QLinearConcat<axis=1>({Q} uint8[2,3] {Q} uint8[2,4] [1] uint8[1])",
    "SkipLayerNormalization([2,3,4] [2,3,4] [4] [4] [4])",
    "SkipLayerNormalization([2,3,4] [3,4] [4])",
    "SkipSimplifiedLayerNormalization([3,4] [3,4] [4] [4])",
    "FusedMatMul([5,2,3] [3,4])",
    "FusedMatMul<transA=1, transB=1>([5,3,2] [5,4,3])",
    "FusedMatMul<transA=1, transB=1>([3] [4,3])",
    "FusedMatMul<transA=1, transB=1>([3,4] [3])",
    "FusedMatMul<transBatchA=1, transBatchB=1, transB=1>([2,5,6,3] [4,5,6,3])",
    "FusedMatMul<transBatchA=1, transA=1>([3,5,2] [5,3,4])",
    "TransposeMatMul<transB=1>([2,3] [4,3])",
    'FusedGemm<activation="Relu", transB=1>([2,3] [4,3] [4])',
    f"QGemm<transB=1>(uint8[2,3] {Q} uint8[4,3] [4] uint8[4] int32[4] {Q})",
    f"QGemm(uint8[2,3] {Q} uint8[3,4] {Q})",
    "DynamicQuantizeMatMul([5,2,3] int8[3,4] [4] int8[4] [4])",
    "DynamicQuantizeMatMul([2,3] uint8[3,4] [])",
    "MatMulIntegerToFloat(uint8[5,2,3] int8[3,4] [1] [4] uint8[1] int8[4] [4])",
    "MatMulIntegerToFloat(uint8[2,3] uint8[3,4] [4] [])",
    "MatMulInteger16(int16[5,2,3] int16[3,4])",
    "MatMulNBits<K=40, N=6, bits=4, block_size=16>([5,4,40] uint8[6,3,8] [18] uint8[6,2] _ [6]!)",
    "MatMulNBits<K=32, N=6, bits=8, block_size=32>([32] uint8[6,1,32] [6,1])",
    "MatMulBnb4<K=32, N=6, block_size=16, quant_type=1>([5,2,32] uint8[96] [12])",
    "CDist([2,3] [4,3])",
    "Inverse([2,3,3])",
    'FusedConv<activation="Relu", strides=[2,2]>([2,3,9,8] [4,3,5,6]! [4])',
    "FusedConv([2,3,9] [4,3,5] [4] [2,4,5])",
    f"QLinearConv<channels_last=1>(uint8[2,9,8,3] {Q} uint8[4,3,5,6] [4] uint8[] {Q} int32[4])",
    f"QLinearConv(uint8[2,3,9] {Q} uint8[4,3,5] {Q} {Q})",
    "ConvTransposeWithDynamicPads<strides=[2,2]>([2,3,4,5] [3,6,7,8] int64[4]{1,0,2,1} [6])",
    "NhwcMaxPool<kernel_shape=[3,2], strides=[2,2], ceil_mode=1>(uint8[2,8,7,3])",
    'NhwcMaxPool<kernel_shape=[3], strides=[2], auto_pad="SAME_UPPER">(int8[2,8,3])',
    f"QLinearAveragePool<kernel_shape=[3,2], strides=[2,2], pads=[1,0,1,0]>(uint8[2,3,8,7] {Q} {Q})",
    f"QLinearAveragePool<kernel_shape=[3], strides=[2], channels_last=1, ceil_mode=1>(uint8[2,8,3] {HALF} {HALF})",
    f"QLinearGlobalAveragePool(uint8[2,3,4,5] {HALF} {HALF})",
    f"QLinearGlobalAveragePool<channels_last=1>(uint8[2,4,5,3] {HALF} {HALF})",
    "Attention<num_heads=2>([3,4,5] [5,24] [24] int32[3,4]=1)",
    "Attention<num_heads=2, qkv_hidden_sizes=[8,8,6]>([3,4,5] [5,22] [22] int32[3,4,4]=1 _ [3,2,4,4])",
    "Attention<num_heads=6, unidirectional=1>([3,4,5] [5,144] [144] int32[3,11]=1 [2,3,6,7,8]) -> 2",
    "Attention<num_heads=2>([3,4,5] [5,24] [24]) -> 2",
    """QAttention<num_heads=6>(uint8[3,4,5] uint8[5,144] [144] [] [144] int32[3,11]=1 uint8[] uint8[144]
        [2,3,6,7,8]) -> 2""",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,5,16] [3,5,12] [44] int32[3,5]=1 [1,2,4,5]) -> 3",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,5,16] [3,5,16] _ int32[3,4,12]=1 _ [3,2,7,8] [3,2,7,8]) -> 3",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,2,5,8] [3,2,5,8] [48])",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,5,16] [3,5,16])",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,2,5,8] [3,2,5,8] _ int32[3,5]=1) -> 3",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,5,16] [3,5,16] _ _ [3,1,4,12] [3,2,7,8] [3,2,7,8]) -> 3",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,5,16] [3,5,16] _ _ _ [3,2,7,8] [3,2,7,8])",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,2,5,8] [3,2,5,8] _ _ _ [3,2,7,8] [3,2,7,8]) -> 3",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,5,16] [3,5,16] _ int32[11]=2)",
    "Attention<num_heads=2, qkv_hidden_sizes=[8,8,6]>([3,4,5] [5,22] [22]) -> 2",
    "Attention<num_heads=2>([3,4,5] [5,24] [24] int32[3,1]=1)",
    "SkipLayerNormalization([2,3,4] [1,3,4] [4])",
    "MatMulIntegerToFloat(uint8[5,2,3] uint8[5,3,4] [] [5,1,4] uint8[] uint8[5,1,4])",
    "DynamicQuantizeMatMul([2,3] uint8[3] [])",
    "MatMulNBits<K=32, N=6, bits=4, block_size=16>([5,32] uint8[6,2,8] [12] [12])",
    "MatMulBnb4<K=32, N=6, block_size=16, quant_type=1, transB=0>([5,6] uint8[96] [12])",
    "RotaryEmbedding<is_packed_batching=1>([1,3,16] int64[1,3]{0,1,0} [2,4] [2,4])",
    "RotaryEmbedding<num_heads=3, rotary_embedding_dim=4>([1,3,2,8] int64[1,2]{0,7} [9,2] [9,2])",
    "GatherBlockQuantized<block_size=16>(uint8[5,24] int64[2]{0,-3} [5,3])",
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,5,16] [3,5,16] _ int32[3]=2)",
    f"{GROUPED}>([1,3,32] [1,3,16] [1,3,16] [1,2,5,8] [1,2,5,8] int32[1]{{7}} int32[]=8) -> 3",
    f"{GROUPED}>([2,3,64] _ _ _ _ int32[2]{{2,1}} int32[]=3) -> 3",
    f"{ROTARY}([3,1,128] _ _ [3,2,9,16] [3,2,9,16] int32[3]{{4,5,6}} int32[]=7 [12,8] [12,8]) -> 3",
    f"{GROUPED}, qk_output=1>([1,3,64] _ _ [1,2,5,8] [1,2,5,8] int32[1]{{7}} int32[]=8 _ _ _ [1,4,3,8] [4]) -> 4",
    "RotaryEmbedding([2,3,16] int64[1]{5} [9,4] [9,4])",
    "RotaryEmbedding([1,3,2,8] int64[1,2]{0,7} [9,4] [9,4])",
    "RotaryEmbedding<num_heads=2, rotary_embedding_dim=4>([5,3,16] int64[]=0 [9,2] [9,2])",
    """DynamicQuantizeLSTM<hidden_size=5>([4,2,3] int8[1,3,20] int8[1,5,20] [1,40] _ _ _ _ [1] int8[1]
        [1,20] int8[1,20]) -> 3""",
    "LinearAttention<q_num_heads=4, kv_num_heads=2>([3,5,32] [3,5,16] [3,5,14] [3,2,8,7] [3,5,16] [3,5,2]) -> 2",
    'LinearAttention<q_num_heads=2, kv_num_heads=4, update_rule="linear">([3,5,16] [3,5,16] [3,5,28]) -> 2',
    "CausalConvWithState([2,5,9] [5,1,4] [5] [2,5,3]) -> 2",
    "CausalConvWithState([2,5,9] [5,1,4]) -> 2",
    "ExpandDims([2,3] int32[]=1)",
    "Range(int64[]=2 int64[]=9 int64[]=3)",
    "Range(int32[]=2 int32[]=9)",
    "Pad([2,3] int64[4]{1,0,2,3})",
    "Trilu([2,3,4])",
    "GatherND([4,5,3] int64[2,2]{0,1,3,4})",
    "GridSample([5,3,4,6] [5,7,8,2])",
    "UnfoldTensor<dim=1, size=3, step=2>([2,8,4])",
    "GatherBlockQuantized<block_size=16>(uint8[5,24]! int64[2]{0,-3} [5,3]! uint8[5,2]!)",
    "GatherBlockQuantized<block_size=16, bits=8>(uint8[5,32] int32[1,2]{0,4} float16[5,2])",
    "SkipLayerNormalization(float16[2,3,4] float16[3,4]@ float16[4]@)",
    "MatMulNBits<K=32, N=6, bits=4, block_size=16>([5,32] uint8[6,2,8]@ [12]@)",
    "DynamicQuantizeMatMul([5,2,3] int8[3,4]@ [4]@ int8[4]@ [4]@)",
    "Attention<num_heads=2>([3,4,5] [5,24]@ [24]@)",
    "Attention<num_heads=2, past_present_share_buffer=1>([3,4,5] [5,24] [24]) -> 2",
    "MurmurHash3<positive=2>(int32[2])",
    "FusedMatMul<transB=1>([1,2,3] [5,4,3])",
    "FusedMatMul<transA=1>([5,3,2] [3,4])",
    "FusedMatMul<transA=1>([5,3,2] [1,3,4])",
    "DynamicQuantizeMatMul([2,3] int8[3,4] [1,4])",
    "RotaryEmbedding<num_heads=2>([5,3,16] int64[]=0 [9,4] [9,4])",
    "RotaryEmbedding<num_heads=1>([2,3,5,7] int64[]=0 [9,3] [9,3])",
    "GatherBlockQuantized<block_size=16>(uint4[5,24]@ int64[2]{0,4} [5,2])",
    f"{GROUPED}>([3,1,64] _ _ [3,2,5,8] [3,2,5,8] int32[3,1]{{1,2,3}} int32[]=6) -> 3",
    f"{ROTARY}([1,1,128] _ _ [1,2,20,16] [1,2,20,16] int32[1]{{15}} int32[]=7 [17,8] [17,8]) -> 3",
    f"{GROUPED}>([1,3,32] [1,0,16] [1,0,16] [1,2,5,8] [1,2,5,8] int32[1]{{3}} int32[]=4) -> 3",
    f"{GROUPED}>([1,3,32] [1,0,16] [1,0,16] [1,2,5,8] [1,2,5,8] int32[1]{{3}} int32[]=4)",
    f"{GROUPED}>([1,3,64] _ _ [1,2,9,8] [1,2,9,8] int32[1]{{6}} int32[]=3) -> 3",
    f"{GROUPED}>([2,3,64] _ _ _ _ int32[2]{{2,1}} int32[]=3)",
    f"{WINDOWED}>([1,3,32] [1,3,16] [1,3,16] [1,2,5,8] [1,2,5,8] int32[1]{{19}} int32[]=20) -> 3",
    f"{WINDOWED}>([1,7,64] _ _ [1,2,4,8] [1,2,4,8] int32[1]{{8}} int32[]=9 _ _ _ [1,4,7,9]) -> 3",
    f"{WINDOWED}, do_rotary=1>([3,1,128] _ _ [3,2,5,16] [3,2,5,16] int32[3]{{4,5,10}} int32[]=11 [12,8] [12,8]) -> 3",
    f"""{GROUPED}, {INT8_CACHE}>([1,3,64] _ _ int8[1,2,5,8] int8[1,2,5,8] int32[1]{{7}} int32[]=8 _ _ _ _ _
        [16] [2,8]) -> 3""",
    f"""{WINDOWED}, {INT4_CACHE}>([1,3,256] _ _ uint8[1,2,5,16] uint8[1,2,5,16] int32[1]{{7}} int32[]=8 _ _ _ _ _
        [1] []) -> 3""",
    f"""{GROUPED}>([3,4,32] [3,4,16] [3,4,16] [3,2,5,8] [3,2,5,8] int32[3]{{5,0,4}} int32[]=9 {TO_QUERY_SEQLENS}
        int32[3]{{2,1,0}}) -> 3""",
    f"""{WINDOWED}>([3,6,64] _ _ [3,2,5,8] [3,2,5,8] int32[3]{{8,0,4}} int32[]=9 {TO_QUERY_SEQLENS}
        int32[3]{{6,1,0}}) -> 3""",
    "MultiHeadAttention<num_heads=2>([3,1,16] [3,1,16] [3,1,16] _ _ _ [3,2,7,8] [3,2,7,8] int32[]=4) -> 3",
    "MultiHeadAttention<num_heads=2>([3,5,16] [3,5,16] [3,5,16] _ int32[3,9]=1 _ [3,2,10,8] [3,2,10,8] int32[]=4) -> 3",
    "SkipLayerNormalization([2,3,4] [1,3,4] [4]) -> 4",
    "SkipSimplifiedLayerNormalization([2,3,4] [2,3,4] [4]) -> 4",
    "ExpandDims([2,3] int32[1]{1})",
    "ExpandDims([2,3] int32[]{-2})",
    "BifurcationDetector(int64[5] int64[3] int64[1]) -> 2",
    "MaxpoolWithMask<kernel_shape=[2,2]>([2,3,4,5] int32[1,6,4,5]=1)",
    "MatMulNBits<K=32, N=6, bits=2, block_size=16>(float16[5,32] uint8[6,2,4] float16[12])",
    "MatMulNBits<K=32, N=6, bits=2, block_size=16>([5,32] uint8[6,2,4] [12] [12])",
    "MatMulNBits<K=32, N=6, bits=4, block_size=512>([5,32] uint8[6,1,256] [6])",
    "MatMulNBits<K=32, N=6, bits=4, block_size=16>([5,32] uint8[0,2,8] [7] _ _ [6]!)",
    "GatherBlockQuantized<block_size=16>(uint8[5,24]! int64[3]=99 [5,3]!)",
    "GatherPacked<K=64, packed_type=8, output_dtype=1>(uint8[5,68] int64[2,3]=99)",
    "BranchwiseRMSNorm([2,3,4] [3,4])",
    "BranchwiseRMSNorm<num_branches=3>([2,12] [4])",
    "HyperConnectionPreMix<num_branches=4>([2,32] [2,4])",
    "HyperConnectionPreMix([2,4,8] [2,4,8])",
    "HyperConnectionPostMix([2,4,8] [2,8] [2,4,1] [2,4,4])",
    "HyperConnectionPostMix<num_branches=4>([2,32] [2,8] [2,4])",
    "EngramGate([2,3,4,5] [2,3,4,5] [2,3,5] [4,5] [4,5] [4,5]) -> 2",
    "GatedAdd([2,3,4] [2,3,4] [2,3,1])",
    "GatedRMSNorm([2,12] [4] [2,12])",
    "LinearAttentionGate([2,3,4] [4] [4] [2,3,4]) -> 2",
    "ScaledSiLU([2,3] [])",
    "MRotaryEmbedding<num_heads=2, mrope_section=[2,1,1]>([1,2,16] int64[3,1,2]{0,1,2,3,4,5} [9,4] [9,4])",
    """MRotaryEmbedding<num_heads=5, rotary_embedding_dim=6, mrope_section=[1,1,1]>([1,5,2,8]
        int64[3,1,2]{0,1,2,3,4,5} [9,3] [9,3])""",
    f"NGramHashMapping<{NGRAM}>(int64[5,7] int64[3] int64[8]=9 int64[5,2] int64[8] int64[]=1 int32[5,7]) -> 2",
    f"""VarlenNGramHashMapping<{NGRAM}, state_update_capacity=5>(int64[7] int64[4] int64[8]=9 int32[4]{{0,1,3,7}}
        int64[3,2] _ _ int32[7] int32[3,2] int32[3]) -> 4""",
    "MoEGroupRouter<top_k=3, n_group=4, topk_group=2>([3,5,8] [8])",
    "GatedDeltaNet([6,2,8] [6,2,8] [6,4,5] _ [6,4] [6,4] [3,4,5,8]) -> 3",
    'GatedDeltaNet<gate_activation="kda">([3,7,2,8] [3,7,2,8] [3,7,4,5] _ [3,7,4,8] [3,7,4] _ [4] [32]) -> 2',
    'GatedDeltaNet<update_rule="linear">([7,2,8] [7,2,8] [7,4,6] int32[4]{0,0,3,7}) -> 2',
    "GatedDeltaNet<state_update_capacity=2>([6,52] _ _ _ [6,4,8] [6,4] [3,4,5,8] _ _ int32[3] int32[1]) -> 3",
    "CausalConvWithState<channels_last=1, dilation=2>([3,9,5,2] [10,1,4] [10] [3,6,5,2]) -> 2",
    "VarlenCausalConvWithState<state_update_capacity=3>([7,5] [5,1,4] int32[3]{0,2,7} [5] [2,5,3] int32[2]) -> 3",
]

CHECKED_IN_DEFAULT_DOMAIN = {
    "SimplifiedLayerNormalization([2,3,4] [4]) -> 2": 21,
    "SimplifiedLayerNormalization<axis=1>([2,3,4] [3,4])": 21,
    "MemcpyFromHost([2,3])": 21,
    "MemcpyToHost(int64[2])": 21,
    "Affine<alpha=1.0, beta=1.0>([2,3])": 9,
    "Scale<scale=2.0>([2,3])": 9,
    "ScaledTanh<alpha=1.0, beta=1.0>([2,3])": 9,
    "ParametricSoftplus<alpha=1.0, beta=1.0>([2,3])": 9,
    "ImageScaler<scale=2.0, bias=[1.0,2.0,3.0]>([2,3,4,5])": 9,
    "ImageScaler<scale=2.0, bias=[1.0,2.0,3.0]>([2,3,4,5,6])": 9,
    "Crop<border=[1,2,3,4]>([2,3,7,5])": 9,
    "Crop<border=[1,2,0,5], scale=[4,3]>([2,3,7,5])": 9,
    "DynamicSlice([5,6] int64[1]{1} int64[1]{4} int64[1]{1})": 9,
}

# These can also fail on the contents of an input, or in ways that the rule does not describe.
UNCHECKED = [
    "EmbedLayerNormalization(int32[3,4] int32[3,4] [9,8]! [5,8]! [2,8]! [8]! [8]! int32[3,4]=1) -> 3",
    "EmbedLayerNormalization(int32[3,4] _ [9,8]! [5,8]! _ [8]! [8]! _ int32[1,4]) -> 2",
    """QEmbedLayerNormalization(int32[3,4] _ uint8[9,8]! uint8[5,8]! _ uint8[8]! uint8[8]! int32[3,4] []
        [] _ [] [] uint8[] uint8[] _ uint8[] uint8[]) -> 2""",
    f"QLinearGlobalAveragePool(uint8[2,3,4,5] {Q} {Q})",
    f"QLinearGlobalAveragePool(uint8[2,3,4,5] []@=500 uint8[] {HALF})",
    "Attention<num_heads=2>([3,4,5] [5,24] [24] int32[3]=2)",
    """DecoderMaskedMultiHeadAttention<num_heads=2, past_present_share_buffer=1>([3,1,16] [3,1,16]
        [3,1,16] _ _ [3,2,7,8] [3,2,7,8] int32[]=4) -> 3""",
    "DecoderMaskedMultiHeadAttention<num_heads=2>([3,1,16] [3,2,5,8] [3,2,5,8])",
    f"{ROTARY}([1,3,128] _ _ [1,2,5,16] [1,2,5,16] int32[1]=7 int32[]=8 [12,8] [12,8] int64[1,3]) -> 3",
    f"{ROTARY}([1,3,128] _ _ _ _ int32[1]{{2}} int32[]=3 [12,8] [12,8] int64[1,3]{{0,50,50}}) -> 3",
    f"{ROTARY}([1,3,128] _ _ _ _ int32[1]{{2}} int32[]=3 [12,8] [12,8] int64[1,3]{{9,0,0}}) -> 3",
    f"{ROTARY}([1,3,128] _ _ _ _ int32[1]{{2}} int32[]=3 [12,8,1] [12,8,1]) -> 3",
    f"{GROUPED}>([3,4,64] _ _ [3,2,5,8] [3,2,5,8] int32[3]=5 int32[]=9 {TO_QUERY_SEQLENS} int32[3]=2) -> 3",
    "MultiHeadAttention<num_heads=2>([3,1,16] [3,2,5,8] [3,2,5,8] _ _ _ _ _ int32[]=4 int32[3,1,7]) -> 3",
    "RotaryEmbedding<num_heads=2>([5,3,16] int64[5,3] [9,4] [9,4])",
    'MoE<k=1, activation_type="relu">([2,3,4] [6,5] [5,8,4] _ [5,4,8])',
    """QMoE<k=1, activation_type="swiglu", swiglu_fusion=1, expert_weight_bits=8>([6,4] [6,5]
        uint8[5,16,4] [5,16] _ uint8[5,4,8] [5,4])""",
    "CropAndResize([2,3,5,6] [7,4] int32[7] int32[2]{8,9})",
    "NGramRepeatBlock<ngram_size=2>(int64[3,4] [3,9])",
    "WordConvEmbedding(int32[3,6]=1 [4,1,2,5] [4] [9,5])",
    "AttnLSTM<hidden_size=5>([4,2,3] [1,20,9] [1,20,5] _ _ _ _ _ [1,5,7] [1,6,7] [1,7] [2,8,6]) -> 3",
]

SIZED_BY_DATA = [
    "Unique([5]) -> 3",
    "BifurcationDetector(int64[5] int64[3] int64[]=2 int64[4]) -> 2",
    "nchwc.ReorderInput([2,20,5,6])",
    "DynamicTimeWarping([3,5])",
    "DynamicTimeWarping([1,3,5])",
    'Tokenizer<mark=1, mincharnum=1, pad_value="#", separators=["b"]>(string[2,3]=abc)',
]

NCHWC = [
    "ReorderOutput<channels=28>([2,32,5,6])",
    "Conv<strides=[2,2]>([2,32,9,8] [16,32,3,4] [16])",
    "MaxPool<kernel_shape=[3,3], strides=[2,2]>([2,32,9,8])",
    "AveragePool<kernel_shape=[3,3]>([2,32,9,8])",
    "GlobalAveragePool([2,32,5,6])",
    "GlobalMaxPool([2,32,5,6])",
    "Upsample<scales=[1,1,2,3]>([2,32,5,6])",
]

# With their opsets, for variations.py.
RUNNABLE = [(f"com.microsoft.{line}", 21) for line in CHECKED + UNCHECKED + SIZED_BY_DATA]
RUNNABLE += [(f"com.microsoft.nchwc.{line}", 21) for line in NCHWC] + list(CHECKED_IN_DEFAULT_DOMAIN.items())

# The runtime cannot run these on the CPU. The shapes are those of their schemas.
WITHOUT_KERNEL = {
    "MatMulNBits<K=24, N=6, bits=4, block_size=24>([5,24] uint8[6,1,12] [6])": [[5, 6]],
    "MatMulNBits<K=32, N=6, bits=8, block_size=16>([5,32] uint8[6,2,16] [12] [12])": [[5, 6]],
    "QLinearSigmoid(uint8[2,3] [] _ [])": [[2, 3]],
    f"QLinearWhere(bool[2,1] uint8[2,3] {Q} uint8[3] {Q} []@ uint8[]@)": [[2, 3]],
    "nchwc.Conv([1,16,9,8]! [1,16,1,1]!)": [[1, 1, 9, 8]],
    "nchwc.Conv<group=2>([1,32,9,8]! [16,16,1,1]!)": [[1, 16, 9, 8]],
    "nchwc.MaxPool<kernel_shape=[3,3]>([2,32,2,8]!)": [[2, 32, 0, 6]],
    "MatMulBnb4<K=32, N=16, block_size=512, quant_type=1>([5,32] uint8[256] [1])": [[5, 16]],
    "MatMulInteger16(uint16[2,3] int16[3,4])": [[2, 4]],
    "UnfoldTensor<size=2>(float16[3,5])": [[3, 4, 2]],
    "EmbedLayerNormalization(int32[1,2]{0,1} int32[1,2]{0,0} [9,8]! [5,8]! _ [8]! [8]!)": [[1, 2, 8]],
    f"QLinearAveragePool<kernel_shape=[4096,4096]>(uint8[1,1,4096,4096]! {HALF} {HALF})": [[1, 1, 1, 1]],
    f"QLinearAveragePool<kernel_shape=[2]>(uint8[1,3,2]! []@=500 uint8[] {HALF})": [[1, 3, 1]],
    "BiasSplitGelu([2,3,8] [8])": [[2, 3, 4]],
    "BitmaskDropout([5,7]) -> 2": [[5, 7], [2]],
    "SkipGroupNorm<groups=2, activation=0>([2,3,4,8] [8] [8] [2,8]) -> 2": [[2, 3, 4, 8], [2, 3, 4, 8]],
    "GemmFastGelu([5,2,3] [3,4] [4])": [[5, 2, 4]],
    "GemmFloat8<transB=1>([2,3] [4,3])": [[2, 4]],
    "QOrderedMatMul(int8[5,2,3] [] int8[3,4] [] [])": [[5, 2, 4]],
    "QOrderedAttention<num_heads=2>(int8[2,3,5] [] [] [] [] int8[5,8] int8[5,8] int8[5,6])": [[2, 3, 6]],
    "NhwcConv([2,9,8,3] [4,5,6,3])": [[2, 5, 3, 4]],
    "NhwcFusedConv([2,9,8,3] [4,3,5,6])": [[2, 5, 3, 4]],
    "MultiHeadAttention<num_heads=2>([3,4,16] [3,5,16] [3,5,16] _ _ _ [3,2,7,8] [3,2,7,8]) -> 2": [
        [3, 4, 16],
        [3, 2, 12, 8],
    ],
    "MultiHeadAttention<num_heads=2>([5,4,2,3,8])": [[5, 4, 16]],
    "MultiHeadAttention<num_heads=2>([5,4,16] [5,7,2,2,8])": [[5, 4, 16]],
    "PackedAttention<num_heads=2>([7,5] [5,24] [24] int32[2,4] int32[3])": [[7, 8]],
    "PackedMultiHeadAttention<num_heads=2>([7,2,3,8] _ _ _ int32[2,4] int32[3])": [[7, 16]],
    "RemovePadding([2,3,4] int32[2]) -> 4": [[None, 4], [2, 3], [3], [1]],
    "RestorePadding([5,4] int32[2,3])": [[2, 3, 4]],
    "PagedAttention<num_heads=4, kv_num_heads=2>([7,64] _ _ [3,16,2,8] [3,16,2,8]) -> 2": [[7, 32], [3, 16, 2, 8]],
    "RelativePositionBias([32,4] int64[]=5 int64[]=6)": [[1, 4, 5, 6]],
    "GatedRelativePositionBias<num_heads=4>([2,5,32])": [[2, 4, 5, 5]],
    f"QLinearReduceMean<axes=[1], keepdims=0>(uint8[2,3,4] {Q} {Q})": [[2, 4]],
    "Rfft([2,8])": [[2, 5, 2]],
    "Irfft([3,5,2])": [[3, 8]],
    "BeamSearch(int32[2,5] int32[]=20 _ int32[]=4 int32[]=3) -> 2": [[2, 3, 20], [2, 3]],
    "GreedySearch(int32[2,5] int32[]=20)": [[2, 20]],
    "MatMulBlockQuantizedFp4Weight([2,32] uint8[5,16])": [[2, 5]],
    "MatMulNBitsQLoRA<K=32, N=5>([2,32] uint8[5,1,16] [5] uint8[4,1,32] [4] uint8[5,1,32] [5])": [[2, 5]],
    "MatMulPacked<K=32, N=5, packed_type=8>(float16[3,2,32] uint8[5,34])": [[3, 2, 5]],
    "GatherPacked<K=256, packed_type=12>(uint8[5,144] int64[3])": [[3, 256]],
    "MoEPacked<gate_type=8, down_type=8>(float16[3,32] [3,4] uint8[4,64,34] _ uint8[4,32,68])": [[3, 32]],
    "RouterGateUpProj<router_size=4>(float16[3,8] float16[8,14]) -> 2": [[3, 4], [3, 5]],
    "SwiGLU([3,8])": [[3, 4]],
    "SwiGLU([3,8] [3,8])": [[3, 8]],
    "GatedAdd([2,4] [2,4] [2,6] [6,1])": [[2, 4]],
    "HyperConnectionLowRankMix<num_branches=4>([2,32] [32] [32,3] [3,32] [32,4]) -> 3": [[2, 8], [2, 4], [2, 32]],
    "RMSNormRotary<rotary_embedding_dim=4, input_width=6, flatten_batch=1>(float16[2,3,5,8] [6]) -> 2": [
        [1, 6, 30],
        [2, 3, 5, 6],
    ],
    "Mamba2Verify<heads=2, n_groups=1>([5,514] [9,384,3] [9,2,128,64]) -> 4": [
        [5, 128],
        [9, 384, 3],
        [9, 2, 128, 64],
        [5, 384],
    ],
    "ConvStateReplay([5] [6] [7] int64[8])": [[7]],
    "GatedDeltaNetStateReplay([5] [6] [7] int64[11])": [[7]],
    "SpeculativePrefixCommit(int64[3,8] int64[3,8] int32[1] int64[48] int64[6]) -> 3": [[3], [48], [6]],
    "PackedSparseAttentionIndexerMerge<max_output_entries=9>(int32[2,4] int32[2] int32[5]) -> 3": [[5, 9], [5], [5]],
    "QuantizeBFP<bfp_type=0>([2,3,4]) -> 3": [[None], [3], [3]],
    "DequantizeBFP<bfp_type=0>(uint8[9] int64[2]{2,3} int64[2])": [[2, 3]],
    f"{GROUPED}>([1,3,64] _ _ _ _ int32[1]{{2}} int32[]=3 _ _ _ _ _ _ _ [8] [8]) -> 2": [[1, 3, 32], [1, 2, 3, 8]],
    """CausalConvWithState<channels_last=1, input_channels=5, state_length=6, state_channels_last=0,
        state_update_capacity=4>([2,9,7] [5,1,4]) -> 3""": [[2, 9, 5], [2, 5, 6], [2, 4, 5]],
    "CausalConvWithState<channels_last=1, state_window=7>([2,9,5] [5,1,4]) -> 2": [[2, 9, 5], [7, 2, 3, 5]],
}

CHANNELS_LAST = {
    "Conv<strides=[2,2]>([2,9,8,3] [4,3,5,6] [4])": [2, 3, 2, 4],
    "ConvTranspose([2,9,8,3] [3,4,2,2])": [2, 10, 9, 4],
    "MaxPool<kernel_shape=[2,2], strides=[2,2]>([2,8,6,3])": [2, 4, 3, 3],
    "MaxUnpool<kernel_shape=[2,2], strides=[2,2]>([2,4,5,3] int64[2,4,5,3])": [2, 8, 10, 3],
    "GlobalAveragePool([2,8,6,3])": [2, 1, 1, 3],
    "BatchNormalization([2,8,6,3] [3] [3] [3] [3])": [2, 8, 6, 3],
    "SpaceToDepth<blocksize=2>([2,8,6,3])": [2, 4, 3, 12],
    "GridSample([2,8,6,3] [2,4,5,2])": [2, 4, 5, 3],
    "Resize([2,8,6,3] _ _ int64[4]{2,4,5,3})": [2, 4, 5, 3],
    f"QLinearAveragePool<kernel_shape=[2,2]>(uint8[2,8,6,3] {Q} {Q})": [2, 7, 5, 3],
    f"QLinearConvTranspose(uint8[2,9,8,3] {Q} uint8[3,4,2,2] {Q} {Q})": [2, 10, 9, 4],
}


@pytest.mark.parametrize("line", CHECKED)
def test_guards_are_sufficient(line):
    SingleNode(f"com.microsoft.{line}").check()


@pytest.mark.parametrize(("line", "opset"), CHECKED_IN_DEFAULT_DOMAIN.items())
def test_default_domain(line, opset):
    SingleNode(line, opset).check()


@pytest.mark.parametrize("line", UNCHECKED)
def test_other_failures_are_listed(line):
    SingleNode(f"com.microsoft.{line}").check(checked=False)


@pytest.mark.parametrize("line", SIZED_BY_DATA)
def test_size_depends_on_data(line):
    SingleNode(f"com.microsoft.{line}").check(exact=False)


@pytest.mark.parametrize("line", NCHWC)
def test_nchwc_domain(line):
    SingleNode(f"com.microsoft.nchwc.{line}").check(checked=False)


def test_reorder_input_is_exact_for_a_multiple_of_16_channels():
    SingleNode("com.microsoft.nchwc.ReorderInput<channels_last=1>([2,5,6,32]!)").check()


@pytest.mark.parametrize("line", ["Conv([1,32,9,8]! [16,32,3,3]!)", "Conv<group=32>([1,32,9,8]! [32,1,3,3]!)"])
def test_block_aligned_filters_are_valid_on_any_processor(line):
    SingleNode(f"com.microsoft.nchwc.{line}").check()


@pytest.mark.parametrize("border", [[0, -1, 0, 0], [0, 0, -1, 0]])
def test_crop_rejects_a_negative_border(border):
    node = SingleNode(f"Crop<border={border}>([2,3,7,5])", 9)
    (run,) = promise.run_feeds_isolated(node.model, [node.make_feed(node.sizes)])
    assert run.error is not None
    assert f"attribute border is {border}" in get_infer_error(node.model, status=2)


def test_quantized_softmax_accepts_an_empty_tensor():
    model = parse_model("""g (uint8[n, 3] x) => (y) <float scale = {0.5}, uint8 zero = {0}> {
        weights = com.microsoft.QLinearSoftmax<opset=13>(x, scale, zero, scale, zero)
        y = DequantizeLinear(weights, scale, zero)
    }""")
    inferred = infer_json(model)
    assert inferred["guards"] == inferred["unchecked"] == []
    assert promise.find_violations(model, inferred, [{"x": np.zeros((0, 3), np.uint8)}]) == []


@pytest.mark.parametrize(("packed_type", "row_bytes"), PACKED_ROW_BYTES.items())
def test_packed_format_determines_the_row_size(packed_type, row_bytes):
    operator = f"com.microsoft.GatherPacked<K=256, packed_type={packed_type}, output_dtype=1>"
    SingleNode(f"{operator}(uint8[3,{row_bytes}] int64[2]{{0,1}})").check(count=0)


@pytest.mark.parametrize("block_size", [0, 16])
def test_scales_of_float8_data_broadcast(block_size):
    model = parse_model(f"""g (float[rows, columns] table, int64[n] indices, float[a, b] scales) => (y) {{
        data = Cast<to=17>(table)
        y = com.microsoft.GatherBlockQuantized<block_size={block_size}>(data, indices, scales)
    }}""")
    # NumPy cannot hold `data`, so the two nodes are compared as one function call.
    call = parse_model(
        "g (float[rows, columns] table, int64[n] indices, float[a, b] scales) => (y) { "
        "y = com.example.Lookup(table, indices, scales) }"
    )
    call.functions.append(
        onnx.helper.make_function(
            "com.example", "Lookup", ["table", "indices", "scales"], ["y"], model.graph.node, model.opset_import
        )
    )
    feeds = [
        {"table": np.ones((5, width), "f"), "indices": np.array([0, 99]), "scales": np.ones((rows, blocks), "f")}
        for width, rows, blocks in itertools.product([0, 16, 40], [1, 2, 5], [0, 1, 3])
    ]
    inferred = infer_json(call)
    assert (inferred.shape("y"), inferred["unchecked"]) == (["n", "columns"], [])
    assert promise.find_violations(call, inferred, feeds) == []


@pytest.mark.parametrize("operands", ["[3,5,512] [512]", "[3,256] [8] [8,256]"])
def test_router_with_full_scores(operands):
    node = SingleNode(f"com.microsoft.MoEGroupRouter<top_k=2>({operands}) -> 3")
    node.model.graph.node[0].output[0] = ""
    del node.model.graph.output[0], node.outputs[0]
    node.check()


def test_cumulative_lengths_from_an_input_are_unchecked():
    inferred = infer_json("""g (float[tokens, 4] x, float[4, 1, 3] w, int32[n] offsets,
                                float[b, 4, 2] state) => (y, next) {
        y, next = com.microsoft.VarlenCausalConvWithState(x, w, offsets, "", state)
    }""")
    assert "cumulative lengths in input 2" in inferred["unchecked"][0]["reason"]


@pytest.mark.parametrize(("line", "shape"), CHANNELS_LAST.items())
def test_internal_nhwc_domain(line, shape):
    node = SingleNode(f"com.ms.internal.nhwc.{line}", com_ms_internal_nhwc=19)
    assert node.evaluate_shapes(infer_json(node.model)) == [shape]


def test_skip_layer_norm_sum_without_statistics():
    inferred = infer_json("""g (float[b, n, 4] x, float[4] gamma) => (y, sum) {
        y, "", "", sum = com.microsoft.SkipLayerNormalization(x, x, gamma)
    }""")
    assert inferred.shape("sum") == ["b", "n", 4]
    assert not inferred["unchecked"]


def test_product_of_unsigned_integers_is_unsigned():
    assert (
        infer_json(SingleNode("com.microsoft.MatMulInteger16(uint16[2,3] uint16[3,4])").model).dtype("y0") == "uint32"
    )


def test_concat_input_without_a_scale_is_malformed():
    node = SingleNode(f"com.microsoft.QLinearConcat<axis=1>({Q} uint8[2,3] _ uint8[])")
    assert "each part needs a scale" in get_infer_error(node.model, status=2)


def test_embedding_mask_index_is_a_valid_attention_mask():
    inferred = infer_json("""g (int32[b, n] ids, int32[b, n] mask, float[9, 8] table, float[8] v, float[8, 24] w,
            float[24] bias) => (y) {
        x, lengths = com.microsoft.EmbedLayerNormalization(ids, "", table, table, "", v, v, mask)
        y = com.microsoft.Attention<num_heads=2>(x, w, bias, lengths)
    }""")
    assert (inferred["unchecked"], list(inferred["value_ranges"])) == ([], ["ids"])


@pytest.mark.parametrize(("line", "shapes"), WITHOUT_KERNEL.items())
def test_specified_shapes(line, shapes):
    node = SingleNode(f"com.microsoft.{line}")
    document = infer_json(node.model)
    assert node.evaluate_shapes(document) == shapes
    assert document["unchecked"]
