#include "language/alias_analysis.h"

#include <bit>
#include <span>
#include <utility>

#include "base/format.h"
#include "language/builtins.h"

namespace symshape::language {
namespace {

using Op = IrNode::Op;

/// The analysis stops without a diagnostic at these limits. Visits are counted over the whole file.
constexpr int kMaxVisits = 1'000'000;
constexpr int kMaxNesting = 400;

/// Bit masks with one bit for each parameter of the registered function.
struct InputAliases {
  InputAliases& operator|=(InputAliases other) {
    return *this = {self_mask | other.self_mask, item_mask | other.item_mask, nested_mask | other.nested_mask};
  }
  /// The aliases of a new list that contains this value.
  InputAliases wrap_in_list() const { return {0, self_mask | item_mask, nested_mask | item_mask}; }
  /// The aliases of an item of this value.
  InputAliases get_item() const { return {item_mask, nested_mask, nested_mask}; }

  /// The inputs that the value may alias, or be an item of.
  std::uint64_t self_mask = 0;
  /// The inputs that its items may alias, and those that more deeply nested items may alias.
  std::uint64_t item_mask = 0;
  std::uint64_t nested_mask = 0;
};

using Locals = std::vector<InputAliases>;

class AliasAnalysis {
 public:
  AliasAnalysis(const Module& module, std::vector<Diagnostic>& diagnostics)
      : module_(module), diagnostics_(diagnostics) {}

  void check_entry(const EntryPoint& entry) {
    Locals inputs;
    for (const ParameterBinding& binding : entry.parameters) {
      const std::uint64_t bit = std::uint64_t{1} << inputs.size();
      const bool is_nested_list = binding.type.depth > 1 || binding.role == ParameterBinding::Role::RemainingInputs;
      const bool is_list = is_nested_list || binding.type.depth > 0 ||
                           (binding.role == ParameterBinding::Role::Input && !binding.type.is_contents);
      inputs.push_back({is_list ? bit : 0, is_nested_list ? bit : 0});
    }
    entry_ = &module_.functions[entry.function_index];
    analyze_call(*entry_, std::move(inputs));
  }

 private:
  struct Frame {
    Locals locals;
    InputAliases returned;
    const CompiledFunction* routine;
    /// Null for the registered function.
    Frame* caller;
  };

  InputAliases analyze_call(const CompiledFunction& routine, Locals arguments) {
    for (const Frame* active = frame_; active != nullptr; active = active->caller) {
      if (active->routine == &routine) return {};
    }
    arguments.resize(routine.locals.size());
    Frame callee{std::move(arguments), {}, &routine, frame_};
    frame_ = &callee;
    visit_code(routine.body);
    frame_ = callee.caller;
    return callee.returned;
  }

  void add_warning(std::uint64_t inputs, const IrNode& code, std::string_view verb) {
    if (inputs == 0) return;
    const std::string& name = entry_->locals[std::countr_zero(inputs)];
    diagnostics_.push_back(
        {code.position, format_text("this {} the input list '{}'; use a copy, as list({})", verb, name, name), true});
  }

  InputAliases visit_code(const IrNode& code) {
    if (visit_count_ == kMaxVisits || depth_ == kMaxNesting) return {};
    ++visit_count_;
    ++depth_;
    const InputAliases result = analyze_code(code);
    --depth_;
    return result;
  }

  Locals visit_operands(const IrNode& code) {
    Locals values;
    for (const IrNode& operand : code.operands) values.push_back(visit_code(operand));
    return values;
  }

  static InputAliases merge_aliases(std::span<const InputAliases> values) {
    InputAliases all;
    for (const InputAliases value : values) all |= value;
    return all;
  }

  static InputAliases copy_shallow(InputAliases list) { return {0, list.item_mask, list.nested_mask}; }

  void merge_locals(const Locals& other) {
    for (std::size_t i = 0; i < other.size(); ++i) frame_->locals[i] |= other[i];
  }

