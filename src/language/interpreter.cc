#include "language/interpreter.h"

#include <algorithm>
#include <utility>

#include "base/format.h"
#include "language/builtins.h"
#include "language/operations.h"
#include "shapes/operands.h"

namespace symshape::language {
namespace {

using Op = IrNode::Op;
using Kind = Object::Kind;

/// The iteration limit of a `while` loop whose condition the constraints do not decide.
constexpr int kMaxSymbolicIterations = 64;

/// Interprets the body of one function call.
class Interpreter {
 public:
  Interpreter(SymbolicExecutor& executor, const CompiledFunction& function)
      : executor_(executor), function_(function) {}

  ControlFlow run_block(const IrNode& block) {
    return executor_.run_catching_unreachable([&] {
      ControlFlow flow = ControlFlow::Next;
      for (auto next = block.operands.begin(); flow == ControlFlow::Next && next != block.operands.end(); ++next) {
        const std::uint32_t outer = executor_.enter_node(next->position);
        flow = run_statement(*next);
        executor_.leave_node(outer);
      }
      return flow;
    });
  }

 private:
  // Expressions.

  Object evaluate(const IrNode& code) {
    if (code.op == Op::Literal) return code.literal;
    if (code.op == Op::Local) {
      const Object& value = executor_.state().locals[code.index];
      if (value.kind != Kind::Unbound && value.kind != Kind::Phi) return value;
    }
    const std::uint32_t outer = executor_.enter_node(code.position);
    const Object value = evaluate_operation(code);
    executor_.leave_node(outer);
    return value;
  }

  Cond evaluate_condition(const IrNode& code) {
    return executor_.decide_condition(evaluate_truth(executor_, evaluate(code)));
  }

  Objects evaluate_operands(const IrNode& code) {
    executor_.consume_steps(code.operands.size());
    Objects values;
    for (const IrNode& operand : code.operands) {
      if (operand.op == Op::Starred) {
        const Objects items = copy_items(executor_, evaluate(operand.operands[0]));
        values.insert(values.end(), items.begin(), items.end());
      } else {
        values.push_back(evaluate(operand));
      }
    }
    return values;
  }

  /// Recursion passes through here twice for each call in a rule. Its helpers are not inlined, to keep the frame small.
  Object evaluate_operation(const IrNode& code) {
    const std::vector<IrNode>& operands = code.operands;
    switch (code.op) {
      case Op::Local:
        return resolve_local(code.index);
      case Op::Call:
        return call_function(executor_, code.index, evaluate_operands(code));
      case Op::Builtin:
        return code.builtin->call(executor_, evaluate_operands(code));
      case Op::Negate:
        return negate(as_number(evaluate(operands[0])));
      case Op::Not:
        return !evaluate_truth(executor_, evaluate(operands[0]));
      case Op::Arithmetic:
        return evaluate_arithmetic(operands);
      case Op::Comparison:
        return evaluate_comparison_chain(evaluate(operands[0]), std::span(operands).subspan(1));
      case Op::And:
      case Op::Or:
        return evaluate_short_circuit(code);
      case Op::Conditional:
        return evaluate_branches(
            evaluate_condition(operands[0]), [&] { return evaluate(operands[1]); },
            [&] { return evaluate(operands[2]); });
      case Op::Index: {
        const Object sequence = evaluate(operands[0]);
        return get_item(sequence, evaluate(operands[1]));
      }
      case Op::Slice: {
        const Objects parts = evaluate_operands(code);
        return slice_sequence(executor_, parts[0], parts[1], parts[2], parts[3]);
      }
      case Op::List:
        return executor_.make_object(Kind::List, evaluate_operands(code));
      case Op::Tuple:
        return executor_.make_object(Kind::Tuple, evaluate_operands(code));
      case Op::Format:
        return evaluate_format_string(code);
      default:
        return evaluate_block_expression(code);
    }
  }

  [[gnu::noinline]] Object evaluate_format_string(const IrNode& code) {
    String text;
    for (const Object& part : evaluate_operands(code)) append_string(executor_, part, text);
    return executor_.make_object(std::move(text));
  }

  [[gnu::noinline]] Object resolve_local(std::uint32_t index) {
    const Object value = executor_.resolve_phi(executor_.state().locals[index]);
    if (value.kind == Kind::Unbound)
      throw RuleError{format_text("local variable '{}' is read before assignment", function_.locals[index])};
    return executor_.state().locals[index] = value;
  }

  [[gnu::noinline]] Object evaluate_block_expression(const IrNode& code) {
    if (run_block(code.operands[0]) == ControlFlow::Unreachable) throw UnreachablePath{};
    const Object value = evaluate(code.operands[1]);
    executor_.state().locals[code.operands[1].index] = {};
    return value;
  }

