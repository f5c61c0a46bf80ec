#include "contract_source.h"

#include "base/file.h"
#include "base/text.h"

namespace symshape::cli {

ContractSource::ContractSource(CommandLine& line) : arguments(line) {
  line.add_option("--method", "NAME", method,
                  "The method of a contract that has several, or the name to give a model's");
  line.add_flag("--embedded", use_embedded, "Use the contract stored in the model instead of deriving one");
}

void ContractSource::load_source() {
  const auto file = std::make_shared<const MappedFile>(arguments.path);
  try {
    stored = contract_in(file->bytes());
  } catch (const Error& error) {
    throw Error(error.kind(), escape_for_terminal(arguments.path) + ": " + error.what());
  }
  if (!stored) model = Model::from_view(file->bytes(), file, arguments.path, arguments.program);
  if (model && use_embedded) {
    stored = std::exchange(model, std::nullopt)->embedded_contract();
    if (!stored) throw Error(Error::Kind::Usage, escape_for_terminal(arguments.path) + " holds no contract");
  }
  if (stored && !arguments.program.empty())
    throw Error(Error::Kind::Usage, "--program is for a .pt2 package; select a method of a contract with --method");
  if (stored && arguments.has_analysis_options()) {
    throw Error(Error::Kind::Usage,
                "names, ranges, conditions and rules can be declared for a model, not for a contract");
  }
}

}  // namespace symshape::cli
