// Compiles the Python expressions of a contract as it parses them.
import { type BytecodeProgram, checkExact, FALSE, TRUE } from './bytecode.js';
import { NAME, tryParseName } from './document.js';
import { throwContractError, quoteText, withErrorContext } from './error.js';
import {
  requireType,
  makeCondition,
  makeInteger,
  makeReal,
  ValueType,
  type CompiledFormula,
  OperatorEmitter,
} from './operator-emitter.js';

const MAX_DEPTH = 200;
const TOKEN = new RegExp(`#.*|0x\\w+|\\.?\\d(?:e[+-]|[\\w.])*|${NAME}|//|[<>=!]=|[^ \\t\\f\\r\\n]`, 'gi');

/** From loosest to tightest binding. */
const enum Precedence {
  Or,
  And,
  Not,
  Comparison,
  Sum,
  Product,
  Sign,
}

const INFIX_OPERATORS = [['or'], ['and'], [], ['==', '!=', '<', '<=', '>', '>='], ['+', '-'], ['*', '/', '//', '%']];

class FormulaParser {
  private readonly tokens: string[];
  private readonly emitter: OperatorEmitter;
  private tokenIndex = 0;
  private depth = 0;

  constructor(
    text: string,
    private readonly resolveName: (name: string) => CompiledFormula,
    private readonly program: BytecodeProgram,
  ) {
    this.tokens = (text.match(TOKEN) ?? []).filter((token) => token[0] !== '#');
    this.emitter = new OperatorEmitter(program);
  }

  parseFormula(): CompiledFormula {
    const formula = this.parseConditional();
    if (this.tokenIndex < this.tokens.length) this.throwExpected('an operator or the end');
    return formula;
  }

  private throwExpected(expected: string): never {
    const token = this.tokens[this.tokenIndex];
    return throwContractError(
      `expected ${expected}, found ${token === undefined ? 'the end' : `'${token.slice(0, 40)}'`}`,
    );
  }

  private acceptToken(token: string): boolean {
    return this.tokens[this.tokenIndex] === token && ++this.tokenIndex > 0;
  }

  private expectToken(token: string): void {
    if (!this.acceptToken(token)) this.throwExpected(`'${token}'`);
  }

  private incrementDepth(): void {
    if (++this.depth > MAX_DEPTH) throwContractError(`the expression is nested deeper than the limit of ${MAX_DEPTH}`);
  }

  private parseConditional(): CompiledFormula {
    let value = this.parseBinary(Precedence.Or);
    if (!this.acceptToken('if')) return value;
    this.incrementDepth();
    const test = requireType(ValueType.Condition, this.parseBinary(Precedence.Or));
    this.expectToken('else');
    value = this.emitter.emitSelect(test, value, this.parseConditional());
    this.depth--;
    return value;
  }

  /** Parses an expression whose operators have at least `minPrecedence`. */
  private parseBinary(minPrecedence: Precedence): CompiledFormula {
    this.incrementDepth();
    let left = this.parsePrefix(minPrecedence);
    // In `a < b < c`, the operand `b` that `c` is compared with.
    let compared: CompiledFormula | undefined;
    for (;;) {
      const operator = this.tokens[this.tokenIndex]!;
      const precedence: Precedence = INFIX_OPERATORS.findIndex((operators) => operators.includes(operator));
      if (precedence < minPrecedence) break;
      this.tokenIndex++;
      const right = this.parseBinary(precedence + 1);
      if (precedence === Precedence.Comparison) {
        left = makeCondition(
          this.program.emitAnd(
            compared ? left.reg : TRUE,
            this.emitter.emitComparison(operator, compared ?? left, right),
          ),
        );
        compared = right;
      } else if (precedence > Precedence.Comparison) {
        left = this.emitter.emitArithmetic(operator, left, right);
      } else {
        const a = requireType(ValueType.Condition, left);
        const b = requireType(ValueType.Condition, right);
        left = makeCondition(precedence === Precedence.And ? this.program.emitAnd(a, b) : this.program.emitOr(a, b));
      }
    }
    this.depth--;
    return left;
  }

  private parsePrefix(minPrecedence: Precedence): CompiledFormula {
    if (minPrecedence <= Precedence.Not && this.acceptToken('not')) {
      return makeCondition(this.program.emitNot(requireType(ValueType.Condition, this.parseBinary(Precedence.Not))));
    }
    if (this.acceptToken('+')) return this.parseBinary(Precedence.Sign);
    if (!this.acceptToken('-')) return this.parseNumber(1) ?? this.parsePrimary();
    return this.parseNumber(-1) ?? this.emitter.emitNegate(this.parseBinary(Precedence.Sign));
  }

  private parseNumber(sign: number): CompiledFormula | undefined {
    const digits = (this.tokens[this.tokenIndex] ?? '').replace(/_/g, '');
    if (!/^\.?\d/.test(this.tokens[this.tokenIndex] ?? '')) return undefined;
    if (isNaN(+digits)) this.throwExpected('a number');
    this.tokenIndex++;
    const isReal = !/^0x/i.test(digits) && /[.e]/i.test(digits);
    return isReal
      ? makeReal(this.program.addConstant(sign * +digits))
      : makeInteger(this.program.addConstant(checkExact(sign * +digits)));
  }

  private parsePrimary(): CompiledFormula {
    if (this.acceptToken('True')) return makeCondition(TRUE);
    if (this.acceptToken('False')) return makeCondition(FALSE);
    if (this.acceptToken('(')) {
      const inner = this.parseConditional();
      this.expectToken(')');
      return inner;
    }
    const name = tryParseName(this.tokens[this.tokenIndex] ?? '') || this.throwExpected('an expression');
    this.tokenIndex++;
    if (!this.acceptToken('(')) return this.resolveName(name);
    const operands: CompiledFormula[] = [];
    while (!this.acceptToken(')')) {
      operands.push(this.parseConditional());
      if (this.tokens[this.tokenIndex] !== ')') this.expectToken(',');
    }
    return this.emitter.emitCall(name, operands);
  }
}

/** Throws a ContractError that quotes `text`, unless it is well formed and convertible to `type`. */
export function compileFormula(
  text: string,
  type: ValueType,
  resolveName: (name: string) => CompiledFormula,
  program: BytecodeProgram,
): CompiledFormula {
  return withErrorContext(`cannot use ${quoteText(text)}`, () => {
    const formula = new FormulaParser(text, resolveName, program).parseFormula();
    requireType(type, formula);
    return formula;
  });
}
