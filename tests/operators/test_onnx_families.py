"""Attention, recurrent, quantized, text, loss, signal and ai.onnx.ml operators, each against ONNX Runtime."""

import pytest

from support import promise
from support.helpers import get_infer_error, infer_json, run_on_graph
from support.single_node import SingleNode

TREE = """nodes_treeids=[0,0,0], nodes_nodeids=[0,1,2], nodes_featureids=[3,0,0], nodes_values=[0.5,0.0,0.0],
    nodes_modes=["BRANCH_LEQ","LEAF","LEAF"], nodes_truenodeids=[1,0,0], nodes_falsenodeids=[2,0,0]"""
CLASS_LEAVES = "class_treeids=[0,0], class_nodeids=[1,2], class_weights=[1.0,1.0]"
TARGET_LEAVES = "target_treeids=[0,0], target_nodeids=[1,2], target_weights=[1.0,1.0], target_ids=[0,2]"
NGRAMS = """mode="TF", min_gram_length=1, max_gram_length=1, max_skip_count=0, ngram_counts=[0], ngram_indexes=[0,6],
    pool_int64s=[1,2]"""
KERNEL = 'kernel_type="LINEAR", kernel_params=[1.0,0.0,1.0]'


def format_floats(count):
    return str([0.5] * count)


