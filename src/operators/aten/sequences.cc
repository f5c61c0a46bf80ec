// Recurrent layers and Fourier transforms.
#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/reduce.h"

namespace symshape::aten {
namespace {

constexpr std::string_view kInputWidth = "input has {} features, but the input weights expect {}";

/// Weights with static shapes are consistent with each other, or export would have failed.
void check_static_weights(const Arguments& args, Constraints& c) {
  for (const char* name : {"params", "w_ih", "w_hh", "b_ih", "b_hh"}) {
    if (!args.has(name)) continue;
    for (const Type& weight : args.operands(name)) {
      branch_or_throw(c, Operands::get_ranked_shape(weight).count_elements().is_constant(),
                      "the dynamic shapes of the weights and biases may be inconsistent");
    }
  }
}

Outputs infer_recurrent_layer(const Arguments& args, Constraints& c) {
  if (!args.has("input")) throw InsufficientInfoError{"packed sequences (data, batch_sizes) are not supported"};
  const Shape& x = args.get_shape("input");
  const std::vector<Type> states = args.operands("hx");
  const std::vector<Type> weights = args.operands("params");
  if (states.empty() || weights.size() < 2)
    c.fail({"hx must have at least 1 tensor and params at least 2; got {} and {}", states.size(), weights.size()});
  // PyTorch's modules check ranks and states before they call the kernel, which itself broadcasts some invalid shapes.
  const bool has_matrices =
      Operands::get_ranked_shape(weights[0]).rank() == 2 && Operands::get_ranked_shape(weights[1]).rank() == 2;
  branch_or_throw(c, x.rank() == 3 && has_matrices,
                  "input does not have rank 3, or a weight in params does not have rank 2");
  const bool batch_first = args.get_bool("batch_first");
  const int directions = args.get_bool("bidirectional") ? 2 : 1;
  assume_nonempty_or_throw(c, x);
  c.unify_dims(x[2], require_rank(c, weights[0], 2)[1], kInputWidth);
  const Shape hidden_weights = require_rank(c, weights[1], 2);
  check_static_weights(args, c);
  const Shape state{args.get_int("num_layers") * directions, x[batch_first ? 0 : 1], hidden_weights[1]};
  Outputs outputs{x.replace_dim(2, state[2] * directions), state};
  if (states.size() == 2) outputs.emplace_back(state.replace_dim(2, floor_div(hidden_weights[0], 4)));
  for (std::size_t index = 1; index < outputs.size(); ++index) {
    branch_or_throw(c, are_shapes_equal(Operands::get_ranked_shape(states[index - 1]), *outputs[index].shape),
                    "the shape of hx may not match input");
  }
  return outputs;
}

Outputs infer_recurrent_cell(const Arguments& args, Constraints& c) {
  const Shape x = read_shape_of_rank(args, c, "input", 2);
  c.unify_dims(x[1], read_shape_of_rank(args, c, "w_ih", 2)[1], kInputWidth);
  check_static_weights(args, c);
  const Shape state{x[0], read_shape_of_rank(args, c, "w_hh", 2)[1]};
  for (const Type& previous : args.operands("hx"))
    unify_argument_shape(c, "hx", previous.shape ? *previous.shape : require_rank(c, previous, 2), state);
  return Outputs(2, state);
}

/// The operand of a transform that stores only the first half of a conjugate-symmetric spectrum.
enum class OnesidedOperand : std::uint8_t { Neither, Output, Input };

Dim compute_onesided_length(Dim length) { return floor_div(length, 2) + 1; }

/// The transforms of `torch.fft`, over one, two or any number of axes.
template <OnesidedOperand Side>
Outputs infer_fft(const Arguments& args, Constraints& c) {
  Shape shape = args.get_shape("self");
  const std::string_view name = get_operator_name(args);
  const Elements lengths = args.get_ints(args.has("n") ? "n" : "s");
  std::size_t count = name.ends_with('2') ? 2 : 1;
  if (name.ends_with('n')) count = lengths.empty() ? shape.rank() : lengths.size();
  Elements dims = args.get_ints("dim");
  for (; !args.has("dim") && count > 0; --count) dims.push_back(-Expr(count));
  const AxisList axes = resolve_dims(c, dims, shape.rank());
  require_distinct_axes(c, "dim", axes);
  if (axes.empty() && Side != OnesidedOperand::Neither) c.fail("dim must contain at least one axis; got an empty list");
  if (!lengths.empty() && lengths.size() != axes.size())
    c.fail({"s and dim must have the same length; got {} and {}", lengths.size(), axes.size()});
  assume_nonempty_or_throw(c, shape);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const bool last = index + 1 == axes.size();
    Dim& size = shape[axes[index]];
    if (last && Side == OnesidedOperand::Input) size = 2 * (size - 1);
    // In `s`, -1 keeps the size of an axis.
    if (!lengths.empty())
      size = args.has("n") ? lengths[index] : c.simplify(select(lengths[index] == -1, size, lengths[index]));
    c.require(size >= 1, {"the signal length (n or s) in dim {} must be >= 1; got {}", axes[index], size});
    if (last && Side == OnesidedOperand::Output) size = compute_onesided_length(size);
  }
  return shape;
}

/// The kernels that the `torch.fft` transforms decompose into.
Outputs infer_fft_kernel(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("self");
  if (args.has("last_dim_size")) {
    for (const Expr dim : args.get_ints("dim"))
      branch_or_throw(c, dim < Expr(x.rank()), "dim exceeds the rank of self, which the kernel does not check");
  }
  const AxisList axes = resolve_dims(c, args.get_ints("dim"), x.rank());
  assume_nonempty_or_throw(c, x);
  for (const Expr dim : args.get_ints("dim")) report_unchecked_unless(c, dim >= 0, "dim may contain a negative axis");
  if (axes.empty()) return x;
  const Dim size = x[axes.back()];
  if (!args.has("last_dim_size"))
    return args.get_bool("onesided") ? x.replace_dim(axes.back(), compute_onesided_length(size)) : x;
  const Dim length = args.get_int("last_dim_size");
  report_unchecked_unless(c, length >= 1 && size == compute_onesided_length(length),
                          "the size of self may not equal last_dim_size // 2 + 1");
  return x.replace_dim(axes.back(), length);
}

Outputs infer_fftfreq(const Arguments& args, Constraints& c) {
  const Expr count = args.get_int("n");
  c.require(count >= 0, {"n must be >= 0; got {}", count});
  return Shape{get_operator_name(args) == "fft_rfftfreq" ? compute_onesided_length(count) : count};
}

bool is_complex_transform(const Arguments& args) {
  return is_complex(args.get_tensor("self").dtype) ||
         (args.has("window") && is_complex(args.get_tensor("window").dtype));
}

/// Checks the window arguments of a short-time transform, and returns `hop_length`.
Expr read_hop_length(const Arguments& args, Constraints& c) {
  const Expr frame = args.get_int("n_fft");
  const Expr hop = args.get_int("hop_length", floor_div(frame, 4));
  const Expr window = args.get_int("win_length", frame);
  c.require(hop >= 1 && window >= 1 && window <= frame,
            {"hop_length ({}) must be >= 1, and win_length ({}) must be between 1 and n_fft ({})", hop, window, frame});
  require_shape(args, c, "window", {window});
  return hop;
}

Outputs infer_stft(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 1);
  assume_nonempty_or_throw(c, x);
  const Expr frame = args.get_int("n_fft");
  const Expr hop = read_hop_length(args, c);
  Dim length = x.back();
  if (args.get_bool("center", args.overload() == "center")) {
    const Expr padding = floor_div(frame, 2);
    const std::string_view mode = args.get_string("pad_mode", "reflect");
    if (mode == "reflect")
      c.require(padding < length, {"n_fft // 2 ({}) must be less than the signal length ({}) with pad_mode=\"reflect\"",
                                   padding, length});
    if (mode == "circular")
      c.require(padding <= length,
                {"n_fft // 2 ({}) must not exceed the signal length ({}) with pad_mode=\"circular\"", padding, length});
    length += 2 * padding;
  }
  c.require(frame <= length, {"n_fft ({}) must not exceed the padded signal length ({})", frame, length});
  Expr covered = frame;
  if (args.get_bool("align_to_window")) {
    covered = args.get_int("win_length", frame);
    report_unchecked_unless(c, (frame - covered) % 2 == 0,
                            "n_fft - win_length may be odd, so the last frame may exceed the padded signal");
  }
  const Dim bins = args.get_bool("onesided", !is_complex_transform(args)) ? compute_onesided_length(frame) : frame;
  const Shape spectra = join_shapes({x.take_front(x.rank() - 1), {bins, floor_div(length - covered, hop) + 1}});
  return args.get_bool("return_complex", is_complex_transform(args)) ? spectra : join_shapes({spectra, {2}});
}

