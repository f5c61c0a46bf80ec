#include "formats/pt2/reader.h"

#include <algorithm>
#include <memory>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "base/checked.h"
#include "base/format.h"
#include "base/text.h"
#include "formats/pt2/archive.h"
#include "formats/pt2/constants.h"
#include "formats/pt2/graph_reader.h"
#include "formats/pt2/limits.h"
#include "symshape/error.h"

namespace symshape::pt2 {
namespace {

constexpr std::int64_t kSchemaVersion = 8;
/// ExecuTorch numbers its copy of the schema separately.
constexpr std::int64_t kExirSchemaVersion = 5;

/// Where the program is within the archive.
struct ProgramLocation {
  std::string entry;
  std::string directory;
  std::string model;
};

std::vector<ProgramLocation> list_programs(const Archive& archive) {
  constexpr std::string_view kModels = "models/";
  constexpr std::string_view kSuffix = ".json";
  std::vector<ProgramLocation> found;
  bool is_compiled = false;
  for (const auto& [name, entry] : archive.entries()) {
    // The layout of PyTorch up to 2.7, and of `executorch.exir.save`.
    if (name == "serialized_exported_program.json") return {{name, "", "model"}};
    const std::string directory = name.substr(0, name.find('/') + 1);
    const std::string_view rest = std::string_view(name).substr(directory.size());
    is_compiled = is_compiled || rest.starts_with("data/aotinductor/");
    if (!rest.starts_with(kModels) || !rest.ends_with(kSuffix)) continue;
    found.push_back(
        {name, directory, std::string(rest.substr(kModels.size(), rest.size() - kModels.size() - kSuffix.size()))});
  }
  if (!found.empty()) return found;
  throw_bad_file(is_compiled ? "this is an AOTInductor package, which holds compiled code and no graph; save the "
                               "ExportedProgram that it was compiled from with torch.export.save"
                             : "this zip archive holds no exported program; save one with torch.export.save");
}

/// The default is the only program, or the one that `torch.export.load` returns.
ProgramLocation locate_program(const Archive& archive, std::string_view requested) {
  constexpr std::size_t kMaxListedNames = 8;
  const std::vector<ProgramLocation> programs = list_programs(archive);
  if (requested.empty() && programs.size() == 1) return programs.front();
  const auto found = std::ranges::find(programs, requested.empty() ? "model" : requested, &ProgramLocation::model);
  if (found != programs.end()) return *found;
  std::vector<std::string> names;
  for (const ProgramLocation& program : programs | std::views::take(kMaxListedNames))
    names.push_back(quote_name(program.model));
  if (programs.size() > names.size()) names.emplace_back("...");
  throw Error(Error::Kind::Usage, requested.empty()
                                      ? format_text("the archive holds {} programs ({}); select one with --program",
                                                    programs.size(), join_text(names, ", "))
                                      : format_text("the archive has no program named {}; it holds {}",
                                                    quote_name(requested), join_text(names, ", ")));
}

/// Strides, module paths and other unused fields are more than half of a program's JSON values.
bool is_unused(std::span<const std::string_view> parents, std::string_view key) {
  if (parents.size() < 2) return false;
  const std::string_view grandparent = parents[parents.size() - 2];
  if (grandparent == "tensor_values") return key != "sizes" && key != "dtype";
  if (parents.size() > 2 && parents[parents.size() - 3] == "nodes" && parents.back() == "metadata")
    return key != "stack_trace";
  return key == "hint" && parents.back() == "as_expr";
}

/// Owns the memory that a Program's views point into.
struct ProgramStorage {
  ProgramStorage(std::string text, std::string_view name) : json(std::move(text), get_json_options(name, is_unused)) {}

  JsonDocument json;
  Arena arena;
};

/// Reads a signature's input or output specs, which correspond by index to the graph's `count` inputs or outputs.
std::vector<Json> read_specs(const Json& list, std::size_t count) {
  std::vector<Json> specs;
  for (const Json& item : list.items()) specs.push_back(item.get_only_member());
  if (specs.size() != count)
    throw_bad_file(format_text("the program's {} do not match its graph", quote_name(list.key())));
  return specs;
}

std::vector<UserInput> read_user_inputs(const Json& graph, std::span<const Json> specs) {
  const JsonIndex tensors(&graph["tensor_values"]);
  const JsonIndex integers(graph.find("sym_int_values"));
  const std::span<const Json> arguments = graph["inputs"].items();
  std::vector<UserInput> inputs;
  for (std::size_t index = 0; index < specs.size(); ++index) {
    if (specs[index].key() != "user_input" && specs[index].key() != "constant_input") continue;
    UserInput& input =
        inputs.emplace_back(UserInput{get_referenced_name(arguments[index].get_only_member()).value_or("")});
    if (const Json* tensor = tensors.find(input.name)) {
      input.sizes = (*tensor)["sizes"].items();
    } else if (const Json* integer = integers.find(input.name)) {
      input.sizes = {integer, 1};
      input.is_integer = true;
    }
  }
  return inputs;
}

/// The name under which the archive keeps the contents of a buffer or a constant.
std::optional<std::string_view> get_stored_name(const Json& spec) {
  if (spec.key() == "buffer") return spec["buffer_name"].text();
  if (spec.key() == "tensor_constant") return spec["tensor_constant_name"].text();
  return std::nullopt;
}

/// The shape of a parameter, a buffer or a constant.
Constant make_stored_constant(const Value& value, Arena& arena) {
  std::vector<std::int64_t> dims;
  for (const DeclaredDim& dim : value.declared->dims) dims.push_back(dim.size);
  if (std::ranges::count(dims, -1) != 0)
    throw_bad_file(format_text("the weight {} has no fixed shape", quote_name(value.name)));
  return {.dtype = value.declared->dtype, .dims = arena.copy(dims)};
}

class ProgramReader {
 public:
  ProgramReader(std::string_view bytes, std::string_view program)
      : archive_(bytes),
        location_(locate_program(archive_, program)),
        storage_(std::make_shared<ProgramStorage>(archive_.read(location_.entry), location_.entry)),
        constants_(archive_, location_.directory, location_.model, storage_->arena) {}

