#include "language/annotation.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>

namespace symshape::language {
namespace {

using Element = Annotation::Element;
constexpr std::array<std::string_view, 7> kUnconstrainedTypes = {"Any",   "object", "list",    "List",
                                                                 "tuple", "Tuple",  "Sequence"};

class AnnotationReader {
 public:
  explicit AnnotationReader(Compiler& compiler) : compiler_(compiler) {}

  Annotation read(const AstNode& syntax) {
    if (--remaining_nodes_ < 0)
      throw SyntaxError("the type annotation is recursive or has more than 64 nodes", syntax.position);
    if (syntax.kind == AstNode::Kind::Arithmetic) return read_union(syntax.operands);
    if (syntax.kind == AstNode::Kind::Subscript)
      return read_generic(get_unqualified_name(syntax.operands[0]), syntax.operands[1]);
    if (syntax.kind == AstNode::Kind::String) {
      TokenStream tokens(syntax.text, TokenStream::Layout::Expression, syntax.position);
      return read(parse_expression(tokens));
    }
    const auto alias = compiler_.symbol_table().globals.find(get_dotted_name(syntax));
    if (alias != compiler_.symbol_table().globals.end() && alias->second.kind == GlobalBinding::Kind::Constant) {
      return read(compiler_.parse_global_value(alias->second));
    }
    const std::string name = get_unqualified_name(syntax);
    if (name == "int") return {Element::Int};
    if (name == "float") return {Element::Float};
    if (name == "bool") return {Element::Bool};
    if (name == "str") return {Element::Text};
    if (name == "Contents")
      throw SyntaxError("Contents requires a type argument, as in Contents[list[int]]", syntax.position);
    // An unresolved name might be an alias of Contents, which changes the value that the parameter receives.
    if (syntax.kind != AstNode::Kind::None && std::ranges::count(kUnconstrainedTypes, name) == 0) {
      throw SyntaxError("unknown type; annotate a tensor as list[int], or use Any", syntax.position);
    }
    return {};
  }

 private:
  std::string get_unqualified_name(const AstNode& name) const {
    const std::string qualified = compiler_.symbol_table().get_qualified_name(name);
    return qualified.substr(qualified.rfind('.') + 1);
  }

  Annotation read_union(std::span<const AstNode> members) {
    std::optional<Annotation> result;
    for (const AstNode& member : members) {
      if (member.kind == AstNode::Kind::None) continue;
      const Annotation next = read(member);
      const auto is_numeric = [](Element e) { return e != Element::Any && e != Element::Text; };
      if (!result) {
        result = next;
      } else if (result->depth == next.depth && is_numeric(result->element) && is_numeric(next.element)) {
        result->element = Element::Number;
      } else {
        result = Annotation{};
      }
    }
    Annotation joined = result.value_or(Annotation{});
    joined.is_optional = joined.is_optional || std::ranges::count(members, AstNode::Kind::None, &AstNode::kind) != 0;
    return joined;
  }

  Annotation read_generic(const std::string& name, const AstNode& index) {
    const bool has_multiple_arguments = index.kind == AstNode::Kind::Tuple && !index.operands.empty();
    const std::span<const AstNode> members = has_multiple_arguments ? std::span(index.operands) : std::span(&index, 1);
    if (name == "Union") return read_union(members);
    if (name == "Literal") return {};
    Annotation inner = read(members[0]);
    const bool is_tuple = name == "tuple" || name == "Tuple";
    if (name == "Optional") {
      inner.is_optional = true;
    } else if (name == "Contents") {
      inner.is_contents = true;
    } else if (is_tuple || name == "list" || name == "List" || name == "Sequence") {
      inner = {inner.element, inner.depth + 1};
      if (is_tuple && members.back().kind != AstNode::Kind::None && inner.depth > 1) inner.tuple_size = members.size();
    } else if (name != "Annotated") {
      return {};
    }
    return inner;
  }

  Compiler& compiler_;
  int remaining_nodes_ = 64;
};

}  // namespace

Annotation read_annotation(Compiler& compiler, const std::optional<AstNode>& syntax) {
  return syntax ? AnnotationReader(compiler).read(*syntax) : Annotation{};
}

}  // namespace symshape::language
