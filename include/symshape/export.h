// Loading contracts and exporting them to other tools' formats. `Analysis::contract` derives a contract from a model.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "symshape/contract.h"

namespace symshape {

/// Parses a contract file or an ExecuTorch program. Returns nullopt if `bytes` has any other format.
std::optional<contract::Contract> contract_in(std::string_view bytes);
/// Loads a contract file or an ExecuTorch program. For a model, returns its embedded contract or else derives one.
contract::Contract load_contract(const std::string& path);

/// The output of `symshape check --json`.
std::string to_json(const contract::Result& result);

struct Exported {
  std::string text;
  /// One message for each part of the contract that the format cannot express.
  std::vector<std::string> notes;
};

struct ExecutorchOptions {
  /// The constraints to emit, by method name; the key "" applies to all other methods. Each is `inputs` (the default:
  /// the relations that valid inputs must satisfy), `all`, `none`, or axes such as `x.3=y.1`, whose relation is
  /// derived.
  std::map<std::string, std::vector<std::string>> constraints;
  /// Also stores the full contract under each method's `symshape` key.
  bool embed_contract = false;
};

// Each function throws Error (Usage) if the format needs a bound or a value that the contract does not specify.

/// The `get_model_schema` JSON of react-native-executorch, for a subset of the valid calls.
Exported to_executorch(const contract::Contract& contract, const ExecutorchOptions& options = {});
/// Python source that defines `dynamic_shapes` for `torch.export`, for a subset of the valid calls.
Exported to_torch(const contract::Method& method);
/// The `config.pbtxt` of Triton's ONNX Runtime backend.
Exported to_triton(const contract::Method& method);
/// A JSON object for OpenVINO's `Model.reshape`, with bounds that include every valid call.
Exported to_openvino(const contract::Method& method);
/// The `trtexec` flags for profiles whose min, opt and max shapes are each valid. `optimum` overrides opt shapes.
Exported to_tensorrt(const contract::Method& method, const contract::Bindings<std::vector<std::int64_t>>& optimum = {});

}  // namespace symshape
