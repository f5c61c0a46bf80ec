// Formulas as straight-line SSA bytecode over registers.
//
// No instruction jumps or throws. Division by 0 and loss of precision give NaN, which propagates to every use except
// the unselected operand of a Select. That implements Python's short-circuit semantics of `and`, `or` and `if`.
import { MAX_EXACT_INTEGER } from './document.js';

export type Register = number;

export const enum Opcode {
  Constant,
  Input,
  Select,
  LessEqual,
  Equal,
  Add,
  Subtract,
  Multiply,
  FloorDivide,
  Modulo,
  RealAdd,
  RealSubtract,
  RealMultiply,
  RealDivide,
  Floor,
  Round,
  Sqrt,
  F32,
}

/** Operands that the opcode does not use are equal to `a`. */
export interface Instruction {
  readonly op: Opcode;
  readonly target: Register;
  readonly a: Register;
  readonly b: Register;
  readonly c: Register;
}

export const FALSE = 0;
export const TRUE = 1;
export const UNDEFINED_REGISTER = 2;

/** Adding 0 turns -0 into 0. */
export const checkExact = (x: number): number => (Math.abs(x) <= MAX_EXACT_INTEGER ? x + 0 : NaN);
const checkFinite = (x: number): number => (isFinite(x) ? x : NaN);

export function applyOpcode(op: Opcode, a: number, b: number, c: number): number {
  switch (op) {
    case Opcode.Select:
      return a === 0 ? c : a === 1 ? b : NaN;
    case Opcode.LessEqual:
      return a <= b ? 1 : a > b ? 0 : NaN;
    case Opcode.Equal:
      return a === b ? 1 : a < b || a > b ? 0 : NaN;
    case Opcode.Add:
      return checkExact(a + b);
    case Opcode.Subtract:
      return checkExact(a - b);
    case Opcode.Multiply:
      return checkExact(a * b);
    case Opcode.FloorDivide: // Below 2^53 a quotient is never rounded up to the next integer.
      return checkExact(Math.floor(a / b));
    case Opcode.Modulo:
      return a - checkExact(b * Math.floor(a / b));
    case Opcode.RealAdd:
      return checkFinite(a + b);
    case Opcode.RealSubtract:
      return checkFinite(a - b);
    case Opcode.RealMultiply:
      return checkFinite(a * b);
    case Opcode.RealDivide:
      return checkFinite(a / b);
    case Opcode.Floor:
      return checkExact(Math.floor(a));
    case Opcode.Round:
      return checkExact(Math.abs(a % 1) === 0.5 ? 2 * Math.round(a / 2) : Math.round(a));
    case Opcode.Sqrt:
      return Math.sqrt(a);
    case Opcode.F32:
      return checkFinite(Math.fround(a));
    default:
      return NaN;
  }
}

export function runInstructions(instructions: readonly Instruction[], registers: Float64Array): void {
  for (let i = 0; i < instructions.length; i++) {
    const instruction = instructions[i]!;
    registers[instruction.target] = applyOpcode(
      instruction.op,
      registers[instruction.a]!,
      registers[instruction.b]!,
      registers[instruction.c]!,
    );
  }
}

/** Applies common-subexpression elimination and constant folding as instructions are emitted. */
export class BytecodeProgram {
  /** Indexed by target register. */
  readonly instructions: Instruction[] = [];
  /** Register values before a run: NaN, except for constants. */
  readonly initialValues: number[] = [];
  private readonly cseTable = new Map<number | string, Register>();

  constructor() {
    for (const value of [0, 1, NaN]) this.addConstant(value);
  }

  addInput(): Register {
    return this.add(Opcode.Input, NaN);
  }

  addConstant(value: number): Register {
    if (!this.cseTable.has(value)) this.cseTable.set(value, this.add(Opcode.Constant, value));
    return this.cseTable.get(value)!;
  }

  emit(op: Opcode, a: Register, b = a, c = a): Register {
    if (op === Opcode.Select) {
      if (a === TRUE || a === FALSE) return a === TRUE ? b : c;
      if (b === TRUE && c === FALSE) return a;
    }
    if ([a, b, c].every((operand) => this.instructions[operand]!.op === Opcode.Constant)) {
      return this.addConstant(applyOpcode(op, this.initialValues[a]!, this.initialValues[b]!, this.initialValues[c]!));
    }
    const key = `${op} ${a} ${b} ${c}`;
    if (!this.cseTable.has(key)) this.cseTable.set(key, this.add(op, NaN, a, b, c));
    return this.cseTable.get(key)!;
  }

  emitAnd(a: Register, b: Register): Register {
    return this.emit(Opcode.Select, a, b, FALSE);
  }

  emitOr(a: Register, b: Register): Register {
    return this.emit(Opcode.Select, a, TRUE, b);
  }

  emitNot(a: Register): Register {
    return this.emit(Opcode.Select, a, FALSE, TRUE);
  }

  /** `roots` and their transitive operands. */
  computeBackwardSlice(roots: readonly Register[]): Set<Register> {
    const registers = new Set(roots);
    for (const reg of registers) {
      const { a, b, c } = this.instructions[reg]!;
      registers.add(a).add(b).add(c);
    }
    return registers;
  }

  /** The instructions that compute `roots`, in execution order. */
  sliceInstructions(roots: readonly Register[]): Instruction[] {
    return [...this.computeBackwardSlice(roots)]
      .map((reg) => this.instructions[reg]!)
      .filter((instruction) => instruction.op > Opcode.Input)
      .sort((x, y) => x.target - y.target);
  }

  private add(op: Opcode, value: number, a = 0, b = 0, c = 0): Register {
    this.initialValues.push(value);
    return this.instructions.push({ op, target: this.instructions.length, a, b, c }) - 1;
  }
}
