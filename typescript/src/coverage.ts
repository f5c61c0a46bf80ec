// The app's patterns and the contract are inlined into one program, whose variables are the patterns' free sizes. The
// patterns' checks are the premises, and each check of the contract is a claim for which a counterexample is searched.
import { checkExact, FALSE, Opcode, type Register, runInstructions, TRUE } from './bytecode.js';
import {
  makeDeclaredGuard,
  type Dim,
  type DType,
  tryParseInteger,
  MAX_SEARCH_SIZE,
  tryParseName,
  type Range,
} from './document.js';
import { Domain, type Offer, getOffers } from './domain.js';
import type { SearchBudget } from './affine-interval.js';
import { CompiledMethod, type Shapes } from './compiled-method.js';
import { type SearchResult, CounterexampleSearch } from './counterexample-search.js';
import type { Method } from './validator.js';

const COVERAGE_STEPS = 32_000_000;
const MAX_COMBINATIONS = 1024;

export interface Answer {
  answer: 'yes' | 'no' | 'unknown';
  message: string;
  /** Shapes that match the patterns but are not valid. Never null if `answer` is 'no'. */
  example: Shapes | null;
}

export interface PatternInput {
  name: string;
  alternatives: Dim[][];
  dtype: DType | undefined;
  values: readonly number[];
}

const YES: Answer = { answer: 'yes', message: '', example: null };
const makeUnknownAnswer = (message: string): Answer => ({ answer: 'unknown', message, example: null });

/** Replaces `offered` dims by the model's ranges, and stores in `dims` the domain at each symbol's first occurrence. */
function resolveOfferedDims(alternatives: Dim[][], shapes: Offer['shapes'], dims: Map<string, Domain>): Dim[][] {
  return alternatives.map((shape) =>
    shape.map((dim, axis) => {
      const symbol = tryParseName(dim.size);
      if (!symbol) return dim;
      const domain = new Domain(shapes.flatMap((offer) => (offer.length === shape.length ? offer[axis]!.pieces : [])));
      if (!dims.has(symbol)) dims.set(symbol, domain);
      const ranges = domain.pieces.map((piece) => ({
        ...piece,
        min: `${piece.min}`,
        max: piece.max < Infinity ? `${piece.max}` : '',
      }));
      return dim.isOffered ? { size: dim.size, ranges } : dim;
    }),
  );
}

/** Decides coverage for one choice of an alternative for each input. */
class CoverageProver {
  private readonly search = new CounterexampleSearch();
  private readonly program = this.search.program;
  private premises: Register[] = [];
  private readonly knownConditions = new Set<Register>();
  /** Maps each register of the patterns to its register in `program`. */
  private patternRegisters: Register[] = [];

  constructor(
    private readonly method: Method,
    private readonly inputs: PatternInput[],
    private readonly patterns: CompiledMethod,
    private readonly budget: SearchBudget,
  ) {}

  /** Returns undefined if no call matches the patterns. */
  proveCoverage(): Answer | undefined {
    this.inlinePatterns();
    this.prunePremises();
    // Any single call reveals a wrong name, rank or dtype, so after this check the inputs correspond one to one.
    const anyCall = this.findCounterexample(FALSE);
    if (anyCall === 'proved') return undefined;
    let combined = this.validateCounterexample(anyCall);
    if (anyCall === 'budget exhausted' || combined.answer === 'no') return combined;
    const modelRegisters = this.inlineModel();
    for (const { condition, failureVerdict } of this.method.compiled.checks) {
      // Once the answer is unknown, only a rejection can change it.
      if (combined === YES || failureVerdict !== 'not analysed') {
        const partial = this.validateCounterexample(this.findCounterexample(modelRegisters[condition]!));
        if (partial.answer === 'no') return partial;
        if (partial === YES) continue;
        if (combined === YES) combined = partial;
      }
      this.premises.push(modelRegisters[condition]!);
    }
    return combined;
  }

  private findCounterexample(claim: Register): SearchResult {
    const { search, premises, budget } = this;
    if (claim === TRUE) return 'proved';
    return budget.remainingSteps > 0
      ? search.findCounterexample(search.getVariableBox([...premises, claim]), premises, claim, budget)
      : 'budget exhausted';
  }

  private inlineMethod({ program }: CompiledMethod, inputs: Register[]): Register[] {
    this.budget.remainingSteps -= 8 * program.instructions.length;
    return this.search.inlineProgram(program, inputs, this.knownConditions);
  }

  /** A stepped range becomes `min + step*k`, so that the affine intervals capture its step. */
  private addSizeVariable(ranges: Range[]): Register {
    const { program } = this;
    const [first] = ranges;
    const isProgression = ranges.length === 1 && first!.run === 1 && (tryParseInteger(first!.min) ?? -1) >= 0;
    const { min, max, step } = isProgression ? first! : { min: '0', max: '', step: 1 };
    const upperBound = ranges.reduce(
      (bound, range) => Math.max(bound, tryParseInteger(range.min) ?? 0, tryParseInteger(range.max) ?? 0),
      MAX_SEARCH_SIZE,
    );
    const reg = this.search.addVariable(0, Math.floor(Math.max((tryParseInteger(max) ?? upperBound) - +min, 0) / step));
    return program.emit(
      Opcode.Add,
      program.addConstant(+min),
      program.emit(Opcode.Multiply, program.addConstant(step), reg),
    );
  }

