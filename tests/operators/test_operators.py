"""The shapes and guards of the general-purpose ONNX operators."""

import os
import subprocess
import sys

import onnx
import pytest

from support.helpers import EXECUTABLE, ROOT, get_infer_error, infer_json, run_symshape

END = 2**63 - 1


def make_graph(inputs, body, constants=""):
    """A graph whose result is `y`."""
    return f"g ({inputs}) => (y) {f'<{constants}>' if constants else ''} {{ {body} }}"


def format_ints(name, *values):
    return f"int64[{len(values)}] {name} = {{{', '.join(map(str, values))}}}"


def format_floats(name, *values):
    return f"float[{len(values)}] {name} = {{{', '.join(map(str, values))}}}"


def assert_inference(inputs, body, *constants, shape, required=(), assumed=(), opset=21):
    result = infer_json(make_graph(inputs, body, ", ".join(constants)), opset=opset)
    found = result.shape("y"), result.get_conditions(), result.get_conditions("assumed"), result["unchecked"]
    assert found == (shape, list(required), list(assumed), [])


def infer_elements(inputs, body, *constants, opset=21):
    """The elements of the int64 vector `v`."""
    text = make_graph(inputs, f"{body} y = ConstantOfShape(v)", ", ".join(constants))
    return infer_json(text, opset=opset).shape("y")


def test_every_operator_of_onnx_has_a_rule():
    known = {line.split()[0] for line in run_symshape("ops").stdout.splitlines()}
    defined = {f"{s.domain}::{s.name}" if s.domain else s.name for s in onnx.defs.get_all_schemas_with_history()}
    assert len(defined) > 200
    assert defined - known == set()


def test_only_opset_newer_than_onnx_is_listed_as_trusted():
    newest = onnx.defs.onnx_opset_version()
    text = make_graph("float[n] x", "y = Relu(x)")
    assert infer_json(text, opset=newest)["trusted"] == []
    assert "newer" in infer_json(text, opset=newest + 1)["trusted"][0]["reason"]