  [[gnu::noinline]] Object get_item(const Object& sequence, const Object& index) {
    const std::size_t position = resolve_index(executor_, index, executor_.get_items(sequence).size());
    return executor_.get_items(sequence)[position];
  }

  [[gnu::noinline]] Object evaluate_arithmetic(std::span<const IrNode> operands) {
    executor_.consume_steps(operands.size());
    Object value = evaluate(operands[0]);
    for (const IrNode& next : operands.subspan(1))
      value = apply_arithmetic(executor_, value, next.joined_by, evaluate(next));
    return value;
  }

  template <class IfTrue, class IfFalse>
  Object evaluate_branches(Cond decided, IfTrue if_true, IfFalse if_false) {
    if (decided.node() == nullptr) return decided.is_true() ? if_true() : if_false();
    const auto make_branch = [&](auto value) {
      return [this, value] {
        const Object result = value();
        executor_.state().result = result;
        return ControlFlow::Next;
      };
    };
    if (executor_.fork_and_merge(decided, make_branch(if_true), make_branch(if_false)) == ControlFlow::Unreachable)
      throw UnreachablePath{};
    return executor_.resolve_phi(std::exchange(executor_.state().result, {}));
  }

  [[gnu::noinline]] Object evaluate_short_circuit(const IrNode& code) {
    const bool is_and = code.op == Op::And;
    const Object left = evaluate(code.operands[0]);
    const auto evaluate_left = [&] { return left.kind == Kind::Bool ? Object(Cond(!is_and)) : left; };
    const auto evaluate_rest = [&] { return evaluate(code.operands[1]); };
    const Cond holds = executor_.decide_condition(evaluate_truth(executor_, left));
    return is_and ? evaluate_branches(holds, evaluate_rest, evaluate_left)
                  : evaluate_branches(holds, evaluate_left, evaluate_rest);
  }

  [[gnu::noinline]] Object evaluate_comparison_chain(const Object& left, std::span<const IrNode> rest) {
    const Object right = evaluate(rest[0]);
    const Cond holds = apply_comparison(executor_, left, rest[0].joined_by, right);
    if (rest.size() == 1) return holds;
    const auto evaluate_rest = [&] {
      const std::uint32_t outer = executor_.enter_node(rest[1].position);
      const Object value = evaluate_comparison_chain(right, rest.subspan(1));
      executor_.leave_node(outer);
      return value;
    };
    return evaluate_branches(executor_.decide_condition(holds), evaluate_rest, [] { return Object(Cond(false)); });
  }

  // Statements.

  ControlFlow run_statement(const IrNode& code) {
    const std::vector<IrNode>& operands = code.operands;
    switch (code.op) {
      case Op::Assign: {
        const Object value = evaluate(operands[0]);
        for (const IrNode& target : std::span(operands).subspan(1)) assign_target(target, value);
        return ControlFlow::Next;
      }
      case Op::AugmentedAssign:
        run_augmented_assignment(operands[0], operands[1]);
        return ControlFlow::Next;
      case Op::If:
        return executor_.fork_and_merge(
            evaluate_condition(operands[0]), [&] { return run_block(operands[1]); },
            [&] { return run_block(operands[2]); });
      case Op::For:
        return run_for(code);
      case Op::While:
        return run_while(code);
      case Op::Assert:
        return run_assert(operands[0], operands[1]);
      case Op::Return: {
        const Object value = evaluate(operands[0]);
        executor_.state().result = value;
        executor_.state().locals.clear();
        return ControlFlow::Return;
      }
      case Op::Break:
        return ControlFlow::Break;
      case Op::Continue:
        return ControlFlow::Continue;
      default:
        evaluate(code);
        return ControlFlow::Next;
    }
  }

  void assign_target(const IrNode& target, const Object& value) {
    executor_.consume_steps(1);
    if (target.op == Op::Local) {
      executor_.state().locals[target.index] = value;
    } else if (target.op == Op::Index) {
      const Object list = evaluate(target.operands[0]);
      store_item(list, evaluate(target.operands[1]), value);
    } else {
      unpack_sequence(target.operands, copy_items(executor_, value));
    }
  }

  void store_item(const Object& list, const Object& index, const Object& value) {
    const std::size_t position = resolve_index(executor_, index, executor_.get_items(list).size());
    executor_.get_mutable_items(list)[position] = value;
  }

  void unpack_sequence(std::span<const IrNode> targets, const Objects& items) {
    const bool starred = std::ranges::count(targets, Op::Starred, &IrNode::op) != 0;
    const std::size_t named = targets.size() - (starred ? 1 : 0);
    executor_.require_no_exception(starred ? items.size() >= named : items.size() == named,
                                   {"cannot unpack {} items into {}", items.size(), named});
    auto next = items.begin();
    for (const IrNode& target : targets) {
      if (target.op == Op::Starred) {
        const auto first = std::exchange(next, next + static_cast<std::ptrdiff_t>(items.size() - named));
        assign_target(target.operands[0], executor_.make_object(Kind::List, Objects(first, next)));
      } else {
        assign_target(target, *next++);
      }
    }
  }

