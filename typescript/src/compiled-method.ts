// A compiled method. Every dim and guard becomes a check on the registers that hold the sizes of a call.
import {
  BytecodeProgram,
  FALSE,
  UNDEFINED_REGISTER,
  Opcode,
  type Register,
  type Instruction,
  TRUE,
} from './bytecode.js';
import { formatDim, isSingleSize, tryParseName, formatShapes } from './document.js';
import type { Dim, FailureVerdict, GuardSpec, MethodSpec, Parameter, Range, ValueRangeSpec } from './document.js';
import { throwContractError, quoteText } from './error.js';
import { compileFormula } from './formula.js';
import { makeInteger, ValueType, type CompiledFormula } from './operator-emitter.js';

/** An axis of an input, or an element of its contents. */
export interface InputRegister {
  reg: Register;
  input: CompiledInput;
  index: number;
  isElement: boolean;
  dim: Dim | undefined;
  bindsSymbol: boolean;
  /** The register of `dim.size`, unless this dim binds a symbol or has no size formula. */
  expectedSize?: Register;
}

export interface CompiledInput {
  spec: Parameter;
  rank: Register;
  /** The allowed ranks, ascending. Empty if any rank is allowed. */
  ranks: number[];
  /** One for each axis of the largest rank. */
  axes: Register[];
  values: Register[];
}

export interface CompiledCause {
  /** The cause applies when this register is 0. */
  condition: Register;
  node: string;
  subject: string;
  /** Each `{}` stands for the next of `sizes`. */
  text: string;
  sizes: Register[];
}

export interface CompiledCheck {
  condition: Register;
  failureVerdict: FailureVerdict;
  /** The last always applies. */
  causes: CompiledCause[];
}

export interface CompiledValueRange {
  spec: ValueRangeSpec;
  /** The position of the input in the method. */
  index: number;
  low: Register | undefined;
  high: Register | undefined;
}

export interface OutputCase {
  when: Register;
  sizes: Register[];
  upperBounds: Register[];
}

export type Shapes = Record<string, number[]>;

export class CompiledMethod {
  readonly program = new BytecodeProgram();
  readonly inputs: CompiledInput[] = [];
  readonly inputByName = new Map<string, CompiledInput>();
  readonly inputRegisters: InputRegister[] = [];
  /** The first that fails decides the verdict. */
  readonly checks: CompiledCheck[] = [];
  readonly valueRanges: CompiledValueRange[];
  readonly outputs: OutputCase[][];
  /** The symbols that axes bind. */
  readonly symbols: [string, Register][] = [];
  /** Patterns only: the symbols that no axis binds. */
  readonly parameters: [string, Register][] = [];
  /** The instructions that compute the checks, outputs and symbols. */
  readonly instructions: Instruction[];

  private readonly names = new Map<string, CompiledFormula>();
  private readonly referencedNames = new Set<string>();

  constructor(
    readonly spec: MethodSpec,
    private readonly isPattern = false,
  ) {
    for (const input of spec.inputs) this.addInput(input);
    const enumerations = this.inputs
      .filter((input) => input.spec.shapes?.length)
      .map((input) => this.compileEnumeration(input));
    this.addDimChecks();
    for (const check of enumerations) this.checks.push(check);
    for (const { name, formula } of spec.definitions) {
      const compiledFormula = this.compileExpression(formula, ValueType.Real);
      if (this.names.has(name)) throwContractError(`${quoteText(name)} is defined twice`);
      this.names.set(name, compiledFormula);
    }
    for (const guard of spec.guards) this.checks.push(this.compileGuard(guard));
    this.valueRanges = (spec.valueRanges ?? []).map((range) => this.compileValueRange(range));
    this.outputs = spec.outputs.map((output) => this.compileOutputCases(output));
    this.instructions = this.program.sliceInstructions([
      ...this.checks.map((check) => check.condition),
      ...this.symbols.map(([, reg]) => reg),
      ...this.valueRanges.flatMap(({ low, high }) => [low ?? TRUE, high ?? TRUE]),
      ...this.outputs.flat().flatMap(({ when, sizes, upperBounds }) => [when, ...sizes, ...upperBounds]),
    ]);
  }

  /** `instructions` must have run on `registers`. */
  findFirstFailedCheck(registers: Float64Array): CompiledCheck | undefined {
    for (const check of this.checks) if (registers[check.condition] !== 1) return check;
    return undefined;
  }

  /** The shapes of the call that the registers hold, leaving out inputs whose shapes are open. */
  readInputShapes(registers: ArrayLike<number>): Shapes {
    return Object.fromEntries(
      this.inputs
        .filter((input) => input.ranks.length)
        .map(({ spec, rank, axes }) => [spec.name, axes.slice(0, registers[rank]).map((reg) => registers[reg]!)]),
    );
  }

