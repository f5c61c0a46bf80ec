import {
  type Dim,
  type DType,
  tryParseInteger,
  type MethodSpec,
  tryParseName,
  type Range,
  makeSingleSize,
} from './document.js';

/** `run` consecutive sizes from `min` on, and again every `step`. Both ends are members, or `max` is Infinity. */
export interface Piece {
  readonly min: number;
  readonly max: number;
  readonly step: number;
  readonly run: number;
}

const ANY_SIZE: Piece = { min: 0, max: Infinity, step: 1, run: 1 };

/** The sizes that a model offers on one axis. Conditions that tie it to other axes may rule out some of them. */
export class Domain {
  readonly pieces: readonly Piece[];
  readonly min: number;
  readonly max: number;

  /** With no pieces, any size. */
  constructor(pieces: readonly Piece[]) {
    this.pieces = pieces.length ? pieces : [ANY_SIZE];
    this.min = this.pieces.reduce((min, piece) => Math.min(min, piece.min), Infinity);
    this.max = this.pieces.reduce((max, piece) => Math.max(max, piece.max), 0);
  }

  contains(size: number): boolean {
    const isIn = ({ min, max, step, run }: Piece): boolean => min <= size && size <= max && (size - min) % step < run;
    return Number.isInteger(size) && this.pieces.some(isIn);
  }
}

/** What a model offers for one input. */
export interface Offer {
  readonly name: string;
  readonly dtype: DType | null;
  /** One, or each of an enumeration. None if the contract leaves the shape open. */
  readonly shapes: readonly (readonly Domain[])[];
}

/** A bound that is a formula is dropped. If that bound is `min`, the step is dropped too. */
function toPieces(range: Range): Piece[] {
  const start = range.min ? (tryParseInteger(range.min) ?? -1) : 0;
  const { min, step, run } = start >= 0 ? { ...range, min: start } : ANY_SIZE;
  const max = tryParseInteger(range.max) ?? Infinity;
  if (max < min) return [];
  return [{ min, max: max < Infinity ? max - Math.max(((max - min) % step) - run + 1, 0) : max, step, run }];
}

export function getOffers({ inputs, guards }: MethodSpec): Offer[] {
  // For each symbol, the last ranges that are declared for it.
  const declaredRanges = new Map<string, Range[]>();
  for (const dim of [...inputs.flatMap((input) => input.shape ?? []), ...guards.map((guard) => guard.test)]) {
    if (typeof dim !== 'string' && tryParseName(dim.size) && dim.ranges.length)
      declaredRanges.set(tryParseName(dim.size), dim.ranges);
  }
  const toDomain = ({ size, ranges }: Dim): Domain =>
    new Domain(
      (tryParseInteger(size) === undefined
        ? (declaredRanges.get(tryParseName(size)) ?? ranges)
        : [makeSingleSize(size)]
      ).flatMap(toPieces),
    );
  return inputs.map(({ name, dtype = null, shape, shapes = [] }) => ({
    name,
    dtype,
    shapes: (shape && !shapes.length ? [shape] : shapes).map((dims) => dims.map(toDomain)),
  }));
}
