import { parseContract } from 'symshape';

/** Returns the shape of the logits. Throws if `tokenCount` more tokens do not fit in the context. */
export function getOutputShape(
  schema: string,
  tokenCount: number,
  inputPos: number,
): (number | null)[] | null | undefined {
  const forward = parseContract(schema).method('forward');
  const result = forward.check({ tokens: [1, tokenCount], input_pos: { shape: [1], values: [inputPos] } });
  if (!result.ok) throw new RangeError(result.message);
  return Object.values(result.outputs)[0]?.shape;
}