DType infer_stft_dtype(const Operands& in, std::size_t output) {
  const Arguments args(in);
  const DType dtype = infer_common_dtype(in, output);
  return args.get_bool("return_complex", is_complex_transform(args)) ? to_complex_dtype(dtype) : to_real_dtype(dtype);
}

Outputs infer_istft(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 2);
  require_nonempty(c, "self", x);
  const Expr frame = args.get_int("n_fft");
  const Expr hop = read_hop_length(args, c);
  const Dim bins = x[x.rank() - 2];
  c.require(bins == frame || bins == compute_onesided_length(frame),
            {"self has {} frequency bins; expected n_fft ({}) or n_fft // 2 + 1", bins, frame});
  c.report_unchecked("window must satisfy the nonzero overlap-add condition");
  const Expr trimmed = args.get_bool("center", true) ? 2 * floor_div(frame, 2) : 0;
  const Dim length = args.get_int("length", frame + hop * (x.back() - 1) - trimmed);
  branch_or_throw(c, length >= 1, "the output length may be 0");
  return join_shapes({x.take_front(x.rank() - 2), {length}});
}

DType infer_signal_dtype(const Operands& in, std::size_t /*output*/) {
  return Arguments(in).get_bool("return_complex") ? in.get_dtype(0) : to_real_dtype(in.get_dtype(0));
}

