import re

import numpy as np
import onnx
import pytest

from support.helpers import infer_json, parse_model, run_symshape, save_model
from support.runtime import RuntimeSessions
from support.static_graphs import StaticGraph, TwoRowGraph


class Unfrozen:
    """Runs `unfreeze` on a graph. `text` is what it printed."""

    def __init__(self, directory, graph, *flags, opset=21):
        self.source = save_model(graph, directory / "source.onnx", opset)
        self.path = directory / "unfrozen.onnx"
        self.text = run_symshape("unfreeze", self.source, *flags, "-o", self.path).stdout
        self.model = onnx.load(self.path)
        onnx.checker.check_model(self.model)

    def get_shape(self, name):
        return infer_json(self.path).shape(name)

    def assert_equal_by_row(self, batch_axes=None, source_batch=1, batches=(1, 3), sizes=None):
        """Compares with the source, which gets each row in every slot of its batch. `sizes` gives dynamic dims."""
        source = RuntimeSessions(self.source).sessions[0]
        sessions = RuntimeSessions(self.path).sessions
        batch_axes = batch_axes or {value.name: 0 for value in source.get_inputs()}
        generator = np.random.default_rng(0)

        def create_value(value):
            shape = [(sizes or {}).get(size, size) for size in value.shape]
            if value.name in batch_axes:
                shape[batch_axes[value.name]] = 1
            is_float = value.type == "tensor(float)"
            return generator.standard_normal(shape, np.float32) if is_float else generator.integers(0, 2, shape)

        def join_rows(rows):
            return rows[0] | {
                name: np.concatenate([row[name] for row in rows], axis) for name, axis in batch_axes.items()
            }

        for batch in batches:
            rows = [{value.name: create_value(value) for value in source.get_inputs()} for _ in range(batch)]
            shared = {name: value for name, value in rows[0].items() if name not in batch_axes}
            expected = [source.run(None, join_rows([row] * source_batch) | shared) for row in rows]
            for session in sessions:
                for actual, *expected_rows in zip(session.run(None, join_rows(rows)), *expected, strict=True):
                    assert_rows_equal(actual, expected_rows, source_batch)

    def assert_equal_to(self, dynamic_graph, *shapes):
        """Compares with a model that was written for any size, at each shape of its input `x`."""
        reference = RuntimeSessions(parse_model(dynamic_graph).SerializeToString()).sessions[0]
        for shape in shapes:
            feed = {"x": np.random.default_rng(0).standard_normal(shape, np.float32)}
            for session in RuntimeSessions(self.path).sessions:
                for actual, expected in zip(session.run(None, feed), reference.run(None, feed), strict=True):
                    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)


def assert_rows_equal(actual, expected_rows, source_batch):
    if actual.ndim != expected_rows[0].ndim:
        expected = np.stack(expected_rows)
    elif axes := [axis for axis, size in enumerate(expected_rows[0].shape) if size != actual.shape[axis]]:
        expected = np.concatenate([np.split(row, source_batch, axes[0])[0] for row in expected_rows], axes[0])
    else:  # The output is shared, or there is one row.
        expected = expected_rows[-1]
    np.testing.assert_allclose(
        actual, expected, rtol=1e-3, atol=1e-4 * max(1, np.abs(expected).max(initial=0)), strict=True
    )


def get_refusal(directory, graph, *flags, status=1, opset=21):
    source = save_model(graph, directory / "source.onnx", opset)
    message = run_symshape("unfreeze", source, *flags, "-o", directory / "unfrozen.onnx", status=status).stderr
    assert not (directory / "unfrozen.onnx").exists()
    return message


def format_weights(name, *shape):
    values = np.random.default_rng(len(name)).standard_normal(shape).round(2).ravel()
    return f"float[{','.join(map(str, shape))}] {name} = {{{', '.join(map(str, values))}}}"


def format_batch_flags(graph):
    return [
        f"--input={name}=" + ",".join("batch" if index == axis else "?" for index in range(len(graph.inputs[name])))
        for name, axis in graph.batch_axes.items()
    ]


@pytest.mark.parametrize("seed", range(150))
def test_a_random_static_graph_equals_its_source_by_row(tmp_path, seed):
    graph = StaticGraph(seed)
    model = graph.build_model(operator_count=8)
    Unfrozen(tmp_path, model, *format_batch_flags(graph)).assert_equal_by_row(graph.batch_axes)


