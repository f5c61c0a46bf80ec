"""Nodes for which ONNX Runtime and the ONNX specification give different shapes or verdicts."""

import onnx
import onnx.shape_inference
import pytest

from support import promise
from support.helpers import infer_json
from support.single_node import SingleNode

BACKWARD_SLICE = f"int64[1]{{-1}} int64[1]{{{2**63 - 1}}} int64[1]{{0}} int64[1]{{-1}}"


def get_reasons(model, opset=21):
    return [entry["reason"] for entry in infer_json(model, opset=opset)["nonportable"]]


def create_static_model(node):
    model = onnx.ModelProto()
    model.CopyFrom(node.model)
    for value, operand in zip(model.graph.input, node.inputs, strict=True):
        for dim, size in zip(value.type.tensor_type.shape.dim, operand.dims, strict=True):
            dim.dim_value = size
    return model


def matches_onnx_inference(node):
    """Whether ONNX's strict inference accepts the node and gives the output shape that ONNX Runtime returns."""
    (run,) = promise.run_feeds_isolated(node.model, [node.make_feed(node.sizes)])
    assert run.error is None
    try:
        graph = onnx.shape_inference.infer_shapes(create_static_model(node), strict_mode=True).graph
    except onnx.shape_inference.InferenceError:
        return False
    return [dim.dim_value for dim in graph.output[0].type.tensor_type.shape.dim] == run.tensors["y0"][1]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("Resize([10] _ float[1]{0.7})", "7 in ONNX Runtime (float32) and 6"),
        ('Resize<keep_aspect_ratio_policy = "not_larger">([44,55] _ _ int64[2]{6,10})', "round axis 1"),
        ('Resize<axes = [-1], keep_aspect_ratio_policy = "not_larger">([4,5] _ _ int64[1]{10})', "negative"),
        (f"Slice([3] {BACKWARD_SLICE})", "3 in ONNX Runtime and 0"),
        ('MaxPool<kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER">([1,1,3])', "2 in ONNX Runtime and 3"),
        ("MaxPool<kernel_shape = [1], strides = [2], ceil_mode = 1>([1,1,2])", "1 in ONNX Runtime and 2"),
        ('ConvTranspose<strides = [2], auto_pad = "SAME_UPPER", output_padding = [1]>([1,1,1] [1,1,2])', "SAME"),
        ("ConvTranspose<strides = [2], output_shape = [1, 1, 13]>([1,1,6] [1,1,2])", "output_shape"),
        ("ConvTranspose<strides = [2], output_shape = [3]>([1,1,4] [1,1,2])", "output_shape"),
        ("Range(float[]{0.1} float[]{1.1} float[]{0.5})", "3 in ONNX Runtime and 2"),
        ("Squeeze([1,2] int64[0]{})", "empty axes"),
        ("NonZero([])", "scalar"),
        ('Einsum<equation = "ij,ij->ij">([1,3] [4,3])', "size 4 in ONNX Runtime and 1"),
        ("PRelu([2,1] [3])", "from 1 to 3"),
        ("Reshape<allowzero = 2>([2,3] int64[2]{0,3})", "allowzero=2"),
        ("Concat<axis = 0>([0,7] [2,3])", "equal dims"),
        ("Split([6] int64[0]{}) -> 2", "empty split"),
        ("TopK([3] int64[1]{0}) -> 2", "K (0)"),
        ("MeanVarianceNormalization<axes = [0, 2]>([2,3])", "out of range"),
        ("DFT<onesided = 1>([3,6,2])", "complex"),
        ("STFT([1,8] int64[]{1} _ int64[]{8})", "rank 2"),
    ],
)
def test_a_difference_from_onnx_inference_is_reported(line, reason):
    node = SingleNode(line)
    assert not matches_onnx_inference(node)
    assert any(reason in reported for reported in get_reasons(create_static_model(node)))


@pytest.mark.parametrize(
    ("opset", "line", "reason"),
    [
        (10, "Squeeze<axes = [-1]>([2,1])", "ignores -1"),
        (10, "Unsqueeze<axes = [-1]>([2,3])", "ignores -1"),
        (22, "MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>([1,1,1])", "0 in ONNX Runtime and 1"),
    ],
)
def test_a_difference_in_some_opsets_is_reported(opset, line, reason):
    node = SingleNode(line, opset)
    assert not matches_onnx_inference(node)
    assert any(reason in reported for reported in get_reasons(create_static_model(node)))


