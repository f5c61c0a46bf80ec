"""Edge cases in which ONNX Runtime's kernels differ from the specification or skip a check."""

import numpy as np
import pytest

from support import promise
from support.helpers import get_infer_error, infer_json, parse_model
from support.single_node import SingleNode

END = 2**63 - 1


@pytest.mark.parametrize(
    ("opset", "line"),
    [
        (21, "Reshape<allowzero = 2>([2,3] int64[2]{0,3})"),
        (21, "ReduceSum<keepdims = 2>([2,3] int64[1]{1})"),
        (21, "ReduceSum<noop_with_empty_axes = 2>([2,3])"),
        (21, "ArgMax<keepdims = -1>([2,3])"),
        (21, "MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 2>([2,3,5])"),
        (21, "ReduceMax(bool[2,3] int64[1]{1})"),
        (21, "ReduceMin<keepdims = 0>(bool[2,3])"),
        (21, "Conv([2,3,5] [4,3,2] [4])"),
        (21, "Conv<pads = [1, 1]>([2,0,9] [4,0,2])"),
        (21, "ConvTranspose<output_shape = [-1], strides = [2]>([2,3,5] [3,4,2])"),
        (21, "ReverseSequence<batch_axis = 1, time_axis = -1>([2,3] int64[2]{1,1})"),
        (21, "ReduceSum([2,3] _)"),
        (9, "Softmax<axis = 2>([0,2])"),
        (21, "ReduceSum<keepdims = 0>([0,3] int64[1]{-1})"),
        (21, "ReduceSum<keepdims = 0, noop_with_empty_axes = 1>([0,3])"),
        (21, "ArgMax<axis = -1>([2,3])"),
        (21, "Split<num_outputs = 3>([4]) -> 3"),
        (21, "Split<num_outputs = 4>([6]) -> 4"),
        (21, "MatMul([2,3] [3])"),
        (21, "MatMul([1,2,3] [4,3,5])"),
        (21, "MatMul([4,2,3] [4,3,5])"),
        (21, "TopK<axis = 1>([3,5] int64[1]{2}) -> 2"),
        (21, "OneHot(int64[4,2] int64[]{3} [2]!)"),
        (21, "LpNormalization([2,3])"),
        (21, 'MaxPool<kernel_shape = [1], strides = [2], auto_pad = "SAME_UPPER">([2,3,5])'),
        (21, 'MaxPool<kernel_shape = [1], strides = [2], auto_pad = "SAME_UPPER">([2,3,5]) -> 2'),
        (21, 'MaxPool<kernel_shape = [2], strides = [3], auto_pad = "SAME_LOWER">(double[2,3,5])'),
        (18, 'AveragePool<kernel_shape = [2], strides = [3], auto_pad = "SAME_LOWER">([2,3,5])'),
        (19, 'AveragePool<kernel_shape = [2], strides = [3], auto_pad = "SAME_LOWER">([2,3,5])'),
        (21, "ConvTranspose<strides = [2], output_shape = [14]>([2,3,7] [3,4,2])"),
        (21, "ConvTranspose<strides = [2, 2], output_shape = [11, 12]>([1,3,5,6] [3,4,2,2]@)"),
        (21, "ConvTranspose<strides = [2], output_padding = [1]>([2,5,7] [5,4,3])"),
        (21, "Col2Im([2,8,6] int64[2]{3,4} int64[2]{2,2})"),
        (21, "GridSample([2,3,4,5] [2,6,7,2])"),
        (21, "Resize<axes = [-1]>([4,5] _ float[1]{2})"),
        (21, 'Resize<axes = [0, -1], keep_aspect_ratio_policy = "not_larger">([4,5] _ _ int64[2]{8,5})'),
        (21, 'Resize<keep_aspect_ratio_policy = "not_smaller">([4,5] _ _ int64[2]{8,-1})'),
        (21, "ScatterND([2,3] int64[1,0]! [1,2,3])"),
        (21, "QuantizeLinear<block_size = 2>([3,7] [3,4] uint8[3,4])"),
        (24, "QuantizeLinear([2,3] float16[])"),
        (24, "DequantizeLinear<output_dtype = 10>(uint8[2,3] [])"),
        (16, "LayerNormalization(double[2,3,4] double[4]) -> 3"),
        (28, 'SpaceToDepth<blocksize = 2, mode = "CRD">([2,3,4,6])'),
    ],
)
def test_rule_matches_kernel(opset, line):
    SingleNode(line, opset).check(count=4)


