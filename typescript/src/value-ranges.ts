// Checks the elements of a call's inputs against the value ranges of a method.
import type { CompiledValueRange } from './compiled-method.js';
import { makeRejection } from './rejection.js';
import type { Rejected } from './result.js';

function formatBounds(min: number, max: number): string {
  if (max === Infinity) return `to be at least ${min}`;
  return min === -Infinity ? `to be at most ${max}` : `in ${min}..${max}`;
}

/** The method's instructions must have run on `registers`. */
export function findValueRangeViolation(
  { spec: { input, node }, low, high }: CompiledValueRange,
  registers: Float64Array,
  elements: ArrayLike<unknown>,
): Rejected | undefined {
  if (!elements.length) return undefined;
  const min = low === undefined ? -Infinity : registers[low]!;
  const max = high === undefined ? Infinity : registers[high]!;
  if (Number.isNaN(min) || Number.isNaN(max))
    return makeRejection('not analysed', input, 'its value range cannot be evaluated for this call.');
  for (let index = 0; index < elements.length; index++) {
    const element = elements[index] as number | bigint;
    if (element >= min && element <= max) continue;
    const description =
      `element ${index} is ${element}, which the model does not accept.\n` +
      `  ${node && `"${node}": `}Expected every element ${formatBounds(min, max)}.`;
    return { ...makeRejection('invalid', input, description), node: node || null };
  }
  return undefined;
}

export const formatMissingContentsNote = (inputs: string[]): string =>
  inputs.length ? `Not checked: the value range of ${inputs.join(' and ')}, whose contents were not given.` : '';
