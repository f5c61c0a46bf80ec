#include "symshape/contract.h"

#include <set>

#include "base/format.h"
#include "base/text.h"
#include "contract/compiled_method.h"
#include "contract/document.h"

namespace symshape::contract {

const MethodSpec& get_spec(const Method& method) { return method.plan().spec; }

const std::string& Method::name() const { return compiled_->spec.name; }

std::vector<std::string> Method::get_content_inputs() const {
  std::vector<std::string> names;
  for (const Parameter& input : compiled_->spec.inputs) {
    if (!input.values.empty()) names.push_back(input.name);
  }
  for (const ValueRangeSpec& range : compiled_->spec.value_ranges) names.push_back(range.input);
  return names;
}

Contract::Contract(Document document) {
  std::set<std::string> names;
  for (MethodSpec& spec : document.methods) {
    const std::string name = quote_name(spec.name);
    if (!names.insert(spec.name).second) throw Error(Error::Kind::Usage, "two methods are named " + name);
    try {
      methods_.emplace_back(
          std::make_shared<const CompiledMethod>(compile_method(std::move(spec), UnboundNamePolicy::Reject)));
    } catch (const Error& error) {
      throw Error(Error::Kind::BadFile, "method " + name + ": " + error.what());
    }
  }
}

Contract Contract::parse(std::string_view json) { return Contract(read_document(json)); }

Contract Contract::join(std::span<const Contract> contracts) {
  Document document;
  for (const Contract& contract : contracts) {
    for (const Method& method : contract.methods_) document.methods.push_back(get_spec(method));
  }
  return Contract(std::move(document));
}

Method Contract::method(std::string_view name) const {
  if (name.empty() && methods_.size() == 1) return methods_[0];
  if (name.empty()) name = "forward";
  std::string names;
  for (const Method& method : methods_) {
    if (method.name() == name) return method;
    names += (names.empty() ? "" : ", ") + quote_name(method.name());
  }
  throw Error(Error::Kind::Usage, "the contract has no method " + quote_name(name) + ", only " + names);
}

std::string Contract::json() const {
  JsonWriter out(JsonWriter::Layout::FitLines);
  write_document(out, methods_);
  std::string text = out.take_text() + '\n';
  if (text.size() <= kMaxContractBytes) return text;
  throw Error(Error::Kind::Usage,
              format_text("the contract is {} bytes, which exceeds the limit of 4 MiB, so no validator could read it; "
                          "give some dims constant sizes",
                          text.size()));
}

}  // namespace symshape::contract
