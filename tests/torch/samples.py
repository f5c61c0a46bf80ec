"""Calls of the operators that no OpInfo reaches."""

import itertools

import torch
from torch.nn import functional

aten = torch.ops.aten

#: Operators that take the arguments of another, apart from `special_x`, `x_copy` and `x_`, which take those of `x`.
RELATED_OPERATORS = {
    "absolute": "abs", "arccos": "acos", "arccosh": "acosh", "arcsin": "asin", "arcsinh": "asinh", "arctan": "atan",
    "arctan2": "atan2", "arctanh": "atanh", "clip": "clamp", "concat": "cat", "concatenate": "cat", "divide": "div",
    "fix": "trunc", "ger": "outer", "greater": "gt", "greater_equal": "ge", "less": "lt", "less_equal": "le",
    "linalg_matmul": "matmul", "moveaxis": "movedim", "multiply": "mul", "negative": "neg", "not_equal": "ne",
    "row_stack": "vstack", "special_expit": "sigmoid", "subtract": "sub", "swapdims": "transpose",
    "__lshift__": "bitwise_left_shift", "__rshift__": "bitwise_right_shift", "__ilshift__": "bitwise_left_shift",
    "__irshift__": "bitwise_right_shift", "__and__": "bitwise_and", "__or__": "bitwise_or", "__xor__": "bitwise_xor",
    "__iand__": "bitwise_and", "__ior__": "bitwise_or", "__ixor__": "bitwise_xor", "_unsafe_index": "index",
    "_unsafe_index_put": "index_put", "_index_put_impl": "index_put", "unsafe_split_with_sizes": "split_with_sizes",
    "_reshape_copy": "view", "_embedding_bag": "embedding_bag", "normal_functional": "normal_", "poisson": "bernoulli",
    "_native_batch_norm_legit_functional": "_native_batch_norm_legit", "_unique": "_unique2", "_conj": "conj",
    "unique_dim_consecutive": "unique_dim", "_weight_norm_interface": "_weight_norm", "random": "relu",
    "rnn_relu_cell": "rnn_tanh_cell", "detach": "clone", "lift_fresh": "clone", "requires_grad_": "clone",
    "resize_as": "resize_as_", "hann_window": "kaiser_window", "hamming_window": "kaiser_window",
    "bartlett_window": "kaiser_window", "blackman_window": "kaiser_window", "fft_rfftfreq": "fft_fftfreq",
    "_upsample_bicubic2d_aa": "upsample_bicubic2d", "_upsample_bilinear2d_aa": "upsample_bilinear2d",
    "sym_numel": "clone", "sym_storage_offset": "clone", "sym_is_contiguous": "clone", "sym_stride": "sym_size",
    "size": "sym_size", "sym_constrain_range_for_size": "sym_constrain_range",
}  # fmt: skip


def get_related_operators(name):
    plain = name if name.endswith("__") else name.removesuffix("_").removesuffix("_copy").removeprefix("special_")
    names = [name, plain, RELATED_OPERATORS.get(name), RELATED_OPERATORS.get(plain), f"{plain}_"]
    return [relative for relative in dict.fromkeys(names) if relative]


def requires_sample(operator):
    """Whether an overload must have a sample. Products into another dtype have no CPU kernel."""
    schema = operator._schema
    return not any(argument.is_out or argument.name == "out_dtype" for argument in schema.arguments)


def run_layer_samples():
    x = torch.rand(2, 4, 6, 6, requires_grad=True)
    weight = torch.rand(4, requires_grad=True)
    losses = [
        functional.adaptive_avg_pool2d(x, 4),
        functional.avg_pool2d(x, 2),
        functional.max_pool2d(x, 2),
        functional.conv2d(x, torch.rand(4, 4, 3, 3, requires_grad=True), weight),
        functional.group_norm(x, 2, weight, weight),
        functional.layer_norm(x.transpose(1, 3), [4], weight, weight),
        functional.embedding(torch.tensor([0, 1]), x[0, 0]),
    ]
    if not torch.is_inference_mode_enabled():
        sum(loss.sum() for loss in losses).backward()
    steps = torch.rand(5, 2, 3)
    for layer in (torch.nn.LSTM(3, 4, 2, bidirectional=True), torch.nn.LSTM(3, 4, proj_size=2), torch.nn.RNN(3, 4)):
        layer(steps)
    packed = torch.nn.utils.rnn.pack_padded_sequence(steps, [5, 3])
    for layer in (torch.nn.LSTM(3, 4), torch.nn.GRU(3, 4), torch.nn.RNN(3, 4), torch.nn.RNN(3, 4, nonlinearity="relu")):
        layer(packed)
    torch.nn.GRU(3, 4, batch_first=True)(steps)
    torch.nn.RNN(3, 4, nonlinearity="relu")(steps)
    for cell in (torch.nn.LSTMCell(3, 4), torch.nn.GRUCell(3, 4), torch.nn.RNNCell(3, 4)):
        cell(steps[0])
    aten._weight_norm(steps, torch.rand(5, 1, 1))
    aten._weight_norm(steps, torch.rand(1, 1, 3), 2)
    aten._native_batch_norm_legit_no_training(x, weight, weight, weight.detach(), weight.detach(), 0.1, 1e-5)
    aten.col2im(torch.rand(2, 8, 9), [4, 4], [2, 2], [1, 1], [0, 0], [1, 1])
    aten.copy(steps, steps[0])
    aten.fill(steps, 2)
    aten.native_dropout(steps, 0.5, True)
    aten.lift_fresh_copy(steps)
    aten.rand([2, 3])
    aten.randperm(5)
    aten.type_as(steps, torch.tensor(1))
    aten.hann_window(8)


