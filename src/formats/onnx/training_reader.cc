#include "formats/onnx/training_reader.h"

#include "base/format.h"
#include "formats/onnx/parse_error.h"

namespace symshape::onnx {
namespace {

constexpr std::string_view kTrainingDomain = "ai.onnx.preview.training";

class TrainingReader {
 public:
  explicit TrainingReader(ReaderContext& context) : context_(context), layout_(context.layout) {}

  void scan_training_info(std::string_view message) {
    while (!message.empty()) {
      const auto [tag, payload, field] = consume_field(message);
      if (tag == TrainingInfoProto::kInitialization || tag == TrainingInfoProto::kAlgorithm) {
        scan_graph(payload, 0);
      } else if (tag == TrainingInfoProto::kInitializationBinding || tag == TrainingInfoProto::kUpdateBinding) {
        const auto [variable, value] = read_entry(payload);
        is_assigned_[variable] = true;
        add_name(value);
      }
    }
  }

  /// Gradient names the tensors that it differentiates in string attributes.
  void scan_gradient(std::string_view node) {
    if (find_bytes(node, NodeProto::kOpType) != "Gradient" || find_bytes(node, NodeProto::kDomain) != kTrainingDomain)
      return;
    for (FieldCursor attributes(node); attributes.next(NodeProto::kAttribute);) {
      for (std::string_view rest = attributes.read_bytes(); !rest.empty();) {
        const auto [tag, payload, field] = consume_field(rest);
        if (tag == AttributeProto::kString || tag == AttributeProto::kStrings) add_name(payload);
      }
    }
  }

  void record_names() {
    if (is_assigned_.empty()) return;
    for (const auto& [name, is_assigned] : is_assigned_) layout_.training_names.push_back(layout_.retain_string(name));
    for (ValueId id = layout_.top.first_value; id < layout_.top.end_value; ++id) {
      Value& value = context_.program.values[id];
      const auto found = is_assigned_.find(value.name);
      if (found == is_assigned_.end()) continue;
      layout_.referenced_values.push_back(id);
      if (found->second && value.constant != nullptr) {
        value.constant = layout_.arena.make(Constant{.dtype = value.constant->dtype, .dims = value.constant->dims});
      }
    }
  }

 private:
  void add_name(std::string_view name) { is_assigned_.try_emplace(name, false); }

  void scan_graph(std::string_view message, int depth) {
    if (depth > kMaxNesting) throw ParseError{format_text("graphs are nested more than {} deep", kMaxNesting)};
    while (!message.empty()) {
      const auto [tag, payload, field] = consume_field(message);
      if (tag == GraphProto::kNode) {
        scan_node(payload, depth);
      } else if (tag == GraphProto::kInitializer) {
        add_name(context_.tensors.read(payload).name);
      } else if (tag == GraphProto::kSparseInitializer) {
        add_name(context_.tensors.read_sparse(payload).name);
      } else if (tag == GraphProto::kInput || tag == GraphProto::kOutput) {
        add_name(read_entry(payload).first);
      } else if (tag == GraphProto::kQuantizationAnnotation) {
        for_each_annotated_name(payload, [&](std::string_view name) { add_name(name); });
      }
    }
  }

  void scan_node(std::string_view message, int depth) {
    scan_gradient(message);
    while (!message.empty()) {
      const auto [tag, payload, field] = consume_field(message);
      if (tag == NodeProto::kInput || tag == NodeProto::kOutput) add_name(payload);
      if (tag == NodeProto::kAttribute) scan_attribute(payload, depth);
    }
  }

  void scan_attribute(std::string_view message, int depth) {
    while (!message.empty()) {
      const auto [tag, payload, field] = consume_field(message);
      if (tag == AttributeProto::kGraph || tag == AttributeProto::kGraphs) {
        scan_graph(payload, depth + 1);
      } else if (tag == AttributeProto::kTensor || tag == AttributeProto::kTensors) {
        context_.tensors.read(payload);
      } else if (tag == AttributeProto::kSparseTensor || tag == AttributeProto::kSparseTensors) {
        context_.tensors.read_sparse(payload);
      }
    }
  }

  ReaderContext& context_;
  Layout& layout_;
  /// Every name that occurs, and whether a binding assigns to it.
  BytesMap<bool> is_assigned_;
};

}  // namespace

void read_training_info(ReaderContext& context, std::span<const std::string_view> messages) {
  TrainingReader reader(context);
  for (const std::string_view message : messages) reader.scan_training_info(message);
  if (context.opsets.contains(kTrainingDomain)) {
    for (const std::string_view node : context.layout.top.nodes) reader.scan_gradient(get_payload(node));
  }
  reader.record_names();
}

}  // namespace symshape::onnx