  private compileValueRange(spec: ValueRangeSpec): CompiledValueRange {
    const input = this.inputByName.get(spec.input);
    if (!input) throwContractError(`value_ranges names ${quoteText(spec.input)}, which is not an input`);
    const compileBound = (bound: string): Register | undefined => (bound ? this.compileInteger(bound) : undefined);
    return { spec, index: this.inputs.indexOf(input), low: compileBound(spec.min), high: compileBound(spec.max) };
  }

  private resolveName(name: string): CompiledFormula {
    if (!this.names.has(name)) {
      if (!this.isPattern) throwContractError(`nothing binds ${quoteText(name)}`);
      const reg = this.program.addInput();
      this.names.set(name, makeInteger(reg));
      this.parameters.push([name, reg]);
    }
    this.referencedNames.add(name);
    return this.names.get(name)!;
  }

  private compileExpression(formula: string, type: ValueType): CompiledFormula {
    return compileFormula(formula, type, (name) => this.resolveName(name), this.program);
  }

  private compileInteger(formula: string): Register {
    return this.compileExpression(formula, ValueType.Integer).reg;
  }

  private compileCondition(formula: string): Register {
    return this.compileExpression(formula, ValueType.Condition).reg;
  }

  /** Returns the dim's symbol if it was not bound before. */
  private tryBindSymbol(dim: Dim | undefined, size: Register): string {
    const name = tryParseName(dim?.size ?? '');
    if (!name || this.names.has(name)) return '';
    this.names.set(name, makeInteger(size));
    return name;
  }

  private addInputRegisters(input: CompiledInput, length: number, dims: Dim[], isElement: boolean): Register[] {
    return Array.from({ length }, (_, index) => {
      const reg = this.program.addInput();
      const symbol = this.tryBindSymbol(dims[index], reg);
      if (symbol && !isElement) this.symbols.push([symbol, reg]);
      this.inputRegisters.push({ reg, input, index, isElement, dim: dims[index], bindsSymbol: symbol !== '' });
      return reg;
    });
  }

  private addInput(spec: Parameter): void {
    const { name, shape, shapes = [], values = [] } = spec;
    if (this.inputByName.has(name)) throwContractError(`two inputs are named ${quoteText(name)}`);
    const ranks = [...new Set((shape ? [shape, ...shapes] : shapes).map((dims) => dims.length))].sort((a, b) => a - b);
    if (shape && ranks.length > 1) throwContractError(`the shapes of ${quoteText(name)} differ in rank from its shape`);
    const input: CompiledInput = { spec, rank: this.program.addInput(), ranks, axes: [], values: [] };
    input.axes = this.addInputRegisters(input, ranks[ranks.length - 1] ?? 0, shape ?? [], false);
    input.values = this.addInputRegisters(input, values.length, values, true);
    this.inputs.push(input);
    this.inputByName.set(name, input);
  }

  private emitRangeTest(size: Register, range: Range): Register {
    const { program } = this;
    const min = range.min ? this.compileInteger(range.min) : FALSE;
    if (isSingleSize(range)) return program.emit(Opcode.Equal, size, min);
    let condition = range.min ? program.emit(Opcode.LessEqual, min, size) : TRUE;
    if (range.max)
      condition = program.emitAnd(condition, program.emit(Opcode.LessEqual, size, this.compileInteger(range.max)));
    if (range.run === range.step) return condition;
    const phase = program.emit(
      Opcode.Modulo,
      program.emit(Opcode.Subtract, size, min),
      program.addConstant(range.step),
    );
    return program.emitAnd(condition, program.emit(Opcode.LessEqual, phase, program.addConstant(range.run - 1)));
  }

  private emitMembershipTest(size: Register, ranges: Range[]): Register {
    const addRange = (condition: Register, range: Range): Register =>
      this.program.emitOr(condition, this.emitRangeTest(size, range));
    return ranges.reduce(addRange, ranges.length ? FALSE : TRUE);
  }

  /** The check's message quotes `statement`, with the values of the names referenced since the previous check. */
  private makeCheck(condition: Register, failureVerdict: FailureVerdict, statement: string): CompiledCheck {
    const names = [...this.referencedNames].filter((name) => this.names.get(name)?.type === ValueType.Integer).sort();
    this.referencedNames.clear();
    const text = `Expected ${statement}${names.map((name, i) => `${i ? ' and' : ', where'} ${name} is {}`).join('')}`;
    const sizes = names.map((name) => this.names.get(name)!.reg);
    return { condition, failureVerdict, causes: [{ condition: FALSE, node: '', subject: '', text, sizes }] };
  }

