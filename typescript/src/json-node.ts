import { DTYPES, type DType } from './document.js';
import { throwContractError, quoteText } from './error.js';

const MAX_LENGTH = 4 << 20;
const MAX_DEPTH = 32;
const MAX_AXES = 64;

export function parseJson(text: string): unknown {
  if (text.length > MAX_LENGTH) throwContractError('the contract is larger than the limit of 4 MiB');
  for (let i = 0, depth = 0, inString = false; i < text.length; i++) {
    const c = text[i];
    if (c === '"') inString = !inString;
    else if (inString) i += +(c === '\\');
    else if (c === ']' || c === '}') depth--;
    else if ((c === '[' || c === '{') && ++depth > MAX_DEPTH) {
      throwContractError(`the contract is nested deeper than the limit of ${MAX_DEPTH}`);
    }
  }
  try {
    return JSON.parse(text.replace(/^\ufeff/, ''));
  } catch (error) {
    return throwContractError(`the contract is not JSON: ${(error as Error).message}`);
  }
}

/** A possibly absent JSON value with its path. A type mismatch throws a ContractError that names the path. */
export class JsonNode {
  constructor(
    readonly value: unknown,
    private readonly path = '',
  ) {}

  /** `null` counts as absent. */
  get isPresent(): boolean {
    return this.value !== undefined && this.value !== null;
  }

  get isObject(): boolean {
    return this.isPresent && typeof this.value === 'object' && !Array.isArray(this.value);
  }

  throwError(message: string): never {
    return throwContractError(`${this.path || 'the contract'}: ${message}`);
  }

  asString(): string {
    return typeof this.value === 'string' ? this.value : this.throwError('expected a string');
  }

  asOptionalString(): string {
    return this.isPresent ? this.asString() : '';
  }

  asInteger(minValue: number): number {
    if (!Number.isInteger(this.value)) this.throwError('expected an integer');
    if (!Number.isSafeInteger(this.value)) this.throwError('the integer is too large to be exact');
    return (this.value as number) < minValue
      ? this.throwError(`expected at least ${minValue}`)
      : (this.value as number);
  }

  asDtype(): DType {
    const dtype = DTYPES.find((name) => name === this.asString());
    return dtype ?? this.throwError(`expected a dtype such as float32 or int64, not ${quoteText(this.asString())}`);
  }

  keys(): string[] {
    return this.isObject ? Object.keys(this.value as object) : this.throwError('expected an object');
  }

  get(key: string): JsonNode {
    if (!this.isObject) this.throwError('expected an object');
    const value: unknown = Object.getOwnPropertyDescriptor(this.value, key)?.value;
    return new JsonNode(value, (this.path && `${this.path}.`) + key.slice(0, 100));
  }

  readList<T>(read: (item: JsonNode) => T): T[] {
    if (!Array.isArray(this.value)) this.throwError('expected a list');
    return this.value.map((item, index) => read(new JsonNode(item, `${this.path}[${index}]`)));
  }

  /** A list with an item for each axis of a tensor. */
  readAxes<T>(read: (item: JsonNode) => T): T[] {
    if (Array.isArray(this.value) && this.value.length > MAX_AXES) this.throwError('the rank is past the limit of 64');
    return this.readList(read);
  }

  readOptionalList<T>(read: (item: JsonNode) => T): T[] {
    return this.isPresent ? this.readList(read) : [];
  }

  /** Rejects other keys, since a misspelt one would silently weaken the contract. Comment keys are always allowed. */
  checkKeys(...keys: string[]): void {
    for (const key of this.keys()) {
      if (key === 'description' || key.startsWith('x-') || keys.includes(key)) continue;
      this.throwError(`unknown key ${quoteText(key)}; the keys are ${keys.join(', ')}`);
    }
  }
}
