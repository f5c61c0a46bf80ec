#include "formats/onnx/edit.h"

#include <utility>

#include "formats/onnx/changes.h"
#include "formats/onnx/encode.h"
#include "formats/onnx/save.h"
#include "formats/onnx/writer.h"

namespace symshape::onnx {

Edit::Edit(const Model& model) : changes_(std::make_unique<Changes>(model)) {}

Edit::~Edit() = default;

const Model& Edit::model() const { return changes_->get_model(); }

void Edit::replace_model(std::shared_ptr<const Model> model) { changes_->built_models.push_back(std::move(model)); }

void Edit::set_metadata(std::string key, std::string value) { changes_->metadata[std::move(key)] = std::move(value); }

void Edit::remove_metadata(std::string key) { changes_->metadata[std::move(key)].reset(); }

EncodedType Edit::encode_type(const DeclaredType& type) {
  changes_->scratch.clear();
  append_type(changes_->scratch, type);
  return {changes_->arena.copy_string(changes_->scratch)};
}

void Edit::set_type(ValueId value, EncodedType type) {
  if (value >= changes_->types.size()) changes_->types.resize(model().program.values.size());
  changes_->types[value] = type.bytes;
}

void Edit::drop_other_value_info() { changes_->drops_other_value_info = true; }

GatherBuffer Edit::serialize() {
  model().check_file_unchanged();
  return write_model(*changes_, {});
}

void Edit::save(const std::string& path) {
  model().check_file_unchanged();
  save_model(*changes_, path);
}

}  // namespace symshape::onnx
