#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace symshape {

/// The buffers that ExecuTorch allocates for each method of a program, sized for the largest inputs. They hold
/// activations and mutable state, but neither weights nor the working memory of delegates.
struct PlannedMemory {
  struct Method {
    std::string name;
    std::vector<std::int64_t> buffer_bytes;
    std::int64_t total_bytes = 0;
  };

  /// Omits the constant methods.
  std::vector<Method> methods;

  /// The text that `symshape memory` prints.
  std::string summary() const;
  std::string json() const;
};

/// Returns nullopt if `bytes` are not an ExecuTorch program. Throws Error (BadFile) for a malformed one.
std::optional<PlannedMemory> read_planned_memory(std::string_view bytes);
/// Throws Error (Usage) if the file is not an ExecuTorch program.
PlannedMemory load_planned_memory(const std::string& path);

}  // namespace symshape