def test_a_random_graph_with_two_rows_equals_its_source_or_is_refused(tmp_path):
    compared_count = 0
    for seed in range(100):
        graph = TwoRowGraph(seed)
        model = graph.build_model(operator_count=2)
        try:
            unfrozen = Unfrozen(tmp_path, model, *format_batch_flags(graph))
        except AssertionError as error:
            assert re.search(r"cannot open batch at .* source's 2 rows", str(error))
            continue
        if "interleaved" not in unfrozen.text:
            unfrozen.assert_equal_by_row(graph.batch_axes, source_batch=2)
            compared_count += 1
    assert compared_count >= 30


def test_a_classifier_keeps_its_nodes_and_gets_named_dims(tmp_path):
    graph = f"""g (float[1, 2, 4, 4] x) => (float[1, 3] y)
      <int64[2] target = {{1, 32}}, {format_weights("w", 32, 3)}> {{
      active = Relu(x)  flat = Reshape(active, target)  y = Gemm(flat, w)
    }}"""
    unfrozen = Unfrozen(tmp_path, onnx.shape_inference.infer_shapes(parse_model(graph)))
    unfrozen.assert_equal_by_row(batches=(1, 2, 5))
    assert [node.op_type for node in unfrozen.model.graph.node] == ["Relu", "Reshape", "Gemm"]
    assert [dim.dim_param or dim.dim_value for dim in unfrozen.model.graph.output[0].type.tensor_type.shape.dim] == [
        "batch",
        3,
    ]
    assert not unfrozen.model.graph.value_info
    assert "float32[batch, 3]" in unfrozen.text


def make_attention_graph(batch, length):
    """The layouts of `nn.MultiheadAttention`, which merges the batch with the heads and with the sequence."""
    return f"""g (float[{batch}, {length}, 8] x) => (float[{batch}, {length}, 8] y)
      <int64[3] heads = {{{length}, {2 * batch}, 4}}, int64[2] rows = {{{length * batch}, 8}},
       int64[3] tokens = {{{length}, {batch}, 8}}, {format_weights("w", 8, 8)}> {{
      first = Transpose<perm = [1, 0, 2]>(x)
      [split_heads] split = Reshape(first, heads)
      q = Transpose<perm = [1, 0, 2]>(split)  k = Transpose<perm = [1, 2, 0]>(split)
      scores = MatMul(q, k)  weights = Softmax(scores)  mixed = MatMul(weights, q)
      back = Transpose<perm = [1, 0, 2]>(mixed)
      flat = Reshape(back, rows)  projected = Gemm(flat, w)  unflat = Reshape(projected, tokens)
      y = Transpose<perm = [1, 0, 2]>(unflat)
    }}"""


@pytest.mark.parametrize("source_batch", [1, 2, 4])
def test_a_batch_that_is_merged_into_other_axes_needs_no_new_node(tmp_path, source_batch):
    unfrozen = Unfrozen(tmp_path, make_attention_graph(source_batch, 5))
    unfrozen.assert_equal_by_row(source_batch=source_batch)
    assert len(unfrozen.model.graph.node) == len(onnx.load(unfrozen.source).graph.node)


@pytest.mark.parametrize("source_batch", [1, 2])
def test_class_tokens_and_initial_states_are_repeated(tmp_path, source_batch):
    token, zeros = ", ".join(map(str, list(range(20)) * source_batch)), ", ".join(["0"] * 2 * source_batch)
    graph = f"""g (float[{source_batch}, 3, 20] x) => (float[1, {source_batch}, 2] last)
      <float[{source_batch}, 1, 20] token = {{{token}}}, float[1, {source_batch}, 2] zeros = {{{zeros}}},
       {format_weights("w", 1, 8, 20)}, {format_weights("rw", 1, 8, 2)}> {{
      joined = Concat<axis = 1>(token, x)
      steps = Transpose<perm = [1, 0, 2]>(joined)
      all, last = LSTM<hidden_size = 2>(steps, w, rw, "", "", zeros, zeros)
    }}"""
    model = parse_model(graph)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name))
    unfrozen = Unfrozen(tmp_path, model)
    unfrozen.assert_equal_by_row(source_batch=source_batch)
    assert unfrozen.get_shape("last") == [1, "batch", 2]


def test_dynamic_dims_of_the_source_stay_dynamic(tmp_path):
    graph = """g (float[1, seq, 8] x, float[1, past, 4] cache) => (float[1, n, 4] y) <int64[3] target = {1, -1, 4}> {
      heads = Reshape(x, target)  joined = Concat<axis = 1>(cache, heads)
      shape = Shape(joined)  flat = Flatten<axis = 2>(joined)  active = Softmax<axis = 0>(flat)
      y = Reshape(active, shape)
    }"""
    unfrozen = Unfrozen(tmp_path, graph)
    unfrozen.assert_equal_by_row(sizes={"seq": 3, "past": 2})
    unfrozen.assert_equal_by_row(sizes={"seq": 1, "past": 0})