# Operators whose guards are sufficient, by opset.
CHECKED = {
    7: [
        "RNN<hidden_size=5>([4,2,3] [1,5,3] [1,5,5]) -> 2",
        "LSTM<hidden_size=5>([4,2,3] [1,20,3] [1,20,5]) -> 3",
    ],
    10: ["QuantizeLinear([2,3] [])", "DequantizeLinear(int8[2,3] [1] int8[1])"],
    17: [
        "DFT([2,6,1])",
        "DFT<axis=2, onesided=1>([3,4,7,1] int64[]=5)",
        "DFT<inverse=1>([3,6,2])",
    ],
    21: [
        'RNN<hidden_size=5, direction="bidirectional">([4,6,3] [2,5,3] [2,5,5] [2,10] _ [2,6,5]) -> 2',
        "GRU<hidden_size=5>([4,2,3] [1,15,3] [1,15,5] [1,30] _ [1,2,5]) -> 2",
        'GRU<hidden_size=5, linear_before_reset=1, direction="reverse">([4,2,3] [1,15,3] [1,15,5]) -> 2',
        """LSTM<hidden_size=5, direction="bidirectional">([4,6,3] [2,20,3] [2,20,5] [2,40] _ [2,6,5]
            [2,6,5] [2,15]) -> 3""",
        "LSTM<hidden_size=5>([4,2,3] [1,20,3] [1,20,5] _ int32[2]{3,1}) -> 3",
        "QuantizeLinear([2,3,4] [3] int8[3])",
        "QuantizeLinear<axis=-1, output_dtype=5>([2,3,4] [4])",
        "QuantizeLinear<block_size=2>([3,7] [3,4] uint8[3,4])",
        "DequantizeLinear(uint8[2,3] float16[] uint8[])",
        "DequantizeLinear<axis=0>(int32[2,3] [2])",
        "DequantizeLinear<axis=0, block_size=4>(int8[7] [2] int8[2])",
        "DynamicQuantizeLinear([2,3]) -> 3",
        "MatMulInteger(uint8[5,2,3] int8[3,4] uint8[] int8[4])",
        "MatMulInteger(uint8[5,2,3] uint8[5,3,4] uint8[1] uint8[5,1,4])",
        "MatMulInteger(uint8[3] uint8[3])",
        "QLinearMatMul(uint8[5,2,3] [] uint8[] int8[3,4] [4] int8[4] [1] uint8[1])",
        "ConvInteger<strides=[2,1], pads=[1,0,1,0]>(uint8[2,3,7,8] uint8[4,3,5,6] uint8[1] uint8[])",
        "QLinearConv(uint8[2,3,7] [] uint8[] int8[4,3,5] [4] int8[4] [] uint8[] int32[4])",
        "QLinearConv<group=3, strides=[2,2]>(uint8[2,3,7,8] [] uint8[] uint8[3,1,5,4] [] uint8[] [] uint8[])",
        'RegexFullMatch<pattern="a">(string[2,3])',
        "StringConcat(string[2,1,3] string[4,3])",
        'StringNormalizer<is_case_sensitive=1, locale="C">(string[3])',
        f"TfIdfVectorizer<{NGRAMS}>(int32[2,3])",
        f"TfIdfVectorizer<{NGRAMS}>(int64[3])",
        "DFT([3,6,2])",
        "DFT([6,2])",
        "DFT<onesided=1, inverse=1>([3,6,2])",
        "DFT([1,3000,1] int64[]{3})",
        "STFT<onesided=0>([3,20,2] int64[]=16 _ int64[]=8)",
        "DFT([3,6,2] _ int64[]=1)",
        "GRU<hidden_size=5>([4,2,3] [1,15,3] [1,15,5] _ int32[2]{1,2}) -> 2",
        "MatMulInteger(uint8[2,3] uint8[3,4] uint8[] uint8[1,4])",
        "DFT<onesided=1>([3,6,5,1] int64[]=4 int64[]{1})",
        "STFT([2,20,1] int64[]=3 [8])",
        "STFT<onesided=0>([3,20,1] int64[]=4 _ int64[]=8)",
        "STFT([2,20] int64[]=3 [8] int64[]=8)",
        "HannWindow(int64[]=5)",
        "HammingWindow<output_datatype=11>(int32[]=5)",
        "BlackmanWindow(int64[]=5)",
        'NegativeLogLikelihoodLoss<reduction="none">([2,3] int64[2]{0,2})',
        "SoftmaxCrossEntropyLoss([2,3,4] int64[2,2]{0,2,1,1} [3]) -> 2",
        "ai.onnx.ml.ArrayFeatureExtractor([2,5] int64[3]{0,4,1})",
        "ai.onnx.ml.ArrayFeatureExtractor([5] int64[2,1]{0,3})",
        "ai.onnx.ml.Binarizer([2,3])",
        'ai.onnx.ml.CategoryMapper<cats_strings=["a"], cats_int64s=[1]>(string[2,3])',
        'ai.onnx.ml.CategoryMapper<cats_strings=["a"], cats_int64s=[1]>(int64[2])',
        "ai.onnx.ml.FeatureVectorizer<inputdimensions=[3,5]>([2,3] [2,4])",
        "ai.onnx.ml.FeatureVectorizer<inputdimensions=[3]>(int64[3])",
        "ai.onnx.ml.Imputer<imputed_value_floats=[1.0,2.0,3.0], replaced_value_float=0.0>([2,3])",
        'ai.onnx.ml.LabelEncoder<keys_strings=["a"], values_floats=[1.0]>(string[2,3])',
        'ai.onnx.ml.LabelEncoder<keys_int64s=[1], values_strings=["a"]>(int64[2,3])',
        "ai.onnx.ml.Normalizer(int64[2,3])",
        "ai.onnx.ml.Normalizer([3])",
        "ai.onnx.ml.OneHotEncoder<cats_int64s=[0,1,2,3]>(int64[2,3])",
        "ai.onnx.ml.Scaler<scale=[1.0,2.0,3.0], offset=[1.0,2.0,3.0]>(double[2,3])",
        "ai.onnx.ml.Scaler<scale=[1.0], offset=[1.0]>([3])",
        f"""ai.onnx.ml.LinearClassifier<coefficients={format_floats(12)}, intercepts={format_floats(3)},
            classlabels_ints=[0,1,2]>([2,4]) -> 2""",
        f"""ai.onnx.ml.LinearClassifier<coefficients={format_floats(4)}, intercepts=[0.5],
            classlabels_strings=["a","b"]>([4]) -> 2""",
        f"ai.onnx.ml.LinearRegressor<coefficients={format_floats(12)}, targets=3>([2,4])",
        f"ai.onnx.ml.LinearRegressor<coefficients={format_floats(4)}>([4])",
        f"""ai.onnx.ml.SVMClassifier<{KERNEL}, coefficients={format_floats(12)}, rho=[0.5],
            classlabels_ints=[0,1,2]>([2,4]) -> 2""",
        f"""ai.onnx.ml.SVMClassifier<{KERNEL}, coefficients={format_floats(12)}, rho={format_floats(6)},
            classlabels_ints=[0,1,2,3],
            vectors_per_class=[1,1,1,1], support_vectors={format_floats(20)}>([2,5]) -> 2""",
        f"""ai.onnx.ml.SVMClassifier<{KERNEL}, coefficients={format_floats(12)}, rho={format_floats(6)},
            classlabels_ints=[0,1,2,3],
            vectors_per_class=[1,1,1,1], support_vectors={format_floats(20)}, prob_a={format_floats(6)},
            prob_b={format_floats(6)}>([5]) -> 2""",
        f"""ai.onnx.ml.SVMClassifier<{KERNEL}, coefficients={format_floats(2)}, rho=[0.5],
            classlabels_strings=["a","b"],
            vectors_per_class=[1,1], support_vectors={format_floats(10)}>([3,5]) -> 2""",
        f"ai.onnx.ml.SVMRegressor<{KERNEL}, coefficients={format_floats(4)}, rho=[0.5], n_supports=0>([2,4])",
        f"""ai.onnx.ml.SVMRegressor<{KERNEL}, coefficients={format_floats(2)}, rho=[0.5], n_supports=2,
            support_vectors={format_floats(8)}>([3,4])""",
        f"""ai.onnx.ml.TreeEnsembleClassifier<{TREE}, {CLASS_LEAVES}, class_ids=[0,2],
            classlabels_int64s=[0,1,2]>([2,4]) -> 2""",
        f"""ai.onnx.ml.TreeEnsembleClassifier<{TREE}, {CLASS_LEAVES}, class_ids=[0,0],
            classlabels_strings=["a","b"]>([3,4]) -> 2""",
        f"ai.onnx.ml.TreeEnsembleRegressor<{TREE}, {TARGET_LEAVES}, n_targets=3>(double[2,4])",
    ],
    24: [
        "Attention([2,6,4,8] [2,3,5,8] [2,3,5,7])",
        "Attention([2,6,4,8] [2,3,5,8] [2,3,5,7] [2,6,4,14] [2,3,9,8] [2,3,9,7]) -> 4",
        "Attention<q_num_heads=6, kv_num_heads=3>([2,4,48] [2,5,24] [2,5,21] bool[4,5]) -> 3",
        "Attention<q_num_heads=6, kv_num_heads=3>([2,4,48] [2,5,24] [2,5,21] [6,4,14] [2,3,9,8] [2,3,9,7]) -> 4",
        "Attention([2,6,4,8] [2,3,5,8] [2,3,5,7] _ _ _ int64[2]{3,4})",
        "RotaryEmbedding([2,3,5,8] [2,5,4] [2,5,4])",
        "RotaryEmbedding<num_heads=3, rotary_embedding_dim=8>([2,5,36] [2,5,4] [2,5,4])",
        "RotaryEmbedding([1,3,2,8] [9,4] [9,4] int64[1,2]{0,7})",
        "TensorScatter([2,3,7,4] [2,3,5,4])",
        "TensorScatter<axis=1>([2,7,4] [2,3,4] int64[2]{1,4})",
        "TensorScatter([2,0,7,4] [2,0,5,4] int64[2]{1,2})",
        "Attention<is_causal=1>(float16[2,6,4,8] float16[2,3,5,8] float16[2,3,5,7]) -> 4",
        "Attention(double[2,6,4,8] double[2,3,5,8] double[2,3,5,7] double[2,1,1,5])",
        "Attention([2,6,4,8] [2,3,5,8] [2,3,5,7] int64[1,5])",
    ],
    23: ["Attention(double[2,6,4,8] double[2,3,5,8] double[2,3,5,7] double[4,5]) -> 4"],
    25: [
        "Attention([2,6,4,8] [2,3,5,8] [2,3,5,7] bool[2,1,1,5])",
        "Attention<is_causal=1>([2,6,4,8] [2,3,5,8] [2,3,5,7] [4,11] [2,3,9,8] [2,3,9,7]) -> 4",
        "Attention<q_num_heads=6, kv_num_heads=3, qk_matmul_output_mode=2>([2,4,48] [2,5,24] [2,5,21] [5]) -> 4",
        "Attention<left_window_size=1>([2,6,4,8] [2,3,5,8] [2,3,5,7] [4,3] _ _ int64[2]=3)",
    ],
}