@pytest.mark.parametrize(
    ("opset", "line", "reason"),
    [
        (10, "Flatten<axis = -1>([2,3])", "axis=-1"),
        (21, "Range(int64[1]{0} int64[1]{3} int64[1]{1})", "input 0 is a scalar"),
        (21, "Dropout([2] [1])", "input 1 is a scalar"),
        (21, "DFT([3,6,2] int64[1]{5})", "input 1 is a scalar"),
        (21, "Pad([2] int64[1,2]{1,1})", "pads has rank 1"),
    ],
)
def test_a_node_that_the_kernel_accepts_and_onnx_inference_rejects_is_reported(opset, line, reason):
    model = create_static_model(SingleNode(line, opset))
    with pytest.raises(onnx.shape_inference.InferenceError):
        onnx.shape_inference.infer_shapes(model, strict_mode=True)
    assert any(reason in reported for reported in get_reasons(model))


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('MaxPool<kernel_shape = [2], strides = [2], auto_pad = "VALID", ceil_mode = 1>([1,1,3])', "2 in ONNX Runtime"),
        ("MaxPool<kernel_shape = [2], strides = [2]>([1,1,1])", "window of 2"),
        ('ConvTranspose<strides = [2], auto_pad = "SAME_UPPER">([1,1,2] [1,1,1])', "4 in the specification"),
        ('Resize<coordinate_transformation_mode = "tf_crop_and_resize">([2] float[2]{0,0.5} float[1]{2})', "roi"),
        ("SplitToSequence<keepdims = 0>([2,3] int64[]{1})", "keepdims=0"),
        ("GatherND<batch_dims = 1>([2,3,4] int64[4,1,1])", "batch_dims=1"),
        ("Compress<axis = 1>([2,2] bool[3])", "condition length (3)"),
        ("NegativeLogLikelihoodLoss([3,4] int64[2])", "target size (2)"),
        ("GroupNormalization<num_groups = 2>([2,4,3] [1] [4])", "also accepts 1"),
        ('Conv<dilations = [2], auto_pad = "SAME_UPPER">([1,1,3] [1,1,2])', "does not implement"),
    ],
)
def test_a_difference_from_the_specification_text_is_reported(line, reason):
    assert any(reason in reported for reported in get_reasons(create_static_model(SingleNode(line))))


@pytest.mark.parametrize(
    ("opset", "line"),
    [
        (21, "Resize([11] _ float[1]{0.7})"),
        (21, 'Resize<keep_aspect_ratio_policy = "not_larger">([40,50] _ _ int64[2]{8,20})'),
        (21, "MaxPool<kernel_shape = [1], strides = [2], ceil_mode = 1>([1,1,3])"),
        (21, "Range(float[]{1} float[]{9} float[]{0.5})"),
        (21, "PRelu([2,3] [3])"),
    ],
)
def test_a_static_node_that_matches_onnx_inference_is_not_reported(opset, line):
    node = SingleNode(line, opset)
    assert matches_onnx_inference(node)
    assert get_reasons(create_static_model(node)) == []


@pytest.mark.parametrize(
    ("opset", "line"),
    [
        (21, "Resize([1,3,4,5] _ float[4]{1,1,2,0.5})"),
        (21, "MaxPool<kernel_shape = [3], strides = [2], pads = [1, 1]>([1,1,9])"),
        (17, "MaxPool<kernel_shape = [3], strides = [2], ceil_mode = 1>([1,1,9])"),
        (22, "MaxPool<kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>([1,1,9])"),
        (21, 'MaxPool<kernel_shape = [3], strides = [2], auto_pad = "SAME_UPPER">([1,1,9])'),
        (21, 'ConvTranspose<strides = [2], auto_pad = "SAME_UPPER">([1,3,5] [3,4,3]@)'),
        (21, "Concat<axis = 0>([4,3] [2,3])"),
        (21, "ReduceSum([2,3] int64[1]{-1})"),
        (25, "Attention([2,6,4,8] [2,3,5,8] [2,3,5,7] bool[2,1,1,5])"),
    ],
)
def test_an_ordinary_node_with_symbolic_dims_is_not_reported(opset, line):
    assert get_reasons(SingleNode(line, opset).model) == []


@pytest.mark.parametrize(("hidden_size", "is_reported"), [("width", True), (8, False)])
def test_attention_of_rank_3_is_reported_for_a_symbolic_hidden_size(hidden_size, is_reported):
    graph = f"g (float[b,seq,8] x, float[b,seq,{hidden_size}] v) => (y) {{"
    graph += " y = Attention<q_num_heads = 2, kv_num_heads = 2>(x, x, v) }"
    assert bool(get_reasons(graph, 23)) == is_reported


@pytest.mark.parametrize(("offset", "is_reported"), [(0.1, False), (0, True)])
def test_a_computed_resize_scale_is_reported_unless_it_has_a_rounding_margin(offset, is_reported):
    graph = f"""g (float[n] x, float[37] table) => (y) <float[1] offset = {{{offset}}}, float[1] rows = {{37}}> {{
        size = Shape(x)  real = Cast<to = 1>(size)  target = Add(real, offset)  scales = Div(target, rows)
        y = Resize(table, , scales) }}"""
    assert bool(get_reasons(graph)) == is_reported


@pytest.mark.parametrize(("start", "is_reported"), [(2, False), (0.1, True)])
def test_a_float32_range_is_reported_only_if_its_span_is_inexact(start, is_reported):
    graph = f"""g (float[n] x) => (y) <float start = {{{start}}}, float delta = {{1.5}}> {{
        size = Size(x)  limit = Cast<to = 1>(size)  y = Range(start, limit, delta) }}"""
    assert bool(get_reasons(graph)) == is_reported


@pytest.mark.parametrize(
    ("opset", "body", "reason"),
    [
        (17, "y = MaxPool<kernel_shape = [2, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(x)", "pooled"),
        (18, 'y = MaxPool<kernel_shape = [3, 3], dilations = [2, 2], auto_pad = "SAME_UPPER">(x)', "pooled"),
        (18, 'y = MaxPool<kernel_shape = [1, 1], strides = [2, 2], auto_pad = "SAME_UPPER">(x)', "negative padding"),
        (23, "y = Attention(x, x, x, mask)", "attn_mask"),
    ],
)
def test_a_difference_at_symbolic_dims_is_reported(opset, body, reason):
    graph = f"g (float[b,2,seq,8] x, bool[b,1,1,seq] mask) => (y) {{ {body} }}"
    assert any(reason in reported for reported in get_reasons(graph, opset))
