// Evaluates a program over a box of sizes with affine interval arithmetic, so that a search can prune the box.
import { applyOpcode, checkExact, Opcode, type Register, type Instruction } from './bytecode.js';

/** Avoids quadratic time for a sum of thousands of sizes. */
const MAX_COEFFICIENTS = 32;

/** A register that takes every integer from `low` to `high`. */
export interface Variable {
  readonly reg: Register;
  readonly low: number;
  readonly high: number;
}

export type Box = Variable[];

/**
 * A linear combination of the variables plus an offset in `low..high`. The value lies in `min..max`, which are NaN if it
 * may be undefined. The linear part proves that `32*k % 32` is 0, or that `past + seq` equals `seq + past`.
 */
export interface AffineInterval {
  /** For the first variables of the box; any others count towards `low` and `high`. Empty if all are 0. */
  readonly coefficients: readonly number[];
  readonly low: number;
  readonly high: number;
  readonly min: number;
  readonly max: number;
}

const NO_COEFFICIENTS: readonly number[] = [];
const makeInterval = (low: number, high: number): AffineInterval => ({
  coefficients: NO_COEFFICIENTS,
  low,
  high,
  min: low,
  max: high,
});
const computeHull = (...values: number[]): AffineInterval => makeInterval(Math.min(...values), Math.max(...values));
const isPoint = (a: AffineInterval): boolean => a.min === a.max;
const UNDEFINED = /* @__PURE__ */ makeInterval(NaN, NaN);
const ZERO = /* @__PURE__ */ makeInterval(0, 0);

function makeAffineInterval(coefficients: readonly number[], low: number, high: number, box: Box): AffineInterval {
  let min = checkExact(low);
  let max = checkExact(high);
  coefficients.forEach((coefficient, i) => {
    min = checkExact(min + checkExact(coefficient * (coefficient > 0 ? box[i]!.low : box[i]!.high)));
    max = checkExact(max + checkExact(coefficient * (coefficient > 0 ? box[i]!.high : box[i]!.low)));
  });
  return isNaN(min + max)
    ? UNDEFINED
    : { coefficients: coefficients.some(Boolean) ? coefficients : NO_COEFFICIENTS, low, high, min, max };
}

/** `a + scale*b`, for integers. */
function addScaled(a: AffineInterval, scale: number, b: AffineInterval, box: Box): AffineInterval {
  const coefficients = b.coefficients.length
    ? b.coefficients.map((x, i) => checkExact((a.coefficients[i] ?? 0) + checkExact(scale * x)))
    : a.coefficients;
  const low = a.low + checkExact(scale * (scale > 0 ? b.low : b.high));
  return makeAffineInterval(coefficients, low, a.high + checkExact(scale * (scale > 0 ? b.high : b.low)), box);
}

function compareIntervals(op: Opcode, a: AffineInterval, b: AffineInterval, box: Box): AffineInterval {
  if (a.coefficients.length && b.coefficients.length) return compareIntervals(op, addScaled(a, -1, b, box), ZERO, box);
  if (isNaN(a.min)) return UNDEFINED;
  if (op === Opcode.LessEqual) return makeInterval(+(a.max <= b.min), +(a.min <= b.max));
  return makeInterval(+(a.max <= b.min && b.max <= a.min), +(a.min <= b.max && b.min <= a.max));
}

const areCoefficientsDivisible = (a: AffineInterval, divisor: number): boolean =>
  a.coefficients.every((x) => x % divisor === 0);

function divideInterval(a: AffineInterval, divisor: number, box: Box): AffineInterval {
  const divide = (x: number): number => Math.floor(x / divisor);
  return makeAffineInterval(a.coefficients.map(divide), divide(a.low), divide(a.high), box);
}

function computeRemainder(a: AffineInterval, b: AffineInterval, box: Box): AffineInterval {
  if (b.min <= 0) return b.max < 0 ? makeInterval(b.min + 1, 0) : UNDEFINED;
  if (isPoint(b)) {
    const reduced = areCoefficientsDivisible(a, b.min) ? makeInterval(a.low, a.high) : a;
    const quotient = Math.floor(reduced.min / b.min);
    if (quotient === Math.floor(reduced.max / b.min)) return addScaled(reduced, -quotient, b, box);
  }
  return makeInterval(0, b.max - 1);
}

function evaluateOpcode(op: Opcode, a: AffineInterval, b: AffineInterval, c: AffineInterval, box: Box): AffineInterval {
  if (isNaN(a.min)) return UNDEFINED;
  if (op === Opcode.Select) return isPoint(a) ? (a.min === 1 ? b : c) : computeHull(b.min, b.max, c.min, c.max);
  if (isNaN(b.min)) return UNDEFINED;
  const evaluateAt = (x: number, y: number): number => applyOpcode(op, x, y, 0);
  if (isPoint(a) && isPoint(b)) return computeHull(evaluateAt(a.min, b.min));
  if (op === Opcode.LessEqual || op === Opcode.Equal) return compareIntervals(op, a, b, box);
  if (op === Opcode.Add || op === Opcode.Subtract) return addScaled(a, op === Opcode.Add ? 1 : -1, b, box);
  if (op === Opcode.Multiply && isPoint(a)) return addScaled(ZERO, a.min, b, box);
  if (op === Opcode.Multiply && isPoint(b)) return addScaled(ZERO, b.min, a, box);
  if (op === Opcode.Modulo) return computeRemainder(a, b, box);
  if ((op === Opcode.FloorDivide || op === Opcode.RealDivide) && b.min <= 0 && b.max >= 0) return UNDEFINED;
  if (op === Opcode.FloorDivide && isPoint(b) && b.min > 0 && areCoefficientsDivisible(a, b.min))
    return divideInterval(a, b.min, box);
  // The remaining opcodes are monotonic in each operand, rounding included.
  return computeHull(
    evaluateAt(a.min, b.min),
    evaluateAt(a.min, b.max),
    evaluateAt(a.max, b.min),
    evaluateAt(a.max, b.max),
  );
}

export class AffineIntervalEvaluator {
  private readonly intervals: AffineInterval[] = [];

  /** Registers that are neither computed nor variable keep these values. More may be added between runs. */
  constructor(private readonly registers: ArrayLike<number>) {}

  get(reg: Register): AffineInterval {
    return (this.intervals[reg] ??= computeHull(this.registers[reg]!));
  }

  /** Returns the cost in steps, where a step is about one scalar instruction. */
  evaluate(instructions: readonly Instruction[], box: Box): number {
    const trackedVariables = box.slice(0, MAX_COEFFICIENTS);
    box.forEach(({ reg, low, high }, i) => {
      this.intervals[reg] =
        low === high || i >= trackedVariables.length
          ? makeInterval(low, high)
          : { coefficients: trackedVariables.map((_, j) => +(i === j)), low: 0, high: 0, min: low, max: high };
    });
    for (const { op, target, a, b, c } of instructions) {
      this.intervals[target] = evaluateOpcode(op, this.get(a), this.get(b), this.get(c), box);
    }
    return (instructions.length + box.length + 1) * (8 + trackedVariables.length);
  }
}

/** The budget is counted in steps and not in time, so that results are deterministic. */
export interface SearchBudget {
  remainingSteps: number;
}
