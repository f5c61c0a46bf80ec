#include "analysis/build_contract.h"
#include "api/state.h"
#include "base/file.h"
#include "base/trim.h"
#include "contract/result_json.h"
#include "export/pte_contract.h"
#include "symshape/export.h"

namespace symshape {

using contract::Contract;

Contract Analysis::contract(std::string_view method) const {
  return Contract(
      {{state_->run_locked([&](Inference& inference) { return build_method_spec(inference, std::string(method)); })}});
}

std::optional<Contract> Model::embedded_contract() const {
  const std::optional<std::string_view> text =
      state_->onnx != nullptr ? state_->onnx->find_metadata(kContractKey) : std::nullopt;
  return text ? std::optional(Contract::parse(*text)) : std::nullopt;
}

std::optional<Contract> contract_in(std::string_view bytes) {
  if (pte::is_program(bytes)) return build_pte_contract(pte::read_methods(bytes));
  // No model starts like JSON or with a byte order mark.
  const std::string_view start = trim_whitespace(bytes.substr(0, contract::kMaxContractBytes));
  if (start.find_first_of("{[/\xEF\xFE\xFF") == 0) return Contract::parse(bytes);
  return std::nullopt;
}

Contract load_contract(const std::string& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  if (std::optional<Contract> stored = contract_in(file->bytes())) return *stored;
  const Model model = Model::from_view(file->bytes(), file, path);
  const std::optional<Contract> embedded = model.embedded_contract();
  return embedded ? *embedded : infer(model).contract();
}

std::string to_json(const contract::Result& result) { return contract::format_result_json(result); }

}  // namespace symshape