constexpr std::array kSequencesRows{
    make_rule_row<infer_recurrent_layer>("lstm gru rnn_tanh rnn_relu"),
    make_rule_row<infer_recurrent_cell>("lstm_cell gru_cell rnn_relu_cell"),
    make_rule_row<infer_recurrent_cell, infer_float_dtype<same_dtype_as_input<0>>>("rnn_tanh_cell"),
    make_rule_row<infer_fft<OnesidedOperand::Neither>, infer_complex_dtype>(
        "fft_fft fft_fft2 fft_fftn fft_ifft fft_ifft2 fft_ifftn"),
    make_rule_row<infer_fft<OnesidedOperand::Output>, infer_complex_dtype>(
        "fft_rfft fft_rfft2 fft_rfftn fft_ihfft fft_ihfft2 fft_ihfftn"),
    make_rule_row<infer_fft<OnesidedOperand::Input>, infer_signal_dtype>(
        "fft_irfft fft_irfft2 fft_irfftn fft_hfft fft_hfft2 fft_hfftn"),
    make_rule_row<infer_fft_kernel, infer_complex_dtype>("_fft_r2c _fft_c2c"),
    make_rule_row<infer_fft_kernel, infer_signal_dtype>("_fft_c2r"),
    make_rule_row<infer_fftfreq, infer_requested_dtype_or<fixed_dtype<DType::Float32>>>("fft_fftfreq fft_rfftfreq"),
    make_rule_row<infer_stft, infer_stft_dtype>("stft"),
    make_rule_row<infer_istft, infer_signal_dtype>("istft"),
};

}  // namespace

std::span<const BuiltinRule> get_sequence_rules() { return build_rule_table<kSequencesRows>(); }

}  // namespace symshape::aten