  void run_augmented_assignment(const IrNode& target, const IrNode& operand) {
    const Objects subscript = target.op == Op::Index ? evaluate_operands(target) : Objects();
    Object value = subscript.empty() ? evaluate(target) : get_item(subscript[0], subscript[1]);
    const Object right = evaluate(operand);
    if (value.kind == Kind::List) {
      // Unlike `+`, `+=` mutates the list and accepts any sequence.
      const Object other =
          right.is_sequence() ? executor_.make_object(Kind::List, copy_items(executor_, right)) : right;
      Objects items = copy_items(executor_, apply_arithmetic(executor_, value, operand.joined_by, other));
      executor_.get_mutable_items(value) = std::move(items);
    } else {
      value = apply_arithmetic(executor_, value, operand.joined_by, right);
    }
    if (subscript.empty()) {
      assign_target(target, value);
    } else {
      store_item(subscript[0], subscript[1], value);
    }
  }

  /// Calls `iteration` until it returns Break.
  template <class Iteration>
  ControlFlow run_loop(Iteration iteration) {
    const SymbolicExecutor::Checkpoint start = executor_.make_checkpoint();
    ControlFlow flow = ControlFlow::Next;
    while (flow == ControlFlow::Next) {
      executor_.consume_steps(1);
      const SymbolicExecutor::Checkpoint iteration_start = executor_.make_checkpoint();
      flow =
          executor_.resume_paths(iteration_start, ControlFlow::Continue, executor_.run_catching_unreachable(iteration));
    }
    return executor_.resume_paths(start, ControlFlow::Break, flow);
  }

  ControlFlow run_for(const IrNode& code) {
    const Object sequence = evaluate(code.operands[0]);
    std::size_t next = 0;
    return run_loop([&] {
      if (next >= executor_.get_items(sequence).size()) return ControlFlow::Break;
      assign_target(code.operands[1], Object(executor_.get_items(sequence)[next++]));
      return run_block(code.operands[2]);
    });
  }

  ControlFlow run_while(const IrNode& code) {
    int symbolic_iterations = 0;
    return run_loop([&] {
      const Cond continue_condition = evaluate_condition(code.operands[0]);
      if (continue_condition.node() != nullptr && ++symbolic_iterations > kMaxSymbolicIterations)
        throw InsufficientInfoError{"a while loop in the rule has a symbolic iteration count"};
      return executor_.fork_and_merge(
          continue_condition, [&] { return run_block(code.operands[1]); }, [] { return ControlFlow::Break; });
    });
  }

  ControlFlow run_assert(const IrNode& condition, const IrNode& message) {
    const Cond holds = evaluate_truth(executor_, evaluate(condition));
    if (holds.is_true()) return ControlFlow::Next;
    if (message.op == Op::Literal && !holds.is_false()) {
      require_with_message(executor_, holds, message.literal);
      return ControlFlow::Next;
    }
    // The message is evaluated only on the path where the assertion fails.
    return executor_.fork_and_merge(
        executor_.decide_condition(holds), [] { return ControlFlow::Next; },
        [&] { return fail_assertion(evaluate(message)); });
  }

  /// Makes the path unreachable without the cost of an exception.
  ControlFlow fail_assertion(const Object& message) {
    const Cond reached = executor_.take_path_condition();
    require_with_message(executor_, !reached, message);
    return ControlFlow::Unreachable;
  }

  SymbolicExecutor& executor_;
  const CompiledFunction& function_;
};

}  // namespace

Object call_function(SymbolicExecutor& executor, std::uint32_t function_index, std::span<const Object> arguments) {
  const CompiledFunction& callee = executor.module().functions[function_index];
  const std::uint32_t outer = executor.enter_node(executor.position());
  const SymbolicExecutor::Checkpoint start = executor.make_checkpoint();
  executor.consume_steps(callee.locals.size() / 8);
  auto callers_locals = std::move(executor.state().locals);
  executor.state().locals.assign(arguments.begin(), arguments.end());
  executor.state().locals.resize(callee.locals.size());

  const ControlFlow flow = Interpreter(executor, callee).run_block(callee.body);
  if (flow == ControlFlow::Next) executor.state().result = Kind::None;
  executor.state().locals.clear();
  if (executor.resume_paths(start, ControlFlow::Return, flow) == ControlFlow::Unreachable) throw UnreachablePath{};

  executor.state().locals = std::move(callers_locals);
  const Object result = executor.resolve_phi(std::exchange(executor.state().result, {}));
  if (callee.is_constant && result.kind == Kind::List) executor.freeze_list(result);
  executor.leave_node(outer);
  return result;
}

}  // namespace symshape::language