def test_cum_sum_does_not_check_axis_for_empty_input():
    SingleNode("CumSum([2,3] int64[1]=1)").check(checked=False)


@pytest.mark.parametrize(
    "line",
    [
        "LayerNormalization<axis = 1>(float16[2,3,4] [12])",
        "LayerNormalization<stash_type = 11>(double[2,3,4] double[4]) -> 3",
    ],
)
def test_layer_normalization_16_with_mixed_dtypes_is_unchecked(line):
    SingleNode(line, 16).check(checked=False, count=4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Split<num_outputs = 3>([6]) -> 2", "num_outputs (3) must equal the number of outputs (2)"),
        ("CumSum<exclusive = 2>([2] int64[]{0})", "exclusive (2) and reverse (0) must be 0 or 1"),
        ("ConvTranspose<dilations = [2], output_padding = [1]>([1,3,5] [3,4,2])", "output_padding (1)"),
        ("OneHot(int64[] int64[]{3} [2])", "rank 0"),
        ("Resize<axes = [1, -1]>([4,5] _ float[2]{2,2})", "axes must be distinct"),
        ("MaxUnpool<kernel_shape = [2]>([1,2,3]! int64[1,2,3]! int64[3]{2,2,4})", "output_shape"),
        ("Resize([2,3] _ float[2]{2,2} int64[0]{})", "sizes must be omitted"),
    ],
)
def test_a_node_that_fails_at_every_size_is_rejected(line, message):
    node = SingleNode(line)
    assert promise.run_feeds_isolated(node.model, [node.make_feed(node.sizes)])[0].error
    assert message in get_infer_error(node.model)


@pytest.mark.parametrize(
    "line", ["Conv([2,3] [4,3])", "Gemm([3] [3,2])", "Reshape<allowzero = 1>([0,2]! int64[2]{0,-1})"]
)
def test_a_node_that_only_onnx_inference_rejects_is_unchecked(line):
    node = SingleNode(line)
    assert "does not load" in promise.run_feeds_isolated(node.model, [node.make_feed(node.sizes)])[0].error
    assert "does not load" in infer_json(node.model)["unchecked"][0]["reason"]


@pytest.mark.parametrize("arguments", [[], ["--rank-only"]])
@pytest.mark.parametrize("row_count", ["n", "past"])
def test_reshape_with_allowzero_computes_minus_one_from_the_nonzero_dims(row_count, arguments):
    model = parse_model(f"""g (float[{row_count}, m] x) => (y) <int64[2] tail = {{-1, 2}}> {{
        rows = Shape<end = 1>(x)  target = Concat<axis = 0>(rows, tail)  y = Reshape<allowzero = 1>(x, target) }}""")
    feeds = [{"x": np.zeros((rows, columns), np.float32)} for rows in range(3) for columns in range(5)]
    assert promise.run_feeds_isolated(model, [feeds[4]])[0].tensors["y"][1] == [0, 2, 2]
    assert promise.find_violations(model, infer_json(model, *arguments), feeds) == []


