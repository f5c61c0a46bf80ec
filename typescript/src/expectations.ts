// Load-time queries. They are free functions, so that a bundler can tree-shake them from an app that only checks calls.
import { type Answer, decideCoverage } from './coverage.js';
import type { DType } from './document.js';
import { type Domain, type Offer, getOffers } from './domain.js';
import { throwContractError } from './error.js';
import type { Pattern } from './pattern.js';
import type { Method } from './validator.js';

/** The part of a pattern's type that carries the symbols it binds. */
interface Binding<Symbol extends string> {
  match(...operands: never): { ok: true; dims: Record<Symbol, number> } | { ok: false };
}

/** What an app will send as one input. */
export type Expected<Symbol extends string = never> =
  Binding<Symbol> | { readonly shape: Binding<Symbol>; readonly dtype?: DType; readonly values?: readonly number[] };

type SymbolsOf<E> = E extends { readonly shape: infer P }
  ? SymbolsOf<P>
  : E extends Binding<infer Symbol>
    ? Symbol
    : never;

export interface Coverage<Symbol extends string> extends Answer {
  /** The model's domain on the axis of each pattern symbol. */
  dims: Record<Symbol, Domain>;
}

/** What the model offers for each input. */
export const offers = (method: Method): Offer[] => getOffers(method.compiled.spec);

/**
 * Whether every call that fits the patterns and the `conditions` is valid. The patterns share their symbols, and a size
 * with no stated bound runs from 0 to 2^31-1.
 */
export function covers<PatternInputs extends Readonly<Record<string, Expected>>>(
  method: Method,
  inputs: PatternInputs,
  conditions: readonly string[] = [],
): Coverage<SymbolsOf<PatternInputs[keyof PatternInputs]>> {
  const patternInputs = Object.entries(inputs).map(([name, input]) => {
    const { shape, dtype, values = [] } = 'shape' in input ? input : { shape: input, dtype: undefined };
    const alternatives = (shape as Partial<Pattern>).alternatives ?? throwContractError(`${name}: expected a pattern`);
    return { name, alternatives, dtype, values };
  });
  return decideCoverage(method, patternInputs, conditions);
}
