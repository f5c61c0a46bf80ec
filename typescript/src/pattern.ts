import { checkExact, runInstructions } from './bytecode.js';
import { type Dim, formatShapes } from './document.js';
import { throwContractError, quoteText } from './error.js';
import { JsonNode } from './json-node.js';
import { CompiledMethod } from './compiled-method.js';
import { readShape } from './read-document.js';
import type { Tensor } from './result.js';
import { isSize, getSizes } from './validator.js';

/** An integer, a symbol, or a Python expression in symbols. */
export type Formula = number | string;

export interface Range<End extends Formula = Formula> {
  readonly min?: End | undefined;
  readonly max?: End | undefined;
  readonly step?: number | undefined;
  /** Makes a Domain unassignable to Range. */
  readonly pieces?: never;
}

/** A dim as a contract writes it: a formula, a range, a list of either, one of those with a symbol, or null for any. */
export type SymbolicDim =
  | Formula
  | (Range & { readonly symbol?: string; readonly sizes?: readonly (Formula | Range)[] })
  | readonly (Formula | Range)[]
  | null;

export type SymbolicShape = readonly SymbolicDim[];

type Digit = '0' | '1' | '2' | '3' | '4' | '5' | '6' | '7' | '8' | '9';
type Punctuation = ' ' | '+' | '-' | '*' | '/' | '%' | '(' | '<' | '>' | '=' | '.';
type NameIn<F> = F extends `${Digit}${string}` | `${string}${Punctuation}${string}` ? never : F & string;
type SymbolOf<D> = D extends string ? NameIn<D> : D extends { readonly symbol: infer S } ? NameIn<S> : never;
type RangeBoundSymbols<D> =
  D extends Range<infer End> ? (string extends End ? never : End extends string ? NameIn<End> : never) : never;
type SizesOf<Shape> = Shape extends SymbolicShape ? Record<SymbolOf<Shape[number]>, number> : never;

/** The symbols that every one of the shapes binds. */
type BoundSymbols<Shapes extends readonly SymbolicShape[]> = keyof SizesOf<Shapes[number]> & string;
/** The symbols that are bounds of a range and that no shape binds. */
type RequiredSymbols<Shapes extends readonly SymbolicShape[]> = Exclude<
  RangeBoundSymbols<Shapes[number][number]>,
  SymbolOf<Shapes[number][number]>
>;

export type Match<Symbol extends string> = { ok: true; dims: Record<Symbol, number> } | { ok: false; message: string };

type GivenSymbols<RequiredSymbol extends string> = [RequiredSymbol] extends [never]
  ? [given?: Readonly<Record<string, number>>]
  : [given: Readonly<Record<RequiredSymbol, number> & Record<string, number>>];

const OFFERED = 'x-offered';

/** The shapes that an app expects. */
export class Pattern<Symbol extends string = string, RequiredSymbol extends string = never> {
  /** @internal */
  readonly alternatives: Dim[][];
  private readonly compiled: CompiledMethod;
  private readonly registers: Float64Array;

  constructor(shapes: readonly SymbolicShape[]) {
    if (!shapes.length) throwContractError('expected at least one shape');
    this.alternatives = new JsonNode(shapes, 'pattern').readList((shape) => {
      const dims = readShape(shape);
      const isOffered = shape.readList((dim) => dim.isObject && dim.get(OFFERED).isPresent);
      return dims.map((dim, axis) => ({ ...dim, isOffered: isOffered[axis]! }));
    });
    this.compiled = new CompiledMethod(
      { inputs: [{ name: '', shapes: this.alternatives }], definitions: [], guards: [], outputs: [] },
      true,
    );
    this.registers = new Float64Array(this.compiled.program.initialValues);
  }

  /** The first alternative that fits binds the symbols, which must agree with those `given`. */
  match(tensor: Tensor, ...[given]: GivenSymbols<RequiredSymbol>): Match<Symbol> {
    const { compiled, registers } = this;
    const known = new Map<string, number>(Object.entries(given ?? {}));
    for (const [name, reg] of compiled.parameters)
      registers[reg] = checkExact(known.get(name) ?? throwContractError(`nothing binds ${quoteText(name)}`));
    const shape = Array.from(getSizes(tensor) ?? throwContractError('expected a tensor or its sizes'));
    const { rank, axes } = compiled.inputs[0]!;
    registers[rank] = shape.length;
    axes.forEach((reg, axis) => (registers[reg] = Number(shape[axis] ?? 0)));
    runInstructions(compiled.instructions, registers);

    const dims = compiled.symbols.map(([name, reg]) => [name, registers[reg]!] as const);
    if (
      !compiled.findFirstFailedCheck(registers) &&
      shape.every(isSize) &&
      dims.every(([name, size]) => (known.get(name) ?? size) === size)
    ) {
      return { ok: true, dims: Object.fromEntries(dims) as Record<Symbol, number> };
    }
    const where = [...known].map(([name, size], i) => `${i ? ' and' : ', where'} ${name} is ${size}`).join('');
    return { ok: false, message: `[${shape.join(', ')}] does not match ${formatShapes(this.alternatives)}${where}.` };
  }
}

/** One shape or several alternatives, such as `pattern([1, 'H', 64], [1, 'H', 128])`. */
export function pattern<const Shapes extends readonly [SymbolicShape, ...SymbolicShape[]]>(
  ...shapes: Shapes
): Pattern<BoundSymbols<Shapes>, RequiredSymbols<Shapes>> {
  return new Pattern(shapes);
}

/** `min`, `min + step`, ... up to `max`. */
export function range<const Min extends Formula, const Max extends Formula = never>(
  min: Min,
  max?: Max,
  step?: number,
): Range<Min | Max> {
  return { min, max, step };
}

/** Gives a range or a list of sizes a symbol. */
export function named<const Symbol extends string, const Sizes extends Range | readonly (Formula | Range)[]>(
  symbol: Symbol,
  sizes: Sizes,
): { readonly symbol: Symbol } & (Sizes extends readonly unknown[] ? { readonly sizes: Sizes } : Sizes) {
  return { symbol, ...(Array.isArray(sizes) ? { sizes } : sizes) } as ReturnType<typeof named<Symbol, Sizes>>;
}

/** For `covers`: the app sends only sizes that the model offers on this axis. */
export function offered<const Symbol extends string>(symbol: Symbol): { readonly symbol: Symbol } {
  return { symbol, [OFFERED]: true } as { symbol: Symbol };
}