@pytest.mark.parametrize(
    ("line", "length"),
    [
        ("Range(int32[]{-2000000000} int32[]{2000000000} int32[]{1000000000})", 4),
        ("Range(int64[]{0} int64[]{9007199254740993} int64[]{9007199254740992})", 2),
        ("Range(float[]{0.1} float[]{1.1} float[]{0.5})", 3),
    ],
)
def test_range_is_exact_for_integers_and_uses_float64_for_floats(line, length):
    model = SingleNode(line).model
    assert infer_json(model).shape("y0") == promise.run_feeds_isolated(model, [{}])[0].tensors["y0"][1] == [length]


def test_abs_of_the_maximum_of_an_empty_tensor_may_be_negative():
    graph = """g (int64[n] x) => (y) <int64[1] zero = {0}> {
        largest = ReduceMax(x)  size = Abs(largest)
        shape = Concat<axis = 0>(zero, size)  y = ConstantOfShape(shape) }"""
    feed = {"x": np.zeros(0, np.int64)}
    assert promise.run_feeds_isolated(parse_model(graph), [feed])[0].error
    assert find_graph_violations(graph, **feed) == []


def test_conv_with_same_padding_and_an_empty_kernel():
    graph = 'g (float[n,2,3] x, float[2,2,past] w) => (y) { y = Conv<auto_pad = "SAME_LOWER">(x, w) }'
    feed = {"x": np.zeros((0, 2, 3), np.float32), "w": np.zeros((2, 2, 0), np.float32)}
    assert promise.run_feeds_isolated(parse_model(graph), [feed])[0].tensors["y"][1] == [0, 2, 4]
    assert find_graph_violations(graph, **feed) == []


def test_conv_transpose_assumes_nonempty_spatial_dims():
    node = SingleNode("ConvTranspose([1,2,0,3,3] [2,1,3,3,3]@)")
    assert promise.is_outside_assumptions(infer_json(node.model), node.make_feed(node.sizes))


def test_split_with_many_equal_sizes():
    SingleNode(f"Split([200,3] int64[200]{{{','.join('1' * 200)}}}) -> 200").check(count=0)


def find_graph_violations(graph, *arguments, **feed):
    model = parse_model(graph)
    return promise.find_violations(model, infer_json(model, *arguments), [feed])


def test_split_divides_exactly_above_the_precision_of_float32():
    graph = "g (float[33554438,0] x) => (a, b) { a, b = Split<num_outputs = 2>(x) }"
    assert infer_json(graph).shape("a") == [16777219, 0]
    assert find_graph_violations(graph, x=np.zeros((33554438, 0), np.float32)) == []


@pytest.mark.parametrize(
    ("constants", "body"),
    [
        ("int64[1] k = {4}", "v = Pow(s, k)"),
        ("int64 k = {0}", "v = CumSum<exclusive = 1>(s, k)"),
        ("int64 k = {0}, int64[1] one = {1}", "p = Concat<axis = 0>(one, m) v = CumSum<reverse = 1>(p, k)"),
        ("int64[1] k = {9743}, int64[1] e = {4}", "v = Pow(k, e)"),
        ("int64[1] k = {9007199254740993}", "v = Mod<fmod = 1>(k, s)"),
        (
            "int64[1] five = {5}, int64[1] last = {-1}",
            "ones = ConstantOfShape<value = int64[1] {1}>(s) fives = Mul(five, ones) v = Gather(fives, last)",
        ),
    ],
)
def test_values_are_those_that_the_kernel_computes(constants, body):
    graph = f"""g (float[n] x) => (y) <{constants}, int64[1] m = {{1000}}> {{
        s = Shape(x) {body} size = Mod(v, m) y = ConstantOfShape(size) }}"""
    assert find_graph_violations(graph, x=np.zeros(9743, np.float32)) == []


