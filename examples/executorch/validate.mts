import { parseContract } from 'symshape';

/** `schema` is the string that the program's `get_model_schema` returns. Throws for an image that does not fit. */
export function getOutputShape(schema: string, height: number, width: number): (number | null)[] | null | undefined {
  const forward = parseContract(schema).method('forward');
  const result = forward.check({ input: [1, 3, height, width] });
  if (!result.ok) throw new RangeError(result.message);
  return Object.values(result.outputs)[0]?.shape;
}