# These can also fail on the contents of an input, or in ways that the rule does not describe.
UNCHECKED = [
    "LSTM<hidden_size=5>([4,2,3] [1,20,3] [1,20,5] _ int32[2]=3) -> 3",
    "GRU<hidden_size=5>([4,2,3] [1,15,3] [1,15,5] _ int32[2]=0) -> 2",
    "Attention([2,6,4,8] [2,3,5,8] [2,3,5,7] [4,5] _ _ int64[2]=3)",
    "ConvInteger(uint8[2,3,7] uint8[4,3,5] uint8[] uint8[1])",
    "RotaryEmbedding([2,3,5,8] [9,4] [9,4] int64[2,5])",
    'TensorScatter<mode="circular">([2,7,4] [2,3,4] int64[2]=6)',
    "NegativeLogLikelihoodLoss([2,3,4] int64[2,4] [3])",
    'SoftmaxCrossEntropyLoss<reduction="none", ignore_index=-1>([2,3,4] int64[2,4] [3]) -> 2',
    "Attention<qk_matmul_output_mode=-1>([2,6,4,8] [2,3,5,8] [2,3,5,7]) -> 4",
    "MelWeightMatrix(int64[]=5 int64[]=16 int64[]=8000 []=0 []=2000)",
    "ai.onnx.ml.OneHotEncoder<cats_int64s=[0,1], zeros=0>(int64[3])",
]