@pytest.mark.parametrize(
    "node",
    [
        "Slice(x, back, end, axis, back)",
        "Squeeze(x, none)",
        'MaxPool<kernel_shape = [2], dilations = [2], auto_pad = "SAME_UPPER">(x)',
        "MaxPool<kernel_shape = [1], strides = [2], ceil_mode = 1>(x)",
    ],
)
def test_static_shape_mismatch_with_onnx_inference_is_unchecked(node):
    def make_graph(size):
        return f"""g (float[1,1,{size}] x, bool c) => (y)
            <int64[1] back = {{-1}}, int64[1] end = {{{END}}}, int64[1] axis = {{2}}, int64[0] none = {{}}> {{
            y = If(c) <then_branch = t () => (float[] p) {{ p = {node} }},
                       else_branch = e () => (float[] q) {{ q = Relu(x) }}> }}"""

    feed = {"x": np.zeros((1, 1, 10), np.float32), "c": np.array(True)}
    assert promise.run_feeds_isolated(parse_model(make_graph(10)), [feed])[0].error
    assert find_graph_violations(make_graph(10), **feed) == []
    assert infer_json(make_graph("n"))["unchecked"] == []


@pytest.mark.parametrize(
    "line",
    [
        'Einsum<equation = "...i->i">([2,3])',
        'Einsum<equation = "iA">([2,3])',
        'Einsum<equation = "...i,...i->...">([2,3] [4,2,3])',
        'Einsum<equation = "...k,...i">([8] [3,2])',
        "LRN<size = 2>([2,3,4,5])",
        "Squeeze([2,1,3] _)",
        "MeanVarianceNormalization<axes = [2, 3]>([2,3])",
        "MeanVarianceNormalization([])",
        'GridSample<mode = "cubic">([2,3,4,5,6] [2,6,7,8,3])',
        'Resize<mode = "cubic">(uint8[2,3,4,5] _ float[4]{1,1,2,2})',
        'ScatterElements<reduction = "add">(float16[2,3] int64[1,1]{0} float16[1,1])',
        'ScatterND<reduction = "max">(bool[2,3] int64[1,1]{0} bool[1,3])',
    ],
)
def test_unimplemented_form_is_unchecked(line):
    node = SingleNode(line)
    assert promise.run_feeds_isolated(node.model, [node.make_feed(node.sizes)])[0].error
    assert "does not implement" in infer_json(node.model)["unchecked"][0]["reason"]


@pytest.mark.parametrize(
    "node",
    [
        'y, "" = Split<num_outputs = 2>(x)',
        'y, "", "" = BatchNormalization<training_mode = 1>(x, w, w, w, w)',
        """y, "" = Loop(trip_count, "", x, x) <body = b (int64 i, bool c, float[] p, float[] q)
            => (bool d, float[] r, float[] s) { d = Identity(c) r = Neg(p) s = Neg(q) }>""",
    ],
)
def test_unnamed_required_output_is_unchecked(node):
    model = parse_model(f"g (float[n,2] x) => (y) <float[2] w = {{1, 1}}, int64 trip_count = {{2}}> {{ {node} }}")
    assert promise.run_feeds_isolated(model, [{"x": np.zeros((4, 2), np.float32)}])[0].error
    assert "empty name" in infer_json(model)["unchecked"][0]["reason"]


@pytest.mark.parametrize(
    ("condition", "carried", "body"),
    [
        pytest.param("bool[] d", "int64[] e", "d = Expand(c, one) e = Shape(c)", id="the condition changes rank"),
        pytest.param("bool[] d", "int64[] e", "z = IsNaN(x) d = Not(z) e = Identity(a)", id="it may be empty"),
        pytest.param("bool d", "int64[1] i", "d = Identity(c)", id="the counter itself is carried"),
    ],
)
def test_loop_carries_body_outputs_without_copying(condition, carried, body):
    graph = f"""g (float[n] x) => (y) <int64 trip_count = {{3}}, int64[1] one = {{1}}> {{
        last = Loop(trip_count, "", one) <body = b (int64[1] i, bool c, int64[] a) => ({condition},
            {carried}) {{ {body} }}>
        y = ConstantOfShape(last) }}"""
    assert promise.run_feeds_isolated(parse_model(graph), [{"x": np.zeros(2, np.float32)}])[0].error is None
    for size in (0, 2):
        assert find_graph_violations(graph, x=np.zeros(size, np.float32)) == []


