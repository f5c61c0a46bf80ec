#include <array>

#include "api/call.h"
#include "api/declaration_parser.h"
#include "base/format.h"
#include "base/suggest.h"
#include "base/text.h"
#include "commands.h"
#include "contract/document.h"
#include "contract_source.h"

namespace symshape::cli {
namespace {

enum class Format : std::uint8_t { Symshape, Executorch, TensorRT, Torch, Triton, OpenVino };

Format parse_format_name(std::string_view name) {
  constexpr std::array<std::string_view, 6> kNames = {"symshape", "executorch", "tensorrt",
                                                      "torch",    "triton",     "openvino"};
  if (const auto found = find_name(name, kNames)) return static_cast<Format>(*found);
  throw Error(Error::Kind::Usage,
              format_text("no format is named {}; {}", quote_name(name), suggest_name(name, kNames)));
}

void require_usage(bool holds, const char* message) {
  if (!holds) throw Error(Error::Kind::Usage, message);
}

contract::Bindings<std::vector<std::int64_t>> parse_shapes(const std::vector<std::string>& arguments) {
  contract::Bindings<std::vector<std::int64_t>> shapes;
  for (const std::string& text : arguments) {
    for (const ShapeDeclaration& shape : parse_shape_declarations(text, "--opt")) {
      const auto sizes = get_constant_shape(shape);
      if (!sizes) shape.throw_error("--opt takes sizes, as in --opt x=1,3,640,640");
      shapes.emplace_back(shape.name, *sizes);
    }
  }
  return shapes;
}

}  // namespace

ExitStatus run_contract(CommandLine& line) {
  ContractSource source(line);
  std::string format_name = "symshape";
  std::string output;
  bool embed = false;
  std::vector<std::string> constraints;
  std::vector<std::string> optimum;
  line.add_option("--format", "FORMAT", format_name,
                  "symshape (the default), executorch, tensorrt, torch, triton or openvino");
  line.add_output_option(output, "Write to a file");
  line.add_flag("--embed", embed,
                "Write the model with the contract in its metadata; for executorch, add the full contract");
  line.add_repeated_option("--constraint", "WHICH", constraints,
                           "For executorch: inputs (the default), all, none, or axes as in x.3=y.1");
  line.add_repeated_option("--opt", "NAME=SHAPE", optimum, "For tensorrt: the shape to tune for");
  line.parse();
  const Format format = parse_format_name(format_name);
  require_usage(constraints.empty() || format == Format::Executorch, "--constraint is for --format executorch");
  require_usage(optimum.empty() || format == Format::TensorRT, "--opt is for --format tensorrt");
  require_usage(!embed || format == Format::Symshape || format == Format::Executorch, "--embed is not for this format");
  source.load_source();

  const std::string default_name = source.arguments.program.empty() ? "forward" : source.arguments.program;
  const std::string name = source.method.empty() ? default_name : source.method;
  if (embed && format == Format::Symshape) {
    require_usage(source.model && !output.empty(), "--embed needs an ONNX model and -o OUT.onnx");
    source.arguments.save_output(source.arguments.run_analysis(*source.model).embed_contract(name), output);
    return kSuccess;
  }
  contract::Contract contract =
      source.stored ? *source.stored : source.arguments.run_analysis(*source.model).contract(name);
  if (!source.method.empty()) contract = contract::Contract({{get_spec(contract.method(source.method))}});

  Exported exported;
  if (format == Format::Symshape) exported.text = contract.json();
  if (format == Format::TensorRT) exported = to_tensorrt(contract.method(), parse_shapes(optimum));
  if (format == Format::Torch) exported = to_torch(contract.method());
  if (format == Format::Triton) exported = to_triton(contract.method());
  if (format == Format::OpenVino) exported = to_openvino(contract.method());
  if (format == Format::Executorch) {
    if (constraints.empty()) constraints = {"inputs"};
    exported = to_executorch(contract, {{{"", constraints}}, embed});
  }
  for (const std::string& note : exported.notes) print_error("note: " + note);
  source.arguments.save_output(exported.text, output.empty() ? std::string(kStandardOutput) : output,
                               source.model ? source.model->data_files() : std::vector<std::string>());
  return kSuccess;
}

}  // namespace symshape::cli