def run_signal_samples():
    for frame, hop, width in [(8, 2, 8), (9, 3, 6), (8, 3, 5), (4, 4, 4)]:
        window = torch.ones(width)
        for center, onesided in itertools.product([True, False], repeat=2):
            spectra = torch.stft(
                torch.rand(2, 30), frame, hop, width, window, center, "constant", False, onesided, True
            )
            aten.istft(spectra, frame, hop, width, window, True)
            aten.istft(spectra[0], frame, hop, width, window, width < frame, length=17)
        aten.stft(torch.rand(30), frame, hop, width - (frame - width) % 2, None, False, None, True, True)
    aten.istft(torch.rand(8, 5, dtype=torch.complex64), 8, return_complex=True)
    for length in (0, 1, 8):
        aten.kaiser_window(length)
        aten.kaiser_window(length, True, 2.0)
        aten.hamming_window(length, True, 0.5, 0.5)
        aten.fft_fftfreq(length)


def run_other_samples():
    x = torch.rand(3, 3) + 3 * torch.eye(3)
    aten.affine_grid_generator(torch.rand(2, 2, 3), [2, 3, 4, 5], True)
    aten.affine_grid_generator(torch.rand(2, 3, 4), [2, 1, 3, 4, 5], False)
    aten._int_mm(torch.ones(3, 4, dtype=torch.int8), torch.ones(4, 5, dtype=torch.int8))
    aten._reshape_alias(x, [9], [1])
    aten._convolution(x[None], torch.rand(4, 3, 2), None, [1], [0], [1], False, [0], 1, False, False, False, False)
    aten.adjoint(torch.rand(2, 3, 4))
    aten.conj(x)
    aten.rand_like(x)
    aten.det(x)
    aten.inverse(x)
    aten.imag(x * 1j)
    aten.view_as_real(x * 1j)
    aten.frobenius_norm(x, [0, 1])
    aten.swapaxes(torch.rand(2, 3, 4), 0, 2)
    aten.view(x, torch.int32)
    aten.view(torch.rand(3, 4), torch.float64)
    aten.view(x, torch.int8)
    aten.linspace(1j, 2, 5)
    aten.random(x, 0, 5)
    aten.randint_like(x, 1, 5)
    aten.to.other(x, torch.tensor(1))
    aten.to(x, torch.device("cpu"), torch.int32)
    aten.split(torch.rand(5, 2), [2, 3])
    aten.view_copy(x, torch.int8)
    aten.bernoulli.p(x, 0.5)
    aten.bernoulli.Tensor(x, torch.rand(3))
    aten.bernoulli_.Tensor(x.clone(), torch.rand(3))
    aten.divide_(x.clone(), x, rounding_mode="floor")
    aten.isin(x, 2)
    aten.isin(2, x)
    aten.norm(x, 2, dtype=torch.float64)
    aten.norm(x, 2, [1], True, dtype=torch.float64)
    aten.sym_size(x, 1)
    aten._is_all_true(x > 1)
    aten._is_any_true(x > 1)
    aten.matrix_power(x, 2)
    aten.matrix_exp(x)
    aten.slogdet(x)
    aten.linalg_pinv(x, torch.tensor(1e-6))
    aten._linalg_check_errors(torch.zeros((), dtype=torch.int32), "linalg.inv", is_matrix=True)
    aten._weight_int8pack_mm(torch.rand(3, 16), torch.ones(4, 16, dtype=torch.int8), torch.rand(4))
    offsets = torch.tensor([4, 8], dtype=torch.int32)
    for left, right in itertools.product([(8, 8), (2, 8, 8)], repeat=2):
        aten._grouped_mm(torch.rand(left), torch.rand(right), offsets if 2 in (len(left), len(right)) else None)
    aten._assert_async(torch.ones(1))
    aten._assert_async(torch.ones(1), "fails")
    aten._assert_scalar(True, "fails")
    aten._assert_tensor_metadata(x, [3, 3])
    aten.sym_constrain_range(3, min=1, max=5)


def run_all():
    run_layer_samples()
    run_signal_samples()
    run_other_samples()