def test_a_reduction_over_all_axes_is_computed_for_each_row(tmp_path):
    graph = "g (float[1, 4] x) => (float[1, 4] y, float mean) { mean = ReduceMean<keepdims = 0>(x)  y = Sub(x, mean) }"
    unfrozen = Unfrozen(tmp_path, graph)
    unfrozen.assert_equal_by_row()
    assert 'output "mean" was a scalar' in unfrozen.text


def test_a_squeezed_output_has_its_rows_concatenated(tmp_path):
    unfrozen = Unfrozen(tmp_path, "g (float[1, 4] x) => (float[4] y) { s = Squeeze(x)  y = Softmax(s) }")
    unfrozen.assert_equal_by_row()
    assert "concatenated on axis 0" in unfrozen.text


def test_the_items_of_a_split_sequence_are_batched(tmp_path):
    graph = """g (float[1, 3, 2] x) => (float[1, 2] y, float[3, 2] z) <int64 one = {1}, int64 zero = {0}> {
      steps = SplitToSequence<axis = 1, keepdims = 0>(x)  y = SequenceAt(steps, one)
      rows = SplitToSequence<keepdims = 0>(x)  z = SequenceAt(rows, zero)
    }"""
    Unfrozen(tmp_path, graph).assert_equal_by_row()


@pytest.mark.parametrize(
    ("inputs", "nodes"),
    [
        (
            "float[1, 3, 8] x, int64[1, 3] mask",
            "m = Cast<to = 6>(mask)  y = com.microsoft.Attention<num_heads = 2>(x, w, b, m)",
        ),
        (
            "float[1, 3, 8] x, float[1, 1, 3, 3] bias",
            'y = com.microsoft.MultiHeadAttention<num_heads = 2>(x, x, x, "", "", bias)',
        ),
        (
            "float[1, 3, 8] x, float[1, 3, 8] skip",
            "s = Squeeze(skip)  y = com.microsoft.SkipLayerNormalization(x, s, gamma)",
        ),
        ("float[1, 3, 8] x", "y = com.microsoft.FusedMatMul<transB = 1>(x, x)"),
        (
            "float[1, 3, 8] x",
            "n = Constant<value = int64[1] {2}>()  y = ReverseSequence<batch_axis = 0, time_axis = 1>(x, n)",
        ),
    ],
)
def test_fused_layers_are_batched(tmp_path, inputs, nodes):
    weights = ", ".join([format_weights("w", 8, 24), format_weights("b", 24), format_weights("gamma", 8)])
    Unfrozen(tmp_path, f"g ({inputs}) => (float[] y) <{weights}> {{ {nodes} }}").assert_equal_by_row()


def test_a_branch_on_a_fixed_size_is_inlined(tmp_path):
    graph = """g (float[1, 4] x) => (float[1, 4] y) <int64 four = {4}> {
      size = Size(x)  is_four = Equal(size, four)
      y = If(is_four) <then_branch = a () => (float[1, 4] t) { t = Softmax<axis = 0>(x) },
                       else_branch = b () => (float[1, 4] e) { e = Neg(x) }>
    }"""
    Unfrozen(tmp_path, graph).assert_equal_by_row()


def test_a_batch_that_is_declared_dynamic_but_traced_is_repaired(tmp_path):
    graph = "g (float[batch, 2, 3] x) => (float[batch, 6] y) <int64[2] target = {1, 6}> { y = Reshape(x, target) }"
    unfrozen = Unfrozen(tmp_path, graph)
    unfrozen.assert_equal_by_row()
    assert "each row is now computed as in a batch of 1" in unfrozen.text


def test_a_model_that_is_dynamic_already_is_not_changed(tmp_path):
    unfrozen = Unfrozen(tmp_path, "g (float[n, 2] x) => (float[n, 2] y) { y = Softmax<axis = 0>(x) }")
    assert unfrozen.model.graph == onnx.load(unfrozen.source).graph
    assert "fixes none of the axes" in unfrozen.text


def test_an_overridable_target_becomes_a_constant(tmp_path):
    graph = (
        "g (float[1, 2, 3] x, int64[2] target) => (float[1, 6] y) <int64[2] target = {1, 6}> { y = Reshape(x, target) }"
    )
    unfrozen = Unfrozen(tmp_path, graph)
    assert [value.name for value in unfrozen.model.graph.input] == ["x"]
    assert 'input "target" becomes a constant' in unfrozen.text