@pytest.mark.parametrize("arguments", [[], ["--rank-only"]])
def test_scan_8_accepts_empty_input(arguments):
    graph = """g (float[n,m] x) => (y) {
        y = Scan("", x) <num_scan_inputs = 1, body = step (float a) => (float b) { b = Neg(a) }> }"""
    model = parse_model(graph, opset=8)
    feeds = [{"x": np.zeros(shape, np.float32)} for shape in [(2, 3), (2, 0), (0, 3)]]
    assert not any(run.error for run in promise.run_feeds_isolated(model, feeds))
    assert promise.find_violations(model, infer_json(model, *arguments), feeds) == []


@pytest.mark.parametrize("line", ["CumSum([5,3]! int64[1,1]{0})", "Pad([2,3]! int64[2,2]{1,1,1,1})"])
def test_list_input_of_wrong_rank_is_rejected(line):
    assert "vector" in get_infer_error(SingleNode(line).model)


def test_split_treats_data_dependent_empty_sizes_as_omitted():
    model = parse_model(
        """g (float[n, m] x, float[1] scores) => (y) <int64[1] first = {0}> {
        shape = Shape(x)
        rows = Gather(shape, first)
        keep = Cast<to = 9>(scores)
        sizes = Compress(rows, keep)
        y = Split<axis = 1>(x, sizes)
    }""",
        opset=13,
    )
    feed = {"x": np.ones((2, 3), np.float32), "scores": np.zeros(1, np.float32)}
    assert promise.find_violations(model, infer_json(model), [feed]) == []


@pytest.mark.parametrize("arguments", [[], ["--rank-only"]])
def test_concat_skips_an_empty_input_whose_rank_depends_on_its_dims(arguments):
    graph = "g (float[2,3] x, float[n,m,4] z) => (y) { s = Squeeze(z)  y = Concat<axis = 0>(x, s) }"
    feed = {"x": np.zeros((2, 3), np.float32), "z": np.zeros((0, 2, 4), np.float32)}
    assert promise.run_feeds_isolated(parse_model(graph), [feed])[0].error is None
    assert find_graph_violations(graph, *arguments, **feed) == []


def test_concat_accepts_empty_first_input_of_another_rank():
    assert infer_json(SingleNode("Concat<axis = 0>([0,3,4]! [2,3] [4,3])").model).shape("y0") is None


@pytest.mark.parametrize(
    "body",
    [
        "q = SequenceConstruct(x) y = SequenceConstruct(q)",
        "q = SequenceConstruct(x) y = SequenceInsert(q, q)",
        "o = Optional(x) y = Optional(o)",
    ],
)
def test_containers_do_not_nest(body):
    assert "malformed" in get_infer_error(f"g (float[n] x) => (y) {{ {body} }}", status=2)


def test_group_normalization_claims_no_channel_count_of_zero():
    graph = """g (float[3, past_c, past_h, 6] x, float[3] s, float[3] b) => (y) {
        y = GroupNormalization<num_groups = 3>(x, s, b) }"""
    vector = np.ones(3, np.float32)
    feed = {"x": np.zeros((3, 0, 0, 6), np.float32), "s": vector, "b": vector}
    assert promise.run_feeds_isolated(parse_model(graph), [feed])[0].tensors["y"][1] == [3, 3, 0, 6]
    assert find_graph_violations(graph, **feed) == []


def test_center_crop_pad_broadcasts_a_single_size():
    graph = "g (float[h, w] x, int64[1] size) => (y) { y = CenterCropPad(x, size) }"
    feed = {"x": np.zeros((2, 7), np.float32), "size": np.array([4])}
    assert promise.run_feeds_isolated(parse_model(graph), [feed])[0].tensors["y"][1] == [4, 4]
    assert infer_json(graph).shape("y") == ["size", "size"]