  private addDimChecks(): void {
    for (const inputRegister of this.inputRegisters) {
      if (inputRegister.bindsSymbol || !inputRegister.dim?.size) continue;
      inputRegister.expectedSize = this.compileInteger(inputRegister.dim.size);
      this.checks.push(
        this.makeCheck(
          this.program.emit(Opcode.Equal, inputRegister.reg, inputRegister.expectedSize),
          'invalid',
          inputRegister.dim.size,
        ),
      );
    }
    for (const { reg, dim } of this.inputRegisters) {
      if (!dim?.ranges.length) continue;
      this.checks.push(
        this.makeCheck(this.emitMembershipTest(reg, dim.ranges), 'outside the declaration', formatDim(dim)),
      );
    }
  }

  /** One of an input's whole shapes, with the symbols that it alone binds. */
  private compileAlternative(
    { rank, axes }: CompiledInput,
    shape: Dim[],
  ): { matches: Register; bound: Map<string, Register> } {
    const { program } = this;
    let matches = program.emit(Opcode.Equal, rank, program.addConstant(shape.length));
    const symbols = shape.map((dim, axis) => this.tryBindSymbol(dim, axes[axis]!));
    const bound = new Map<string, Register>();
    shape.forEach(({ size, ranges }, axis) => {
      const reg = axes[axis]!;
      if (symbols[axis]) bound.set(symbols[axis], reg);
      else if (size) matches = program.emitAnd(matches, program.emit(Opcode.Equal, reg, this.compileInteger(size)));
      matches = program.emitAnd(matches, this.emitMembershipTest(reg, ranges));
    });
    for (const name of symbols) this.names.delete(name);
    return { matches, bound };
  }

  /** A symbol that every alternative binds takes its size from the first that fits. */
  private compileEnumeration(input: CompiledInput): CompiledCheck {
    const [first, ...others] = input.spec.shapes!;
    const combined = this.compileAlternative(input, first!);
    for (const shape of others) {
      const next = this.compileAlternative(input, shape);
      for (const [name, size] of combined.bound) {
        const other = next.bound.get(name);
        if (other === undefined) combined.bound.delete(name);
        else if (other !== size)
          combined.bound.set(name, this.program.emit(Opcode.Select, combined.matches, size, other));
      }
      combined.matches = this.program.emitOr(combined.matches, next.matches);
    }
    const check = this.makeCheck(combined.matches, 'outside the declaration', formatShapes(input.spec.shapes!));
    for (const [name, size] of combined.bound) {
      this.names.set(name, makeInteger(size));
      this.symbols.push([name, size]);
    }
    return check;
  }

  private compileGuard({ test, failureVerdict, causes }: GuardSpec): CompiledCheck {
    const compiledCauses = causes.map(({ condition, node, op, text, sizes }) => ({
      condition: condition ? this.compileCondition(condition) : FALSE,
      node,
      subject: (op || node) && `${[op, node && `"${node}"`].filter(Boolean).join(' ')}: `,
      text,
      sizes: sizes.map((size) => this.compileInteger(size)),
    }));
    this.referencedNames.clear();
    const check =
      typeof test === 'string'
        ? this.makeCheck(this.compileCondition(test), failureVerdict, test)
        : this.makeCheck(
            this.emitMembershipTest(this.compileInteger(test.size), test.ranges),
            failureVerdict,
            formatDim(test),
          );
    check.causes = [...compiledCauses, ...check.causes];
    return check;
  }

  /** With a range, a symbol that nothing binds merely labels a size that depends on data. */
  private compileOutputSize({ size, ranges }: Dim): Register {
    return !size || (ranges.length && !this.names.has(tryParseName(size)))
      ? UNDEFINED_REGISTER
      : this.compileInteger(size);
  }

  private compileOutputBound({ ranges }: Dim): Register {
    const upperBounds = ranges.map(({ min, max }) => {
      if (min) this.compileInteger(min);
      return max ? this.compileInteger(max) : UNDEFINED_REGISTER;
    });
    const emitMax = (a: Register, b: Register): Register =>
      this.program.emit(Opcode.Select, this.program.emit(Opcode.LessEqual, b, a), a, b);
    return upperBounds.length ? upperBounds.reduce(emitMax) : UNDEFINED_REGISTER;
  }

  private compileOutputCases({ cases = [], shape }: Parameter): OutputCase[] {
    return (shape ? [...cases, { when: 'True', shape }] : cases).map((option) => ({
      when: this.compileCondition(option.when),
      sizes: option.shape.map((dim) => this.compileOutputSize(dim)),
      upperBounds: option.shape.map((dim) => this.compileOutputBound(dim)),
    }));
  }
}