def test_a_stale_contract_is_removed(tmp_path):
    source = save_model("g (float[1, 2] x) => (float[1, 2] y) { y = Relu(x) }", tmp_path / "plain.onnx")
    run_symshape("contract", source, "--embed", "-o", tmp_path / "embedded.onnx")
    assert not Unfrozen(tmp_path, onnx.load(tmp_path / "embedded.onnx")).model.metadata_props


@pytest.mark.parametrize(
    ("inputs", "nodes", "reason"),
    [
        ("float[1, 4] x", "[bad] i = NonZero(x)  y = Cast<to = 1>(i)", "differs between rows"),
        ("float[1, 4] x", "[bad] q, y, z = DynamicQuantizeLinear(x)", "one scale from all rows"),
        ("float[1, 4] x", "[bad] y = com.example.Mystery(x)", "no batching rule for com.example::Mystery"),
        ("float[1, 1, 4] x", "[bad] y = Conv(x, x)", 'input 1 ("x") differs between rows'),
        (
            "float[1, 1, 4] x",
            "[bad] p, i = MaxPool<kernel_shape = [2]>(x)  y = Cast<to = 1>(i)",
            "output 1 has no form",
        ),
        ("float[2, 4] x", "[bad] y = Softmax<axis = 0>(x)", "mixes the source's 2 rows"),
        (
            "float[2, 1] x",
            "c = Constant<value = float[2, 1] {1, 2}>()  [bad] y = Add(x, c)",
            '"c" has separate contents',
        ),
    ],
)
def test_a_node_that_would_mix_rows_is_named(tmp_path, inputs, nodes, reason):
    message = get_refusal(tmp_path, f"g ({inputs}) => (float[] y) {{ {nodes} }}")
    assert '"bad"' in message
    assert reason in message


@pytest.mark.parametrize(
    ("flags", "status", "reason"),
    [
        ([], 2, "choose the batch axes with --input"),
        (["--input=z=batch,2"], 2, "no input is named 'z'"),
        (["--input=x=batch,1..4"], 2, "takes a name, a size or ?"),
        (["--input=x=batch,2", "--input=x=1,2"], 2, "one shape for each input"),
        (["--input=w=batch,batch"], 2, "on two axes"),
        (["--input=x=batch,2", "--input=w=batch_size,2"], 2, "both name the batch"),
        (["--input=x=batch,3"], 1, "the model fixes it at 2"),
    ],
)
def test_a_bad_request_is_explained(tmp_path, flags, status, reason):
    graph = "g (float[1, 2] x, float[2, 2] w) => (float[1, 2] y) { y = MatMul(x, w) }"
    assert reason in get_refusal(tmp_path, graph, *flags, status=status)


def test_a_traced_sequence_length_is_replaced_and_listed(tmp_path):
    unfrozen = Unfrozen(tmp_path, make_attention_graph(1, 5), "--input=x=batch,seq,8")
    for length in (1, 2, 7):
        unfrozen.assert_equal_to(make_attention_graph(3, length), (3, length, 8))
    assert 'Reshape "split_heads": "heads" = [5, 2, 4] becomes [seq, 2, 4]' in unfrozen.text


def test_a_dim_that_is_declared_dynamic_but_traced_is_repaired(tmp_path):
    graph = """g (float[n, seq, 8] x) => (float[n, seq, 2, 4] y)
      <int64[4] target = {0, 10, 2, 4}> { y = Reshape(x, target) }"""
    Unfrozen(tmp_path, graph).assert_equal_to(graph.replace("0, 10", "0, 0"), (2, 10, 8), (3, 7, 8))


def test_a_target_that_would_run_with_the_wrong_heads_is_replaced_too(tmp_path):
    graph = """g (float[1, 4, 8] x) => (float[] y) <int64[4] heads = {1, 4, -1, 2}, int64[3] back = {1, 4, 8}> {
      split = Reshape(x, heads)  active = Softmax<axis = 2>(split)  y = Reshape(active, back)
    }"""
    expected = graph.replace("1, 4, 8]", "1, 12, 8]").replace("{1, 4", "{1, 12")
    Unfrozen(tmp_path, graph, "--input=x=1,seq,8").assert_equal_to(expected, (1, 12, 8))