  void assign_target(const IrNode& target, InputAliases value) {
    if (target.op == Op::Local) {
      frame_->locals[target.index] = value;
    } else if (target.op == Op::Index) {
      add_warning(visit_operands(target)[0].self_mask, target, "changes");
    } else {
      for (const IrNode& part : target.operands)
        assign_target(part, target.op == Op::Tuple ? value.get_item() : value.wrap_in_list());
    }
  }

  InputAliases analyze_builtin(const IrNode& code) {
    const Locals arguments = visit_operands(code);
    const std::string_view name = code.builtin->name;
    if (code.builtin->mutates_receiver) add_warning(arguments[0].self_mask, code, "changes");
    if (name == "enumerate" || name == "zip") return copy_shallow(merge_aliases(arguments)).wrap_in_list();
    return name == "list" || name == "tuple" || name == "reversed" || name == ".copy" ? copy_shallow(arguments[0])
                                                                                      : InputAliases{};
  }

  void analyze_if(const IrNode& code) {
    visit_code(code.operands[0]);
    Locals other = frame_->locals;
    visit_code(code.operands[1]);
    std::swap(other, frame_->locals);
    visit_code(code.operands[2]);
    merge_locals(other);
  }

  /// Two iterations, so that the second sees the assignments of the first.
  void analyze_loop(const IrNode& code) {
    const InputAliases sequence = visit_code(code.operands[0]);
    for (int iteration = 0; iteration < 2; ++iteration) {
      const Locals before = frame_->locals;
      if (code.op == Op::For) assign_target(code.operands[1], sequence.get_item());
      visit_code(code.operands.back());
      merge_locals(before);
    }
  }

  InputAliases analyze_code(const IrNode& code) {
    const std::vector<IrNode>& operands = code.operands;
    switch (code.op) {
      case Op::Local:
        return frame_->locals[code.index];
      case Op::Call:
        return analyze_call(module_.functions[code.index], visit_operands(code));
      case Op::Builtin:
        return analyze_builtin(code);
      case Op::Or:
        return merge_aliases(visit_operands(code));
      case Op::Conditional:
        return merge_aliases(std::span<const InputAliases>(visit_operands(code)).subspan(1));
      case Op::Index:
      case Op::Starred:
        return visit_operands(code)[0].get_item();
      case Op::Slice:
      case Op::Arithmetic:
        return copy_shallow(merge_aliases(visit_operands(code)));
      case Op::List:
      case Op::Tuple:
        return merge_aliases(visit_operands(code)).wrap_in_list();
      case Op::If:
        analyze_if(code);
        break;
      case Op::For:
      case Op::While:
        analyze_loop(code);
        break;
      case Op::Assign: {
        const InputAliases value = visit_code(operands[0]);
        for (const IrNode& target : std::span(operands).subspan(1)) assign_target(target, value);
        break;
      }
      case Op::AugmentedAssign:
        add_warning(visit_operands(code)[0].self_mask, code, "changes");
        if (operands[0].op == Op::Index) assign_target(operands[0], {});
        break;
      case Op::Return: {
        const InputAliases value = visit_code(operands[0]);
        frame_->returned |= value;
        if (frame_->caller == nullptr) add_warning(value.self_mask | value.item_mask, operands[0], "returns");
        break;
      }
      default:
        visit_operands(code);
    }
    return {};
  }

  const Module& module_;
  std::vector<Diagnostic>& diagnostics_;
  const CompiledFunction* entry_ = nullptr;
  Frame* frame_ = nullptr;
  int visit_count_ = 0;
  int depth_ = 0;
};

}  // namespace

void check_aliasing(const Module& module, std::span<const RuleSignature> rules, std::vector<Diagnostic>& diagnostics) {
  AliasAnalysis analysis(module, diagnostics);
  for (const RuleSignature& rule : rules) {
    analysis.check_entry(rule.entry);
    if (rule.upper) analysis.check_entry(*rule.upper);
  }
}

}  // namespace symshape::language
