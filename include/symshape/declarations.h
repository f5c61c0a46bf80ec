#pragma once

#include <string>
#include <vector>

namespace symshape {

/// Constraints on a model's inputs. Each entry has the syntax of the value of its command-line flag.
struct Declarations {
  /// `x=batch,3,height,width` or `x=1x3x720x1280`. Several for one input enumerate whole shapes.
  std::vector<std::string> inputs;
  /// `batch=1`, `seq=1..512`, `height=32..960:32`, `size=64,128` or `width=1..height`.
  std::vector<std::string> dims;
  /// `sr=16000`: the contents of a small input.
  std::vector<std::string> values;
  /// `past + seq <= 4096`.
  std::vector<std::string> assumptions;
};

}  // namespace symshape
