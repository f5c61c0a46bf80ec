#include "formats/onnx/reader.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/format.h"
#include "formats/onnx/graph_reader.h"
#include "formats/onnx/parse_error.h"
#include "formats/onnx/training_reader.h"
#include "symshape/error.h"

namespace symshape::onnx {
namespace {

/// The fields of a ModelProto that are read later.
struct TopLevelFields {
  std::vector<std::string_view> graphs;
  std::vector<std::string_view> functions;
  std::vector<std::string_view> training_info;
};

TopLevelFields read_top_level(std::string_view bytes, Model& model) {
  TopLevelFields top_level;
  for (FieldCursor fields(bytes); fields.next();) {
    switch (fields.get_tag()) {
      case ModelProto::kIrVersion:
        model.ir_version = fields.get_int64();
        break;
      case ModelProto::kGraph:
        top_level.graphs.push_back(fields.read_bytes());
        break;
      case ModelProto::kOpsetImport:
        model.opsets.push_back(read_opset(fields.read_bytes()));
        break;
      case ModelProto::kMetadata: {
        const auto [key, value] = read_entry(fields.read_bytes());
        model.properties.push_back({key, value});
        break;
      }
      case ModelProto::kFunction:
        top_level.functions.push_back(fields.read_bytes());
        break;
      case ModelProto::kTrainingInfo:
        top_level.training_info.push_back(fields.read_bytes());
        break;
      default:
        fields.skip();
    }
  }
  return top_level;
}

/// Diagnoses `bytes` that are not a valid ModelProto or contain no graph.
ParseError diagnose_invalid_model(std::string_view bytes, bool is_truncated) {
  if (bytes.empty()) return {"not an ONNX model: it is empty"};
  if (bytes.substr(0, 64).contains("version https://git-lfs")) {
    return {"not an ONNX model but a Git LFS pointer to one; fetch it with `git lfs pull`"};
  }
  if (bytes.size() > 8 && bytes.substr(4, 4) == "ORTM") {
    return {"not an ONNX model but one in ONNX Runtime's own format; use the .onnx file that it was made from"};
  }
  if (bytes.front() != static_cast<char>(ModelProto::kIrVersion)) return {"not an ONNX model"};
  return {is_truncated ? "the model is truncated" : "not an ONNX model, or a corrupt one"};
}

/// Protobuf merges the occurrences of a singular message field, which is equivalent to concatenating them.
std::string_view merge_occurrences(const std::vector<std::string_view>& occurrences, std::string& storage) {
  if (occurrences.size() == 1) return occurrences.front();
  for (const std::string_view occurrence : occurrences) storage += occurrence;
  return storage;
}

Function read_function(std::string_view message, ReaderContext& context) {
  BytesMap<int> opsets;
  for (FieldCursor fields(message); fields.next(FunctionProto::kOpsetImport);) {
    const Model::Opset opset = read_opset(fields.read_bytes());
    opsets[opset.domain] = opset.version;
  }
  OperationReader operations(context, std::move(opsets));
  InnerGraph& body = *context.layout.add_inner_graph(message);
  const auto read_name = [&](Tag tag) { return context.layout.retain_string(find_bytes(message, tag)); };
  const Function function{canonicalize_domain(read_name(FunctionProto::kDomain)), read_name(FunctionProto::kName),
                          read_name(FunctionProto::kOverload),
                          operations.read_attributes(message, FunctionProto::kDefault), &body};
  try {
    for (InnerGraph* const inner : operations.take_subgraphs()) {
      read_graph(context, operations, *inner, inner->layout);
    }
    read_function_body(context, operations, body);
  } catch (ParseError& error) {
    error.message = format_text("in the function {}, {}", quote_name(function.name), error.message);
    throw;
  }
  return function;
}

TopLevelFields read_and_validate_top_level(std::string_view bytes, Model& model) {
  TopLevelFields top_level;
  try {
    top_level = read_top_level(bytes, model);
  } catch (const protozero::end_of_buffer_exception&) {
    throw diagnose_invalid_model(bytes, true);
  } catch (const protozero::exception&) {
    throw diagnose_invalid_model(bytes, false);
  }
  if (top_level.graphs.empty()) throw diagnose_invalid_model(bytes, true);
  if (model.opsets.empty()) {
    // `opset_import` exists since IR version 3 and is serialized after the graph, so truncation removes it.
    if (model.ir_version < 1 || model.ir_version > 2) throw ParseError{"the model is truncated, or imports no opset"};
    model.opsets.push_back({"", 1});
  }
  return top_level;
}

/// Done while reading, because the links and files may have changed by the time that the model is saved.
void resolve_data_files(Layout& layout) {
  ExternalData external_data(layout.file.path());
  for (const std::string_view location : layout.locations) {
    if (layout.data_files.contains(location)) continue;
    const std::optional<std::filesystem::path> file = external_data.resolve_location(location);
    layout.data_files.emplace(layout.retain_string(location), file ? FileStamp(*file) : FileStamp());
  }
}

void parse_model(Model& model, Layout& layout) {
  const TopLevelFields top_level = read_and_validate_top_level(layout.source.bytes, model);
  ReaderContext context{model.program, layout, model.ir_version};
  for (auto& [domain, version] : model.opsets) context.opsets[domain = layout.retain_string(domain)] = version;
  for (Model::Property& property : model.properties)
    property = {layout.retain_string(property.key), layout.retain_string(property.value)};
  try {
    OperationReader operations(context);
    layout.top.message = merge_occurrences(top_level.graphs, layout.merged_graph);
    read_graph(context, operations, model.program.graph, layout.top);
    read_training_info(context, top_level.training_info);
    for (const std::string_view function : top_level.functions) {
      model.program.functions.push_back(read_function(function, context));
    }
  } catch (const protozero::exception&) {
    throw ParseError{"the model is corrupt: its graph is not valid protobuf"};
  }
  resolve_data_files(layout);
}

}  // namespace

Model::Opset read_opset(std::string_view message) {
  const std::int64_t version = find_integer(message, OpsetProto::kVersion);
  return {canonicalize_domain(find_bytes(message, OpsetProto::kDomain)),
          static_cast<int>(std::clamp<std::int64_t>(version, 0, std::numeric_limits<int>::max()))};
}

int Model::get_opset_version(std::string_view domain) const {
  const auto found = std::ranges::find(opsets.rbegin(), opsets.rend(), domain, &Opset::domain);
  return found == opsets.rend() ? 0 : found->version;
}

std::optional<std::string_view> Model::find_metadata(std::string_view key) const {
  const auto found = std::ranges::find(properties.rbegin(), properties.rend(), key, &Property::key);
  return found == properties.rend() ? std::nullopt : std::optional(found->value);
}

bool Model::has_subgraphs() const { return !layout->inner_graphs.empty(); }

std::vector<ValueId> Model::find_sparse_inputs() const {
  std::vector<ValueId> inputs;
  for (const auto& [field, value] : top_layout->inputs) {
    const std::string_view type = find_bytes(get_payload(field), ValueInfoProto::kType);
    if (find_bytes(type, TypeProto::kSparseTensor).data() != nullptr) inputs.push_back(value);
  }
  return inputs;
}

void Model::check_file_unchanged() const {
  if (!layout->file.is_overwritten()) return;
  throw Error(Error::Kind::BadFile,
              escape_for_terminal(layout->source.path) + " has changed since it was read; read it again");
}

Model read_model(Source source) {
  const auto layout = std::make_shared<Layout>();
  layout->source = std::move(source);
  if (!layout->source.path.empty()) layout->file = FileStamp(layout->source.path);
  Model model;
  model.program.storage = layout;
  model.layout = layout.get();
  model.top_layout = &layout->top;
  try {
    parse_model(model, *layout);
  } catch (const ParseError& error) {
    const std::string& path = layout->source.path;
    throw Error(Error::Kind::BadFile, path.empty() ? error.message : escape_for_terminal(path) + ": " + error.message,
                error.node);
  }
  return model;
}

}  // namespace symshape::onnx
