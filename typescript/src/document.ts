// A contract as it is stored, with every formula as text. An absent formula is ''.

export const DTYPES = [
  'float32',
  'uint8',
  'int8',
  'uint16',
  'int16',
  'int32',
  'int64',
  'string',
  'bool',
  'float16',
  'float64',
  'uint32',
  'uint64',
  'complex64',
  'complex128',
  'bfloat16',
  'float8e4m3fn',
  'float8e4m3fnuz',
  'float8e5m2',
  'float8e5m2fnuz',
  'uint4',
  'int4',
  'float4e2m1',
  'float8e8m0',
  'uint2',
  'int2',
  'float6e2m3',
  'float6e3m2',
] as const;

export type DType = (typeof DTYPES)[number];
export type FailureVerdict = 'invalid' | 'outside the declaration' | 'not analysed';

/** Larger integers are rejected, never rounded. */
export const MAX_EXACT_INTEGER = Number.MAX_SAFE_INTEGER;
/** The upper bound that searches use for a size without a declared one. */
export const MAX_SEARCH_SIZE = 2147483647;

/** `run` consecutive sizes from `min` on, and again every `step`, up to `max`. */
export interface Range {
  min: string;
  max: string;
  step: number;
  run: number;
}

/** A dim equals `size` and lies in one of `ranges`. The first `size` that is a bare symbol binds that symbol. */
export interface Dim {
  size: string;
  ranges: Range[];
  /** See `offered`. */
  isOffered?: boolean;
}

export interface Parameter {
  name: string;
  kind?: string;
  dtype?: DType | undefined;
  shape?: Dim[] | undefined;
  shapes?: Dim[][];
  values?: Dim[];
  cases?: { when: string; shape: Dim[] }[];
}

export interface CauseSpec {
  condition: string;
  node: string;
  op: string;
  text: string;
  sizes: string[];
}

export interface GuardSpec {
  /** A condition, or a symbol with the sizes it may take. */
  test: string | Dim;
  failureVerdict: FailureVerdict;
  causes: CauseSpec[];
}

/** Bounds on every element of an input. */
export interface ValueRangeSpec {
  input: string;
  min: string;
  max: string;
  node: string;
}

export interface MethodSpec {
  inputs: Parameter[];
  definitions: { name: string; formula: string }[];
  guards: GuardSpec[];
  valueRanges?: ValueRangeSpec[];
  outputs: Parameter[];
}

export const NAME = '[A-Za-z_\\x80-\\uffff][\\w\\x80-\\uffff]*';
const BARE_NAME = new RegExp(`^[ \\t\\r\\n]*(${NAME})[ \\t\\r\\n]*$`);
const KEYWORD = new RegExp(
  '^(False|None|True|and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from|' +
    'global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield)$',
);

/** Returns the name if `formula` is a bare name, and otherwise ''. */
export function tryParseName(formula: string): string {
  const name = BARE_NAME.exec(formula)?.[1] ?? '';
  return KEYWORD.test(name) ? '' : name;
}

export function tryParseInteger(formula: string): number | undefined {
  return /^[ \t\r\n]*-?\d+[ \t\r\n]*$/.test(formula) && Number.isSafeInteger(+formula) ? +formula : undefined;
}

export const makeSingleSize = (size: string): Range => ({ min: size, max: size, step: 1, run: 1 });
export const isSingleSize = (range: Range): boolean => range.min !== '' && range.min === range.max;
export const makeDeclaredGuard = (test: string): GuardSpec => ({
  test,
  failureVerdict: 'outside the declaration',
  causes: [],
});

function formatRange(range: Range): string {
  const { min, max, step, run } = range;
  return isSingleSize(range)
    ? min
    : `${min}..${max}${step > 1 ? `:${step}` : ''}${run > 1 ? ` in runs of ${run}` : ''}`;
}

export function formatDim({ size, ranges }: Dim): string {
  return ranges.length ? (size && `${size}=`) + ranges.map(formatRange).join(' or ') : size || '?';
}

export const formatShapes = (shapes: Dim[][]): string =>
  shapes.map((shape) => `[${shape.map(formatDim).join(', ')}]`).join(' or ');