  private inlinePatterns(): void {
    const { patterns, program } = this;
    for (const { rank, axes } of patterns.inputs) this.patternRegisters[rank] = program.addConstant(axes.length);
    for (const { reg, dim, expectedSize } of patterns.inputRegisters)
      if (expectedSize === undefined) this.patternRegisters[reg] = this.addSizeVariable(dim!.ranges);
    for (const [, reg] of patterns.parameters) this.patternRegisters[reg] = this.addSizeVariable([]);
    // Formulas use only free sizes, so one pass gives the other sizes and a second gives the checks.
    this.patternRegisters = this.inlineMethod(patterns, this.patternRegisters);
    for (const { reg, expectedSize } of patterns.inputRegisters) {
      if (expectedSize !== undefined)
        this.premises.push(
          program.emit(Opcode.LessEqual, FALSE, (this.patternRegisters[reg] = this.patternRegisters[expectedSize]!)),
        );
    }
    this.patternRegisters = this.inlineMethod(patterns, this.patternRegisters);
    for (const { condition } of patterns.checks) this.premises.push(this.patternRegisters[condition]!);
  }

  /** Records the premises as known conditions, then drops those that always hold, which would slow each search. */
  private prunePremises(): void {
    const { program, search } = this;
    for (const pending = [...this.premises]; pending.length;) {
      const { op, target, a, b, c } = program.instructions[pending.pop()!]!;
      if (op === Opcode.Constant || this.knownConditions.has(target)) continue;
      this.knownConditions.add(target);
      if (op === Opcode.Select && c === FALSE) pending.push(a, b);
    }
    this.premises = this.premises.filter((reg) => {
      // A size that equals its formula is the same register, which interval evaluation does not always detect.
      const { op, a, b } = program.instructions[reg]!;
      return (op !== Opcode.Equal || a !== b) && search.evaluateInterval(reg).min !== 1;
    });
  }

  private inlineModel(): Register[] {
    const registerMap: Register[] = [];
    this.inputs.forEach(({ name, values }, index) => {
      const patternInput = this.patterns.inputs[index]!;
      const modelInput = this.method.compiled.inputByName.get(name)!;
      registerMap[modelInput.rank] = this.patternRegisters[patternInput.rank]!;
      modelInput.axes.forEach(
        (reg, axis) =>
          (registerMap[reg] =
            axis < patternInput.axes.length ? this.patternRegisters[patternInput.axes[axis]!]! : FALSE),
      );
      modelInput.values.forEach(
        (reg, i) => (registerMap[reg] = this.program.addConstant(checkExact(values[i] ?? NaN))),
      );
    });
    return this.inlineMethod(this.method.compiled, registerMap);
  }

  /** A candidate is a counterexample only if the validator rejects it. */
  private validateCounterexample(searchResult: SearchResult): Answer {
    if (searchResult === 'budget exhausted') return makeUnknownAnswer('The search gave up.');
    if (searchResult === 'proved') return YES;
    const registers = new Float64Array(this.program.initialValues);
    for (const { reg, low } of [...this.search.getVariableBox(this.patternRegisters), ...searchResult])
      registers[reg] = low;
    runInstructions(this.program.sliceInstructions(this.patternRegisters), registers);
    this.budget.remainingSteps -= 8 * registers.length;
    const example = this.patterns.readInputShapes(this.patternRegisters.map((reg) => registers[reg]!));
    const call = this.inputs.map(({ name, dtype, values }) => [name, { shape: example[name], dtype, values }]);
    const result = this.method.check(Object.fromEntries(call));
    return result.ok
      ? YES
      : { answer: result.verdict === 'not analysed' ? 'unknown' : 'no', message: result.message, example };
  }
}

export function decideCoverage(
  method: Method,
  inputs: PatternInput[],
  conditions: readonly string[],
): Answer & { dims: Record<string, Domain> } {
  const dims = new Map<string, Domain>();
  const offered = new Map(getOffers(method.compiled.spec).map(({ name, shapes }) => [name, shapes]));
  const choices = inputs.map(({ name, alternatives }) =>
    resolveOfferedDims(alternatives, offered.get(name) ?? [], dims),
  );
  const combinations = Math.min(
    choices.reduce((count, shapes) => count * shapes.length, 1),
    MAX_COMBINATIONS + 1,
  );
  const budget = { remainingSteps: COVERAGE_STEPS };
  let combined: Answer | undefined;
  for (let combination = 0; combination < combinations; combination++) {
    if (combination === MAX_COMBINATIONS) budget.remainingSteps = 0;
    let digits = combination;
    const patternInputs = choices.map((shapes, index) => {
      const shape = shapes[digits % shapes.length];
      digits = Math.floor(digits / shapes.length);
      return { name: inputs[index]!.name, shape };
    });
    const patterns = new CompiledMethod(
      { inputs: patternInputs, definitions: [], guards: conditions.map(makeDeclaredGuard), outputs: [] },
      true,
    );
    const partial = new CoverageProver(method, inputs, patterns, budget).proveCoverage();
    if (partial && (!combined || combined === YES || partial.answer === 'no')) combined = partial;
    if (combined && (combined.answer === 'no' || (combined !== YES && budget.remainingSteps <= 0))) break;
  }
  return { ...(combined ?? makeUnknownAnswer('No call fits the patterns.')), dims: Object.fromEntries(dims) };
}
