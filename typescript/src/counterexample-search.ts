// Branch-and-bound search over a box of sizes. A query costs time in proportion to its backward slice.
import { BytecodeProgram, UNDEFINED_REGISTER, Opcode, type Register, TRUE } from './bytecode.js';
import {
  type Box,
  type SearchBudget,
  type AffineInterval,
  AffineIntervalEvaluator,
  type Variable,
} from './affine-interval.js';

/** Keeps one hard claim from using the whole budget. */
const MAX_STEPS_PER_CLAIM = 8_000_000;

/** A box is a counterexample: at its lower bounds the premises hold and the claim does not. */
export type SearchResult = Box | 'proved' | 'budget exhausted';

/** The index of the widest variable in `dependencies`, or -1 if each has only one value. */
function findWidestVariable(box: Box, dependencies: Set<Register>): number {
  const widths = box.map(({ reg, low, high }) => (dependencies.has(reg) ? high - low : 0));
  return widths.reduce((widest, width, i) => (width > (widths[widest] ?? 0) ? i : widest), -1);
}

/** A program whose inputs are bounded variables. */
export class CounterexampleSearch {
  readonly program = new BytecodeProgram();
  private readonly variables: Variable[] = [];
  private readonly evaluator = new AffineIntervalEvaluator(this.program.initialValues);

  addVariable(low: number, high: number): Register {
    const reg = this.program.addInput();
    this.variables[reg] = { reg, low, high };
    return reg;
  }

  /**
   * Inlines `source` with its inputs bound to `inputs`, and returns the new register of each of its registers.
   * Conditions in `knownConditions` are replaced by true.
   */
  inlineProgram(source: BytecodeProgram, inputs: Register[], knownConditions: Set<Register>): Register[] {
    const registerMap: Register[] = [];
    for (const { op, target, a, b, c } of source.instructions) {
      let reg = inputs[target] ?? UNDEFINED_REGISTER;
      if (op === Opcode.Constant) reg = this.program.addConstant(source.initialValues[target]!);
      else if (op !== Opcode.Input) reg = this.program.emit(op, registerMap[a]!, registerMap[b]!, registerMap[c]!);
      registerMap.push(op !== Opcode.Input && knownConditions.has(reg) ? TRUE : reg);
    }
    return registerMap;
  }

  /** The variables that `roots` depend on. */
  getVariableBox(roots: Register[]): Box {
    return [...this.program.computeBackwardSlice(roots)]
      .flatMap((reg) => this.variables[reg] ?? [])
      .sort((x, y) => x.reg - y.reg);
  }

  /** The interval of `reg` over all values of its variables. */
  evaluateInterval(reg: Register): AffineInterval {
    this.evaluator.evaluate(this.program.sliceInstructions([reg]), this.getVariableBox([reg]));
    return this.evaluator.get(reg);
  }

  /** Bisects `box`, lower half first, to find a point where `premises` hold and `claim` does not. */
  findCounterexample(box: Box, premises: Register[], claim: Register, budget: SearchBudget): SearchResult {
    const { program, evaluator } = this;
    const instructions = program.sliceInstructions([...premises, claim]);
    const slices: Set<Register>[] = [];
    const chooseSplitVariable = (subBox: Box, condition: Register): number =>
      findWidestVariable(subBox, (slices[condition] ??= program.computeBackwardSlice([condition])));

    const minRemainingSteps = Math.max(budget.remainingSteps - MAX_STEPS_PER_CLAIM, 0);
    for (const pending = [box]; pending.length;) {
      if (budget.remainingSteps <= minRemainingSteps) return 'budget exhausted';
      const subBox = pending.pop()!;
      budget.remainingSteps -= evaluator.evaluate(instructions, subBox) + premises.length;
      if (evaluator.get(claim).min === 1 || premises.some((premise) => evaluator.get(premise).max === 0)) continue;

      let split = evaluator.get(claim).max === 0 ? -1 : chooseSplitVariable(subBox, claim);
      if (split < 0) {
        const undecidedPremise = premises.find((premise) => evaluator.get(premise).min !== 1);
        if (undecidedPremise === undefined) return subBox;
        split = chooseSplitVariable(subBox, undecidedPremise);
        if (split < 0) continue;
      }
      const { reg, low, high } = subBox[split]!;
      const middle = low + Math.floor((high - low) / 2);
      const makeHalfBox = (variable: Variable): Box => subBox.map((other, i) => (i === split ? variable : other));
      pending.push(makeHalfBox({ reg, low: middle + 1, high }), makeHalfBox({ reg, low, high: middle }));
    }
    return 'proved';
  }
}