SIZED_BY_DATA = [
    "StringSplit(string[2,3]=a+b+c) -> 2",
    "StringSplit<maxsplit=1>(string[2]=a+b+c) -> 2",
    'StringNormalizer<is_case_sensitive=1, locale="C", stopwords=["a"]>(string[3]=a)',
    'StringNormalizer<is_case_sensitive=1, locale="C", stopwords=["a"]>(string[1,3]!=b)',
]

# With their opsets, for variations.py.
RUNNABLE = [(line, opset) for opset, lines in CHECKED.items() for line in lines]
RUNNABLE += [(line, 24) for line in UNCHECKED + SIZED_BY_DATA]

# The runtime cannot run these. The shapes are the specification's.
WITHOUT_KERNEL = {
    "LSTM<hidden_size=5, layout=1>([2,4,3] [1,20,3] [1,20,5]) -> 3": [[2, 4, 1, 5], [2, 1, 5], [2, 1, 5]],
    "GRU<hidden_size=5>(double[4,2,3] double[1,15,3] double[1,15,5])": [[4, 1, 2, 5]],
    "EfficientNMS_TRT<max_output_boxes=7>([2,9,4] [2,9,3]) -> 4": [[2, 1], [2, 7, 4], [2, 7], [2, 7]],
    "PyramidROIAlign_TRT<pooled_size=7>([2,9,4] [2,3,8,8] [2,3,4,4] [2,3,2,2] [2,3,1,1])": [[2, 9, 3, 7, 7]],
    "MultilevelCropAndResize_TRT<pooled_size=5>([2,9,4] [2,3,8,8] [2,3,4,4] [2,3,2,2] [2,3,1,1])": [[2, 9, 3, 5, 5]],
    "DisentangledAttention_TRT([2,5,5] [2,5,8] [2,5,8])": [[2, 5, 5]],
    "GRUUnit([1,2,3] [1,2,9] int32[2] int32[])": [[1, 2, 3]],
    "GivenTensorFill<extra_shape=[4]>([2,3])": [[2, 3, 4]],
    "DFT([3,6,1] _ _)": [[3, 6, 2]],
    "RNN([4,2,3] [1,5,3] [1,5,5]) -> 2": [[4, 1, 2, 5], [1, 2, 5]],
    "ai.onnx.preview.FlexAttention([2,6,4,8] [2,3,5,8] [2,3,5,7])": [[2, 6, 4, 7]],
    "LinearAttention<q_num_heads=4, kv_num_heads=2>([3,5,32] [3,5,16] [3,5,14]) -> 2": [[3, 5, 28], [3, 2, 8, 7]],
    "LinearAttention<q_num_heads=2, kv_num_heads=2, v_num_heads=4>([3,5,16] [3,5,16] [3,5,28]) -> 3": [
        [3, 5, 28],
        [3, 4, 8, 7],
        [3, 5, 4, 8, 7],
    ],
    "CausalConvWithState<dilation=2>([2,3,9] [3,1,4]) -> 2": [[2, 3, 9], [2, 3, 6]],
    "Pack<bits=5>(uint8[2,3])": [[2, 2]],
    "Pack<radix=3, group_size=5, output_type=12, axis=0>(uint8[21,3])": [[2, 3]],
    "Unpack<bits=3>(uint8[2,3] int64[]=8)": [[2, 8]],
    'DequantizePacked<format="gguf:q4_0", shape=[2,32]>(uint8[36])': [[2, 32]],
    'ImageDecoder<pixel_format="Grayscale">(uint8[99])': [[None, None, 1]],
    "ai.onnx.preview.training.Adagrad([] int64[] [2] [3] [2] [3] [2] [3]) -> 4": [[2], [3], [2], [3]],
    "ai.onnx.preview.training.Adam([] int64[] [2] [2] [2] [2]) -> 3": [[2], [2], [2]],
    'ai.onnx.preview.training.Gradient<xs=["a","b"], y="c">([2] [3,4]) -> 2': [[2], [3, 4]],
}


