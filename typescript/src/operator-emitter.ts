// Emits the bytecode for Python's operators and the formula functions.
import { type BytecodeProgram, FALSE, Opcode, type Register, TRUE } from './bytecode.js';
import { throwContractError, quoteText } from './error.js';

/** As in Python, each type converts implicitly to those after it. */
export const enum ValueType {
  Condition,
  Integer,
  Real,
}

export interface CompiledFormula {
  readonly reg: Register;
  readonly type: ValueType;
}

export const makeInteger = (reg: Register): CompiledFormula => ({ reg, type: ValueType.Integer });
export const makeCondition = (reg: Register): CompiledFormula => ({ reg, type: ValueType.Condition });
export const makeReal = (reg: Register): CompiledFormula => ({ reg, type: ValueType.Real });

export function requireType(type: ValueType, formula: CompiledFormula): Register {
  if (formula.type > type)
    throwContractError(type === ValueType.Condition ? 'expected a condition' : 'expected an integer');
  return formula.reg;
}

export class OperatorEmitter {
  constructor(private readonly program: BytecodeProgram) {}

  emitSelect(test: Register, a: CompiledFormula, b: CompiledFormula): CompiledFormula {
    return { reg: this.program.emit(Opcode.Select, test, a.reg, b.reg), type: Math.max(a.type, b.type) };
  }

  emitNegate(a: CompiledFormula): CompiledFormula {
    return this.emitArithmetic('-', makeInteger(FALSE), a);
  }

  emitArithmetic(operator: string, a: CompiledFormula, b: CompiledFormula): CompiledFormula {
    const emit = (op: Opcode): Register => this.program.emit(op, a.reg, b.reg);
    const isReal = Math.max(a.type, b.type) === ValueType.Real;
    if (operator === '+') return isReal ? makeReal(emit(Opcode.RealAdd)) : makeInteger(emit(Opcode.Add));
    if (operator === '-') return isReal ? makeReal(emit(Opcode.RealSubtract)) : makeInteger(emit(Opcode.Subtract));
    if (operator === '*') return isReal ? makeReal(emit(Opcode.RealMultiply)) : makeInteger(emit(Opcode.Multiply));
    if (operator === '/') return makeReal(emit(Opcode.RealDivide));
    if (isReal) throwContractError('expected an integer');
    return makeInteger(emit(operator === '%' ? Opcode.Modulo : Opcode.FloorDivide));
  }

  emitComparison(operator: string, a: CompiledFormula, b: CompiledFormula): Register {
    if (operator === '==') return this.program.emit(Opcode.Equal, a.reg, b.reg);
    if (operator === '<=') return this.program.emit(Opcode.LessEqual, a.reg, b.reg);
    if (operator === '>=') return this.emitComparison('<=', b, a);
    return this.program.emitNot(this.emitComparison(operator === '!=' ? '==' : operator === '<' ? '>=' : '<=', a, b));
  }

  emitCall(name: string, operands: CompiledFormula[]): CompiledFormula {
    const result =
      operands.length === 1 ? this.emitUnaryCall(name, operands[0]!) : this.emitVariadicCall(name, operands);
    return result ?? throwContractError(`there is no function ${quoteText(name)} of ${operands.length} argument(s)`);
  }

  private emitVariadicCall(name: string, operands: CompiledFormula[]): CompiledFormula | undefined {
    if (!operands.length || !['min', 'max', 'broadcast'].includes(name)) return undefined;
    return operands.reduce((value, next) =>
      name === 'broadcast'
        ? this.emitSelect(this.emitComparison('==', value, makeInteger(TRUE)), next, value)
        : this.emitSelect(this.emitComparison(name === 'min' ? '<=' : '>=', value, next), value, next),
    );
  }

  private emitUnaryCall(name: string, a: CompiledFormula): CompiledFormula | undefined {
    const isReal = a.type === ValueType.Real;
    const isPositive = (): Register => this.emitComparison('<=', makeInteger(FALSE), a);
    if (name === 'abs') return this.emitSelect(isPositive(), a, this.emitNegate(a));
    if (name === 'int' && isReal)
      return this.emitSelect(isPositive(), this.emitCall('floor', [a]), this.emitCall('ceil', [a]));
    if (name === 'floor' || name === 'int') return makeInteger(isReal ? this.program.emit(Opcode.Floor, a.reg) : a.reg);
    if (name === 'ceil') return this.emitNegate(this.emitCall('floor', [this.emitNegate(a)]));
    if (name === 'round') return makeInteger(this.program.emit(Opcode.Round, a.reg));
    if (name === 'float') return makeReal(a.reg);
    if (name === 'sqrt') return makeReal(this.program.emit(Opcode.Sqrt, a.reg));
    return name === 'f32' ? makeReal(this.program.emit(Opcode.F32, a.reg)) : undefined;
  }
}