  Program read() && {
    const Json& root = storage_->json.root();
    if (const std::int64_t version = root["schema_version"]["major"].integer();
        version != (root.find("dialect") == nullptr ? kSchemaVersion : kExirSchemaVersion)) {
      throw_bad_file(
          format_text("the program has schema version {}, and only {} can be read ({} from executorch.exir.save)",
                      version, kSchemaVersion, kExirSchemaVersion));
    }
    const Json& graph = root["graph_module"]["graph"];
    const Json& signature = root["graph_module"]["signature"];
    const std::vector<Json> input_specs = read_specs(signature["input_specs"], graph["inputs"].items().size());
    SizeTranslator sizes(root, read_user_inputs(graph, input_specs), storage_->arena);

    GraphReader graphs(program_, storage_->arena, sizes);
    graph_ = graphs.read(graph);
    keep_user_outputs(read_specs(signature["output_specs"], graph_.outputs.size()));
    separate_weights(input_specs, graphs);
    for (const std::string_view code : sizes.unparsed_guards()) graphs.add_unparsed_guard(code, graph_);
    program_.graph = graph_.build(storage_->arena);
    program_.format = Program::Format::Pt2;
    program_.declared_conditions = sizes.conditions();
    program_.dim_aliases = sizes.dim_aliases();
    program_.operation_count = graphs.operation_count();
    program_.storage = storage_;
    return std::move(program_);
  }

 private:
  void keep_user_outputs(std::span<const Json> specs) {
    const std::vector<ValueId> outputs = std::exchange(graph_.outputs, {});
    for (std::size_t index = 0; index < specs.size(); ++index) {
      const Json& spec = specs[index];
      if (spec.key() == "buffer_mutation") constants_.exclude_tensor(spec["buffer_name"].text());
      const bool is_returned = spec.key() == "user_output" || spec.key() == "loss_output";
      if (is_returned && outputs[index] != kNoValue) graph_.outputs.push_back(outputs[index]);
    }
  }

  /// The archive passes weights as inputs. A token, which only orders side effects, counts as an empty weight.
  void separate_weights(std::span<const Json> specs, GraphReader& graphs) {
    std::vector<bool> used(program_.values.size());
    for (const Node& node : graph_.nodes) {
      for (const ValueId input : node.inputs) used[input] = true;
    }
    const std::vector<ValueId> inputs = std::exchange(graph_.inputs, {});
    for (std::size_t index = 0; index < specs.size(); ++index) {
      const std::optional<std::string_view> name = get_stored_name(specs[index]);
      if (name && inputs[index] != kNoValue && graphs.is_written(inputs[index])) constants_.exclude_tensor(*name);
    }
    for (std::size_t index = 0; index < specs.size(); ++index) {
      const ValueId id = inputs[index];
      if (id == kNoValue) continue;
      Value& value = program_.values[id];
      if (value.declared == nullptr)
        throw_bad_file(format_text("the input {} has no recorded shape", quote_name(value.name)));
      if (specs[index].key() == "user_input") {
        graph_.inputs.push_back(id);
        continue;
      }
      Constant constant = make_stored_constant(value, storage_->arena);
      // Float buffers are weights, as parameters are.
      const bool is_weight = specs[index].key() == "buffer" && !is_integer_or_bool(constant.dtype);
      const std::optional<std::string_view> name = get_stored_name(specs[index]);
      if (name && used[id] && !is_weight) constants_.decode_tensor(*name, constant);
      value.constant = storage_->arena.make(constant);
      graph_.initializers.push_back(id);
    }
  }

  Archive archive_;
  const ProgramLocation location_;
  const std::shared_ptr<ProgramStorage> storage_;
  ConstantReader constants_;
  Program program_;
  GraphBuilder graph_;
};

}  // namespace

bool is_archive(std::string_view bytes) { return bytes.starts_with("PK\x03\x04"); }

Program read_program(std::string_view bytes, std::string_view path, std::string_view program) {
  const std::string prefix = path.empty() ? "" : escape_for_terminal(path) + ": ";
  try {
    return ProgramReader(bytes, program).read();
  } catch (const ArithmeticError& error) {
    throw_bad_file(format_text("{}in a size that the program records, {}", prefix, error.what()));
  } catch (const Error& error) {
    throw Error(error.kind(), prefix + error.what());
  }
}

}  // namespace symshape::pt2