def test_the_fuzzer_finds_a_wrong_shape_and_shrinks_its_graph(tmp_path):
    rules = tmp_path / "wrong.py"
    rules.write_text(
        'from symshape import rule\n@rule("Flatten")\ndef wrong(x: list[int]) -> list[int]: return [1, 1]\n'
    )
    wrapper = tmp_path / "symshape"
    wrapper.write_text(f'#!/bin/sh\nexec "{EXECUTABLE}" "$@" --rules "{rules}"\n')
    wrapper.chmod(0o755)
    environment = {**os.environ, "SYMSHAPE": str(wrapper), "PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, "-m", "differential", "--only", "flatten|unary", "--faults", "1"]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert process.returncode == 1
    assert "not [1, 1]" in process.stdout
    assert process.stdout.count(" = Flatten") == 1


class TestWindows:
    def test_convolution(self):
        assert_inference(
            "float[n,c,h] x, float[8,3,7] w",
            "y = Conv<strides = [2], pads = [3, 3]>(x, w)",
            shape=["n", 8, "(h + 1) // 2"],
            required=["c == 3", "h >= 1"],
        )

    def test_grouped_dilated_convolution(self):
        body = "y = Conv<group = 2, dilations = [2]>(x, w)"
        assert_inference("float[n,6,h] x, float[4,3,3] w", body, shape=["n", 4, "h - 4"], required=["h >= 5"])

    def test_same_padding(self):
        body = 'y = Conv<strides = [3], auto_pad = "SAME_LOWER">(x, w)'
        assert_inference("float[1,1,h] x, float[1,1,5] w", body, shape=[1, 1, "(h + 2) // 3"], required=["h >= 1"])

    def test_transposed_convolution(self):
        body = "y = ConvTranspose<strides = [2], pads = [1, 1], output_padding = [1], group = 2>(x, w)"
        assert_inference("float[n,4,h] x, float[4,3,3] w", body, shape=["n", 6, "2*h"], required=["h >= 1"])

    def test_pool_assumes_window_is_no_wider_than_input(self):
        body = "y = MaxPool<kernel_shape = [2], strides = [2]>(x)"
        assert_inference("float[1,1,h] x", body, shape=[1, 1, "h // 2"], required=[], assumed=["h >= 2"])

    @pytest.mark.parametrize(("size", "pooled"), [(4, 0), (5, 0), (6, 1), (7, 1), (9, 2)])
    def test_a_pool_truncates_where_the_size_is_fixed(self, size, pooled):
        assert_inference(
            f"float[1,1,{size}] x", "y = MaxPool<kernel_shape = [7], strides = [2]>(x)", shape=[1, 1, pooled]
        )

    def test_ceil_mode_drops_a_window_that_starts_in_the_padding(self):
        body = "y = AveragePool<kernel_shape = [1], strides = [2], ceil_mode = 1>(x)"
        assert infer_json(make_graph("float[1,1,h] x", body)).shape("y") == [1, 1, "(h + 1) // 2"]

    def test_oversized_kernel_error_includes_sizes(self):
        message = get_infer_error(make_graph("float[1,1,2] x, float[1,1,3] w", "y = Conv(x, w)"))
        assert "a window of 3 does not fit a padded size of 2" in message


class TestMatrices:
    def test_matmul_with_weights(self):
        assert_inference("float[b,s,k] x, float[8,4] w", "y = MatMul(x, w)", shape=["b", "s", 4], required=["k == 8"])

    def test_a_batch_of_one_broadcasts_to_zero(self):
        assert_inference("float[2,3] x, float[b,3,4] w", "y = MatMul(x, w)", shape=["b", 2, 4])

    def test_gemm(self):
        body = "y = Gemm<transB = 1>(x, w, b)"
        assert_inference("float[n,8] x, float[4,8] w, float[m] b", body, shape=["n", 4], required=["m == 1 or m == 4"])

    def test_gemm_takes_a_batch_from_opset_29(self):
        assert_inference("float[b,8,s] x, float[8,4] w", "y = Gemm<transA = 1>(x, w)", shape=["b", "s", 4], opset=29)

    def test_grouped_matmul(self):
        text = make_graph("float[m,8] x, float[3,8,4] w, int64[m,2] i", "y = GroupedMatMul(x, w, i)")
        result = infer_json(text, opset=29)
        assert (result.shape("y"), result["value_ranges"]["i"]["max"]) == (["m", 2, 4], 2)

    @pytest.mark.parametrize(
        ("equation", "shape"),
        [("bij,bjk->bik", [2, 3, 5]), ("...ij,...jk", [2, 3, 5]), ("b i j, b j k -> k b", [5, 2]), ("azb,abc", [5, 3])],
    )
    def test_einsum(self, equation, shape):
        assert_inference("float[2,3,4] a, float[2,4,5] b", f'y = Einsum<equation = "{equation}">(a, b)', shape=shape)

    @pytest.mark.parametrize("equation", ["ij->k", "ij->ii", "i->i", "i1->i", "ij,jk->ik", "......->"])
    def test_einsum_rejects_invalid_equation(self, equation):
        assert "Einsum" in get_infer_error(make_graph("float[2,3] a", f'y = Einsum<equation = "{equation}">(a)'))


class TestLayout:
    def test_concatenation_keeps_an_empty_cache(self):
        body = "y = Concat<axis = 1>(k, x)"
        assert_inference("float[b,seq,8] x, float[b,past,8] k", body, shape=["b", "past + seq", 8])

    def test_concat_ignores_dims_of_empty_input(self):
        assert_inference("float[0,7] a, float[2,3] b", "y = Concat<axis = 0>(a, b)", shape=[2, 3])

    def test_the_last_part_may_be_empty(self):
        body = "a, b, y = Split<num_outputs = 3>(x)"
        assert_inference("float[n] x", body, shape=["n - 2*((n + 2) // 3)"], required=["n != 1"])

    def test_reflect_padding_must_be_smaller_than_axis(self):
        body = 'y = Pad<mode = "reflect">(x, p)'
        assert_inference("float[n] x", body, format_ints("p", 3, 2), shape=["n + 5"], required=["n >= 4"])

    def test_negative_pads_crop(self):
        body = "y = Pad(x, p, , a)"
        assert_inference(
            "float[b,n] x",
            body,
            format_ints("p", -1, -2),
            format_ints("a", -1),
            shape=["b", "n - 3"],
            required=["n >= 3"],
        )

    @pytest.mark.parametrize("end", [END, 2**31 - 1])
    def test_a_backward_slice_to_a_sentinel_reverses_the_axis(self, end):
        constants = format_ints("m", -1), format_ints("e", end), format_ints("a", 0)
        assert_inference("float[n] x", "y = Slice(x, m, e, a, m)", *constants, shape=["n"])

    def test_space_to_depth(self):
        body = "y = SpaceToDepth<blocksize = 2>(x)"
        assert_inference("float[1,3,h,4] x", body, shape=[1, 12, "h // 2", 2], required=["h % 2 == 0"])

    def test_tile_with_repeats_of_unknown_length_preserves_rank(self):
        result = infer_json(make_graph("float[a,b] x, int64[n] r", "y = Tile(x, r)"))
        assert (len(result.shape("y")), result.get_conditions()) == (2, ["n == 2"])


class TestReductions:
    def test_nonnegative_axis_needs_no_assumption(self):
        assert_inference("float[b,n] x", "y = ReduceSum<keepdims = 0>(x, a)", format_ints("a", 1), shape=["b"])

    @pytest.mark.parametrize("row_count", ["b", "past"])
    def test_a_negative_axis_needs_no_assumption(self, row_count):
        assert_inference(f"float[{row_count},8] x", "y = ReduceMean(x, a)", format_ints("a", -1), shape=[row_count, 1])

    def test_out_of_range_axis_is_rejected(self):
        assert "axis 2" in get_infer_error(make_graph("float[b,n] x", "y = ReduceSum(x, a)", format_ints("a", 2)))

    def test_normalization_by_channel(self):
        body = "y = InstanceNormalization(x, s, s)"
        assert_inference(
            "float[n,c,h] x, float[4] s", body, shape=["n", 4, "h"], required=["c == 4"], assumed=["h >= 1"]
        )


class TestResizing:
    def test_dyadic_scales_give_integer_formulas(self):
        result = infer_json(make_graph("float[1,3,h,w] x", "y = Resize(x, , s)", format_floats("s", 1, 1, 2, 0.5)))
        assert result.shape("y") == [1, 3, "2*h", "w // 2"]

    def test_scales_multiply_in_float32(self):
        assert_inference("float[10] x", "y = Resize(x, , s)", format_floats("s", 0.7), shape=[7])

    def test_scales_of_unknown_rank_may_be_empty(self):
        body = "e = com.example.Unknown(x) y = Resize(x, , e, s)"
        assert infer_json(make_graph("float[2,2] x", body, format_ints("s", 4, 6))).shape("y") == [4, 6]

    def test_aspect_ratio(self):
        body = 'y = Resize<keep_aspect_ratio_policy = "not_larger">(x, , , s)'
        assert_inference("float[44,55] x", body, format_ints("s", 6, 10), shape=[6, 8])

    def test_linear_mode_requires_unchanged_batch_size(self):
        body = 'y = Resize<mode = "linear">(x, , , s)'
        assert_inference(
            "float[n,3,4,4] x", body, format_ints("s", 1, 3, 8, 8), shape=[1, 3, 8, 8], required=["n == 1"]
        )


class TestElements:
    @pytest.mark.parametrize(
        ("body", "expected"),
        [
            ("v = ReduceProd(s)", ["a*b"]),
            ("v = ReduceMax(s)", ["max(a, b)"]),
            ("v = CumSum(s, zero)", ["a", "a + b"]),
            ("v = Pad(s, both, nine)", [9, "a", "b", 9]),
            ("u, v = Split<num_outputs = 2>(s)", ["b"]),
            ("v = Clip(s, , nine)", ["min(a, 9)", "min(b, 9)"]),
            ("v = GatherElements(s, both)", ["b", "b"]),
            ("v = ScatterElements(s, zero, nine)", [9, "b"]),
            ("i = Unsqueeze(zero, zero) v = ScatterND(s, i, nine)", [9, "b"]),
            ("i = Unsqueeze(zero, zero) v = GatherND(s, i)", ["a"]),
            ("m = Constant<value = bool[2] {0, 1}>() v = Compress(s, m)", ["b"]),
            ("q = SplitToSequence(s) p = Squeeze(zero) v = SequenceAt(q, p)", ["a"]),
        ],
    )
    def test_dims_propagate_as_values(self, body, expected):
        constants = format_ints("zero", 0), format_ints("both", 1, 1), format_ints("nine", 9)
        assert infer_elements("float[a,b] x", f"s = Shape(x) {body}", *constants) == expected

    def test_cum_sum_range_bounds_gather(self):
        body = "s = Shape(x) o = ConstantOfShape<value = int64[1] {1}>(s) i = CumSum(o, a) y = Gather(t, i)"
        result = infer_json(make_graph("float[n] x, float[512,8] t", body, format_ints("a", 0)))
        assert (result.get_conditions(), result["unchecked"]) == (["n <= 511"], [])

    @pytest.mark.parametrize(
        "positions", ["r = Range(zero, n, one) p = Cast<to = 1>(r)", "f = Cast<to = 1>(n) p = Range(start, f, step)"]
    )
    def test_index_range_propagates_through_float_cast(self, positions):
        body = f"s = Shape(x) n = Squeeze(s) {positions} i = Cast<to = 7>(p) y = Gather(t, i)"
        constants = "int64 zero = {0}, int64 one = {1}, float start = {0}, float step = {1}"
        result = infer_json(make_graph("float[n] x, float[512,8] t", body, constants))
        assert (result.get_conditions(), result["unchecked"]) == (["n <= 512"], [])

    @pytest.mark.parametrize(
        ("body", "expected"),
        [("w = Min(t, end)", ["n"]), ("e = Less(t, end) w = Cast<to = 7>(e)", [2])],
    )
    def test_difference_compares_below_int64_max(self, body, expected):
        body = f"s = Shape(x) t = Sub(s, one) {body} v = Add(w, one)"
        assert infer_elements("float[n] x", body, format_ints("one", 1), format_ints("end", END)) == expected

    def test_top_k_indices_are_in_bounds(self):
        body = "v, i = TopK(x, k) y = Gather(t, i)"
        assert_inference("float[n] x, float[n,4] t", body, format_ints("k", 5), shape=[5, 4], required=["n >= 5"])

    def test_a_range_of_half_floats(self):
        bounds = "float16 a = {15360}", "float16 b = {17664}", "float16 d = {16384}"  # the bits of 1, 5 and 2
        assert_inference("", "y = Range(a, b, d)", *bounds, shape=[2], opset=27)


class TestSizesThatDependOnData:
    @pytest.mark.parametrize(
        ("inputs", "body", "lower_bound", "upper_bound"),
        [
            ("float[a,b] x", "y = NonZero(x)", 0, "a*b"),
            ("float[a,2] x, bool[k] m", "y = Compress<axis = 0>(x, m)", 0, "min(a, k)"),
            ("float[a] x", "y = Unique(x)", "min(a, 1)", "a"),
            ("float[1,n,4] b, float[1,3,n] s", "y = NonMaxSuppression(b, s, ten)", 0, "3*min(n, 10)"),
        ],
    )
    def test_bounds(self, inputs, body, lower_bound, upper_bound):
        symbol = infer_json(make_graph(inputs, body, format_ints("ten", 10)))["symbols"]["u0"]
        assert (symbol["min"], symbol["max"]) == (lower_bound, upper_bound)

    def test_condition_on_data_dependent_size_is_unchecked(self):
        result = infer_json(
            make_graph("float[2,n] x, bool[n] m, float[3] b", "c = Compress<axis = 1>(x, m) y = Add(c, b)")
        )
        assert (result.shape("y"), result["guards"]) == ([2, 3], [])
        assert [diagnostic["condition"] for diagnostic in result["unchecked"]] == ["u0 == 1 or u0 == 3"]


class TestSequences:
    def test_last_chunk_has_remainder(self):
        body = "q = SplitToSequence(x, four) y = SequenceAt(q, last)"
        constants = "int64 four = {4}", "int64 last = {-1}"
        assert_inference("float[n] x", body, *constants, shape=["(n - 1) % 4 + 1"], required=["n >= 1"])

    def test_concatenated_chunks_have_original_size(self):
        body = "q = SplitToSequence(x, four) y = ConcatFromSequence<axis = 0>(q)"
        assert_inference("float[n] x", body, "int64 four = {4}", shape=["n"], required=["n >= 1"])

    def test_items_keep_their_shapes(self):
        body = "p = SequenceConstruct(a, b) q = SequenceInsert(p, a) r = SequenceErase(q, first)"
        body += " y = ConcatFromSequence<axis = 0>(r)"
        assert_inference("float[m] a, float[n] b", body, "int64 first = {0}", shape=["m + n"])

    def test_stacking_ignores_the_dims_of_an_empty_item(self):
        body = "q = SequenceConstruct(a, b) y = ConcatFromSequence<axis = 0, new_axis = 1>(q)"
        assert_inference("float[0,5] a, float[3,5] b", body, shape=[2, 3, 5])

    def test_optional_get_element_returns_input_type(self):
        assert_inference("float[n] x", "o = Optional(x) y = OptionalGetElement(o)", shape=["n"])


@pytest.mark.parametrize(
    ("opset", "body", "shape"),
    [
        (1, "y = Reshape<shape = [0, -1]>(x)", [2, 60]),
        (1, "y = Concat(x, x)", [2, 6, 4, 5]),
        (1, "y = Pad<paddings = [0, 0, 1, 0, 0, 0, 1, 2]>(x)", [2, 3, 6, 7]),
        (1, "y = Upsample<height_scale = 2.0, width_scale = 3.0>(x)", [2, 3, 8, 15]),
        (1, "n = Constant<value = float {2}>() y = Tile(x, n, n)", [2, 3, 8, 5]),
        (1, 'y = Cast<to = "INT64">(x)', [2, 3, 4, 5]),
        (6, "y = Add<broadcast = 1, axis = 1>(x, v)", [2, 3, 4, 5]),
        (6, "y = PRelu(x, v)", [2, 3, 4, 5]),
        (7, "y = Upsample<scales = [1.0, 1.0, 1.5, 2.0]>(x)", [2, 3, 6, 10]),
        (9, "y = Slice<starts = [1], ends = [-1], axes = [3]>(x)", [2, 3, 4, 3]),
        (9, "y, i = TopK<k = 2>(x)", [2, 3, 4, 2]),
        (11, "a, y = Split<axis = 1, split = [1, 2]>(x)", [2, 2, 4, 5]),
        (11, "y = Unsqueeze<axes = [-1]>(v)", [3, 1]),
        (11, "y = ReduceSum<axes = [1, 2], keepdims = 0>(x)", [2, 5]),
    ],
)
def test_old_opsets(opset, body, shape):
    assert_inference("float[2,3,4,5] x, float[3] v", body, shape=shape, opset=opset)


def test_unimplemented_form_follows_specification():
    body = 'y = Conv<dilations = [2], auto_pad = "SAME_UPPER">(x, w)'
    result = infer_json(make_graph("float[1,1,8] x, float[1,1,3] w", body))
    assert result.shape("y") == [1, 1, 8]
    assert "dilation with SAME padding" in result["unchecked"][0]["reason"]


@pytest.mark.parametrize(
    ("body", "parameter"),
    [
        ("y = MaxPool(x)", "kernel_shape"),
        ("y = MaxPool<kernel_shape = [2], strides = [0]>(x)", "strides"),
        ('y = MaxPool<kernel_shape = [2], auto_pad = "FULL">(x)', "auto_pad"),
        ("y = Concat(x, x)", "axis"),
        ("y = Conv(x)", "input 1"),
        ("s = Shape(x) y = Resize(x, , s)", "scales"),
        ("s = Shape(x) f = Cast<to = 1>(s) y = Reshape(x, f)", "integers"),
        ("s = Shape(x) f = Cast<to = 1>(s) y = Tile(x, f)", "integers"),
    ],
)
def test_malformed_node_error_names_parameter(body, parameter):
    assert parameter in get_infer_error(make_graph("float[1,1,8] x", body), status=2)