@pytest.mark.parametrize(("opset", "line"), [(opset, line) for opset, lines in CHECKED.items() for line in lines])
def test_guards_are_sufficient(opset, line):
    SingleNode(line, opset).check()


@pytest.mark.parametrize("line", UNCHECKED)
def test_failure_depends_on_data(line):
    SingleNode(line, 24).check(checked=False)


@pytest.mark.parametrize("line", SIZED_BY_DATA)
def test_size_depends_on_data(line):
    SingleNode(line).check(exact=False)


@pytest.mark.parametrize(("line", "shapes"), WITHOUT_KERNEL.items())
def test_specified_shapes(line, shapes):
    node = SingleNode(line, 29)
    document = infer_json(node.model)
    assert node.evaluate_shapes(document) == shapes
    assert document["unchecked"]


@pytest.mark.parametrize(("opset", "conditions"), [(23, ["seq == 1"]), (24, ["seq == 1"]), (25, [])])
def test_a_padding_mask_broadcasts_along_the_queries_from_opset_25(opset, conditions):
    graph = "g (float[2,2,seq,8] x, bool[2,1,1,seq] mask) => (y) { y = Attention(x, x, x, mask) }"
    assert infer_json(graph, opset=opset).get_conditions() == conditions


def test_tensor_scatter_checks_its_indices_for_an_empty_cache():
    node = SingleNode("TensorScatter([2,0,7,4]! [2,0,5,4]! int64[2]{1,3})", 24)
    assert promise.run_feeds_isolated(node.model, [node.make_feed(node.sizes)])[0].error
    assert "index 3" in get_infer_error(node.model)


@pytest.mark.parametrize(("sample_count", "is_valid"), [(2**25 + 1, False), (2**25 + 3, True)])
def test_frames_of_a_long_signal_are_counted_in_float32(sample_count, is_valid):
    node = SingleNode(f"STFT([1,{sample_count},1] int64[]{{1048576}} [2])")
    (run,) = promise.run_feeds_isolated(node.model, [node.make_feed(node.sizes)])
    assert (run.error is None) == is_valid
    run_on_graph("check", node.model, f"--input=x0=1,{sample_count},1", "--input=x2=2", status=0 if is_valid else 1)
    assert promise.is_outside_assumptions(infer_json(node.model), node.make_feed(node.sizes))


