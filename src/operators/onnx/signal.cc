// Fourier transforms, their windows, and the decoding of images.
#include <cstdint>

#include "operators/onnx/common.h"
#include "shapes/axes.h"
#include "shapes/operand_checks.h"
#include "shapes/registry.h"
#include "shapes/rounding.h"

namespace symshape {
namespace {

Dim count_frequency_bins(Dim length, bool onesided) { return onesided ? floor_div(length, 2) + 1 : length; }

void require_real_or_complex(Constraints& c, const Shape& x) {
  require_min_rank(c, x, 2);
  c.require(x.back() == 1 || x.back() == 2, {"the last dim of the signal must be 1 or 2; got {}", x.back()});
}

void report_onesided_complex_signal(Constraints& c, Dim component_count) {
  c.report_nonportable_input(component_count == 1, "only ONNX Runtime accepts a complex signal with onesided=1");
}

Outputs infer_dft(const Operands& in, Constraints& c) {
  const Shape& x = in.get_shape(0);
  require_real_or_complex(c, x);
  if (has_empty_input_name(in, 2)) report_unsupported(c, "an empty name for input axis");
  if (in.has(2) && !in.get_shape(2).count_elements().is(1))
    throw InsufficientInfoError{"input axis may not have exactly one element"};
  const Expr given = in.has(2) ? require_single_element(in, c, 2) : in.get_int("axis", in.version() < 20 ? 1 : -2);
  c.require(given != -1 && given != x.rank() - 1, {"axis ({}) must not be the last axis", given});
  const std::size_t axis = resolve_axis(c, given, x.rank());
  const bool onesided = in.get_bool("onesided");
  const bool has_real_output = onesided && in.get_bool("inverse");
  if (has_real_output) {
    c.unify_dims(x.back(), 2, "with inverse=1 and onesided=1, the last dim of the input is {} and must be {}");
  } else if (onesided) {
    report_onesided_complex_signal(c, x.back());
  }
  report_nonscalar_input(in, c, 1);
  const Expr length = in.has(1) ? require_single_element(in, c, 1) : has_real_output ? 2 * (x[axis] - 1) : x[axis];
  c.require(length >= (in.has(1) ? 1 : 0), {"dft_length must be positive; got {}", length});
  const Shape y = x.replace_dim(axis, count_frequency_bins(length, onesided && !has_real_output))
                      .replace_dim(x.rank() - 1, has_real_output ? 1 : 2);
  c.require(x[axis] >= 1 || y.is_empty(), {"cannot compute {} bins from an empty axis {}", y[axis], axis});
  return y;
}

/// ONNX Runtime divides in float32, which miscounts the frames of some signals of over 2^24 samples.
Dim count_frames(Constraints& c, Dim batch, Dim samples, Dim frame, Expr step) {
  const Expr last_start = samples - frame;
  const Cond is_exact = last_start <= kMaxExactFloat32Integer;
  const Dim frames = floor_div(last_start, step) + 1;
  if (c.can_prove(is_exact) || c.assume(is_exact, "ONNX Runtime counts frames in float32")) return frames;
  const Dim rounded =
      select(is_exact, frames, to_integer(c, f32(f32(to_real(last_start)) / f32(to_real(step))), Rounding::Floor) + 1);
  c.require(is_exact || rounded <= frames || batch == 0,
            {"ONNX Runtime counts {} frames in float32, but a signal of {} has {}", rounded, samples, frames});
  return report_edge_case_size(c, rounded, is_exact || rounded == frames,
                               {"ONNX Runtime counts {} frames in float32, and the specification {}", rounded, frames});
}

Outputs infer_stft(const Operands& in, Constraints& c) {
  Shape x = in.get_shape(0);
  c.report_nonportable_input(x.rank() != 2, "only ONNX Runtime accepts a signal of rank 2");
  if (x.rank() == 2) x.push_back(1);
  c.require(x.rank() == 3, {"the signal must have rank 2 or 3; got {}", x.rank()});
  require_real_or_complex(c, x);
  if (in.get_bool("onesided", true)) report_onesided_complex_signal(c, x[2]);
  const Expr step = require_single_element(in, c, 1);
  if (!in.has(2) && !in.has(3)) report_unsupported(c, "omitting both window and frame_length");
  Dim frame = in.has(3) ? require_single_element(in, c, 3) : x[1];
  if (in.has(2)) {
    // The kernel reads only the first dim of `window`.
    const bool has_more_axes = in.is_ranked(2) && in.get_shape(2).rank() > 1;
    assume_precondition(c, !has_more_axes, "window has rank 1");
    const Dim window = has_more_axes ? in.get_shape(2)[0] : require_rank(c, in[2], 1)[0];
    frame = in.has(3) ? c.unify_dims(window, frame, "window has length {}, but frame_length is {}") : window;
  }
  c.require(step > 0, {"frame_step must be positive; got {}", step});
  assume_precondition(c, frame > 0, "frame_length is positive");
  c.require(frame <= x[1], {"frame_length ({}) exceeds the signal length ({})", frame, x[1]});
  return Shape{x[0], count_frames(c, x[0], x[1], frame, step),
               count_frequency_bins(frame, in.get_bool("onesided", true)), 2};
}

Outputs infer_window_function(const Operands& in, Constraints& c) {
  const Expr size = require_single_element(in, c, 0);
  c.require(size >= 0, {"size must not be negative; got {}", size});
  return Shape{size};
}

Outputs infer_mel_weight_matrix(const Operands& in, Constraints& c) {
  const Expr mel_bins = require_single_element(in, c, 0);
  const Expr length = require_single_element(in, c, 1);
  c.require(mel_bins >= 0, {"num_mel_bins must not be negative; got {}", mel_bins});
  assume_precondition(c, length >= 0, "dft_length is not negative");
  c.report_unchecked("lower_edge_hertz and upper_edge_hertz must be within the spectrum");
  return Shape{count_frequency_bins(length, true), mel_bins};
}

DType infer_output_datatype(const Operands& in, std::size_t /*output*/) {
  return in.has("output_datatype") ? get_dtype_by_number(in.get_int("output_datatype")) : DType::Float32;
}

Outputs infer_image_decoder(const Operands& in, Constraints& c) {
  report_missing_kernel(c);
  return Shape{c.create_unknown_dim(), c.create_unknown_dim(), in.get_string("pixel_format") == "Grayscale" ? 1 : 3};
}

constexpr BuiltinRule kSignalRules[] = {
    {"BlackmanWindow", infer_window_function, infer_output_datatype},
    {"DFT", infer_dft},
    {"HammingWindow", infer_window_function, infer_output_datatype},
    {"HannWindow", infer_window_function, infer_output_datatype},
    {"ImageDecoder", infer_image_decoder, fixed_dtype<DType::UInt8>},
    {"MelWeightMatrix", infer_mel_weight_matrix, infer_output_datatype},
    {"STFT", infer_stft},
};

}  // namespace

std::span<const BuiltinRule> get_onnx_signal_rules() { return kSignalRules; }

}  // namespace symshape
