#include <utility>

#include "api/state.h"
#include "base/file.h"
#include "base/format.h"
#include "formats/onnx/layout.h"

namespace symshape {

std::string_view version() { return SYMSHAPE_VERSION; }

Model Model::open(const std::string& path, std::string program) {
  const auto file = std::make_shared<const MappedFile>(path);
  Model model;
  model.state_ =
      std::make_shared<const ModelState>(load_model({file->bytes(), file, path, file.get(), std::move(program)}));
  return model;
}

Model Model::from_bytes(std::string bytes) {
  const auto owned = std::make_shared<const std::string>(std::move(bytes));
  return from_view(*owned, owned);
}

Model Model::from_view(std::string_view bytes, std::shared_ptr<const void> owner, std::string path,
                       std::string program) {
  Model model;
  model.state_ = std::make_shared<const ModelState>(
      load_model({bytes, std::move(owner), std::move(path), nullptr, std::move(program)}));
  return model;
}

std::vector<std::string> Model::data_files() const {
  if (state_->onnx == nullptr) return {};
  std::vector<std::string> files;
  for (const auto& [location, file] : state_->onnx->layout->data_files) {
    if (file.exists()) files.push_back(file.path());
  }
  return files;
}

const onnx::Model& ModelState::require_onnx(std::string_view action) const {
  if (onnx == nullptr) throw Error(Error::Kind::Usage, format_text("only an ONNX model can be {}", action));
  return *onnx;
}

}  // namespace symshape