@pytest.mark.parametrize(
    ("roots", "features"),
    [
        pytest.param([0], 4, id="two nodes are unreachable"),
        pytest.param([0, 2], 8, id="trees share a node"),
        pytest.param([1, 3], 4, id="a root has one leaf on both sides"),
    ],
)
def test_tree_ensemble_requires_reachable_features(roots, features):
    line = f"""ai.onnx.ml.TreeEnsemble<tree_roots={roots}, nodes_featureids=[1,3,7,9], nodes_modes=uint8[4]{{0,0,0,0}},
        nodes_splits=float[4]{{1,1,1,1}}, nodes_truenodeids=[1,0,1,0], nodes_trueleafs=[0,1,0,1],
        nodes_falsenodeids=[1,1,1,0], nodes_falseleafs=[1,1,1,1], n_targets=3, leaf_targetids=[0,2,1,1],
        leaf_weights=float[4]{{1,2,3,4}}>([2,{features}])"""
    SingleNode(line, ai_onnx_ml=5).check()


def format_regressor(trees, features):
    """A tree of depth 1, and a fourth node that is a leaf."""
    return f"""ai.onnx.ml.TreeEnsembleRegressor<nodes_treeids={trees}, nodes_nodeids=[0,2,1,3],
        nodes_featureids={features}, nodes_values={format_floats(4)}, nodes_modes=["BRANCH_LEQ","LEAF","LEAF","LEAF"],
        nodes_truenodeids=[1,0,0,0], nodes_falsenodeids=[2,0,0,0], {TARGET_LEAVES}, n_targets=3>"""


@pytest.mark.parametrize(
    ("trees", "features", "feature_count"),
    [
        pytest.param([0, 0, 0, 0], [3, 0, 0, 9], 4, id="a node is unreachable"),
        pytest.param([0, 0, 0, 1], [3, 0, 0, 9], 4, id="a leaf is the root of another tree"),
        pytest.param([0, 0, 0, 0], [3, 5, 0, 9], 4, id="a leaf has a feature id"),
    ],
)
def test_tree_ensemble_regressor_requires_reachable_features(trees, features, feature_count):
    SingleNode(f"{format_regressor(trees, features)}([2,{feature_count}])").check()


def test_trees_read_one_feature_from_rank_1_input():
    SingleNode(f"{format_regressor([0] * 4, [0] * 4)}([4])", ai_onnx_ml=1).check()
    node = SingleNode(f"{format_regressor([0] * 4, [1] * 4)}([4])", ai_onnx_ml=1)
    assert "has 1 features" in promise.run_feeds_isolated(node.model, [node.make_feed(node.sizes)])[0].error
    assert "reads 1 feature" in get_infer_error(node.model)


def test_missing_output_is_a_violation():
    node = SingleNode("Attention<qk_matmul_output_mode=-1>([2,6,4,8] [2,3,5,8] [2,3,5,7]) -> 4", 24)
    (violation,) = promise.find_violations(
        node.model, infer_json(node.model) | {"unchecked": []}, [node.make_feed(node.sizes)]
    )
    assert "y3" in violation


def test_map_inputs_give_one_row():
    inferred = infer_json("""g (map(string, double) named, map(int64, float) numbered) => (a, b, c) {
        a = ai.onnx.ml.DictVectorizer<string_vocabulary=["x", "y", "z"]>(named)
        b = ai.onnx.ml.CastMap<map_form="SPARSE", max_map=7, cast_to="TO_INT64">(numbered)
        c = ai.onnx.ml.CastMap(numbered)
    }""")
    assert (inferred.dtype("a"), inferred.shape("a")) == ("float64", [1, 3])
    assert (inferred.dtype("b"), inferred.shape("b")) == ("int64", [1, 7])
    assert "node" in inferred["symbols"][inferred.shape("c")[1]]


def test_zip_map_requires_one_score_per_label():
    inferred = infer_json("""g (float[n, k] x) => (y) { y = ai.onnx.ml.ZipMap<classlabels_strings=["a", "b"]>(x) }""")
    assert inferred.get_conditions() == ["k == 2"]