def test_merged_axes_of_equal_size_are_split_in_their_order(tmp_path):
    def make_graph(height, width):
        return f"""g (float[1, 2, {height}, {width}] x) => (float[] y)
          <int64[3] tokens = {{1, 2, {height * width}}}, int64[4] grid = {{1, {width}, {height}, 2}}> {{
          swapped = Transpose<perm = [0, 1, 3, 2]>(x)  flat = Reshape(swapped, tokens)
          last = Transpose<perm = [0, 2, 1]>(flat)  y = Reshape(last, grid)
        }}"""

    Unfrozen(tmp_path, make_graph(4, 4), "--input=x=1,2,h,w").assert_equal_to(make_graph(3, 5), (1, 2, 3, 5))


def test_a_resize_target_follows_the_skip_connection(tmp_path):
    def make_graph(batch, height, width):
        return f"""g (float[{batch}, 1, {height}, {width}] x) => (float[] y)
      <int64[4] sizes = {{{batch}, 1, {height}, {width}}}> {{
          small = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
          [up] large = Resize<mode = "linear">(small, "", "", sizes)
          y = Concat<axis = 1>(large, x)
        }}"""

    unfrozen = Unfrozen(tmp_path, make_graph(1, 8, 8), "--input=x=batch,1,h,w")
    unfrozen.assert_equal_to(make_graph(2, 5, 12), (2, 1, 5, 12))
    assert 'Resize "up": "sizes" = [1, 1, 8, 8] becomes [1, 1, h, w]' in unfrozen.text


def test_a_slice_of_a_longer_table_follows_the_length(tmp_path):
    def make_graph(length):
        return f"""g (float[{length}, 2] x) => (float[] y)
          <{format_weights("table", 16, 2)}, int64[1] start = {{0}}, int64[1] end = {{{length}}}> {{
          positions = Slice(table, start, end)  y = Add(x, positions)
        }}"""

    Unfrozen(tmp_path, make_graph(3), "--input=x=seq,2").assert_equal_to(make_graph(11), (11, 2))


def test_a_split_axis_is_opened_only_if_one_part_can_grow(tmp_path):
    def make_graph(length, last_node):
        return f"""g (float[{length}] x) => (float[] y)
      <int64[2] pairs = {{{length // 2}, 2}}, {format_weights("w", 2, 3)}> {{
          [split] p = Reshape(x, pairs)  y = {last_node}
        }}"""

    assert "either part could grow" in get_refusal(tmp_path, make_graph(8, "Relu(p)"), "--input=x=n")
    Unfrozen(tmp_path, make_graph(8, "MatMul(p, w)"), "--input=x=n").assert_equal_to(
        make_graph(14, "MatMul(p, w)"), (14,)
    )


def test_a_position_table_is_named_even_if_nearby_sizes_run(tmp_path):
    graph = f"""g (float[1, 1, 16] x) => (float[] y) <{format_weights("positions", 1, 1, 4)}> {{
      patches = MaxPool<kernel_shape = [4], strides = [4]>(x)  [embed] y = Add(patches, positions)
    }}"""
    message = get_refusal(tmp_path, graph, "--input=x=1,1,width")
    assert 'cannot open width at Add "embed"' in message
    assert 'constant "positions", axis 2 has size 4' in message


def test_constants_that_do_not_stop_the_model_are_kept_and_listed(tmp_path):
    graph = """g (float[1, 1, 4, 4] x) => (float[] y, float[] z)
      <int64[4] sizes = {1, 1, 8, 8}, int64[2] rows = {4, -1}> {
      [up] y = Resize(x, "", "", sizes)  [fold] z = Reshape(x, rows)
    }"""
    unfrozen = Unfrozen(tmp_path, graph, "--input=x=1,1,h,4")
    unfrozen.assert_equal_to(graph.replace("1, 4, 4]", "1, h, 4]"), (1, 1, 6, 4))
    assert 'Resize "up": constant "sizes", element 2 fixes axis 2 of output "y" at 8' in unfrozen.text
    assert 'Reshape "fold": "rows" = [4, -1] may hold a traced size' in unfrozen.text


def test_indices_and_pads_that_look_traced_are_listed(tmp_path):
    graph = """g (float[10] x) => (float[] a, float[] b, float[] c, float[] d, float[] e)
      <int64 last = {9}, int64 first = {0}, int64[2] extra = {0, 2}, int64[2] same = {1, 1},
       int64[1] s = {1}, int64[1] t = {9}> {
      [last] a = Gather(x, last)  [first] b = Gather(x, first)
      [extra] c = Pad(x, extra)  [same] d = Pad(x, same)  [crop] e = Slice(x, s, t)
    }"""
    kept = [line for line in Unfrozen(tmp_path, graph, "--input=x=n").text.splitlines() if line.startswith("kept")]
    assert {line.split('"')[1] for line in kept} == {"last", "extra", "crop"}
