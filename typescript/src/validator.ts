import { checkExact, runInstructions } from './bytecode.js';
import { MAX_EXACT_INTEGER, type MethodSpec } from './document.js';
import { quoteText, withErrorContext } from './error.js';
import { type CompiledInput, type OutputCase, CompiledMethod } from './compiled-method.js';
import { makeRejection, buildRejection } from './rejection.js';
import type { Accepted, Argument, Inputs, Output, Rejected, Result, Sizes } from './result.js';
import { findValueRangeViolation, formatMissingContentsNote } from './value-ranges.js';

/** The union of the fields of all supported tensor formats. */
interface TensorFields {
  readonly dims?: Sizes;
  readonly shape?: Sizes;
  readonly type?: string;
  readonly dtype?: string;
  readonly data?: ArrayLike<unknown>;
  readonly values?: ArrayLike<unknown>;
}

function getTensorFields(argument: Argument): TensorFields {
  if (argument === null) return {};
  if (typeof argument !== 'object') return { shape: [], values: [argument] };
  return 'length' in argument ? { shape: argument } : argument;
}

/** Empty if the contents are not given, or are on a GPU, where reading them throws. */
function readContents(fields: TensorFields): ArrayLike<unknown> {
  try {
    return fields.values ?? fields.data ?? [];
  } catch {
    return [];
  }
}

export function getSizes(argument: Argument): Sizes | undefined {
  const fields = getTensorFields(argument);
  return fields.dims ?? fields.shape;
}

const toNumber = (size: unknown): number =>
  typeof size === 'number' ? size : typeof size === 'bigint' ? Number(size) : NaN;
const toSizeOrNull = (size: number): number | null => (size >= 0 ? size : null);
const makeNullRecord = <T>(names: string[]): Record<string, T> =>
  Object.fromEntries(names.map((name) => [name, null as T]));

export const isSize = (size: unknown): boolean => Number.isSafeInteger(toNumber(size)) && toNumber(size) >= 0;

/** One entry point of a model. It owns its registers, since JavaScript is single-threaded. */
export class Method {
  /** @internal */
  readonly compiled: CompiledMethod;
  private readonly registers: Float64Array;
  // Copying these is faster than growing objects, and is safe for a name such as `__proto__`.
  private readonly outputsTemplate: Accepted['outputs'];
  private readonly dimsTemplate: Accepted['dims'];

  constructor(
    readonly name: string,
    spec: MethodSpec,
  ) {
    const compiled = (this.compiled = withErrorContext(`method ${quoteText(name)}`, () => new CompiledMethod(spec)));
    this.registers = new Float64Array(compiled.program.initialValues);
    this.outputsTemplate = makeNullRecord(spec.outputs.map((output) => output.name));
    this.dimsTemplate = makeNullRecord(compiled.symbols.map(([symbol]) => symbol));
  }

  check(inputs: Inputs): Result {
    const { compiled, registers } = this;
    const malformed = Array.isArray(inputs)
      ? this.loadInOrder(inputs)
      : this.loadByName(inputs as Record<string, Argument>);
    if (malformed) return malformed;
    runInstructions(compiled.instructions, registers);
    const failed = compiled.findFirstFailedCheck(registers);
    if (failed) return buildRejection(compiled, registers, failed);

    const message = compiled.valueRanges.length ? this.checkValueRanges(inputs) : '';
    if (typeof message !== 'string') return message;
    const outputs = { ...this.outputsTemplate };
    for (let i = 0; i < compiled.outputs.length; i++) {
      const { name, dtype = null } = compiled.spec.outputs[i]!;
      outputs[name] = this.computeOutput(compiled.outputs[i]!, dtype);
    }
    const dims = { ...this.dimsTemplate };
    for (const symbol of compiled.symbols) dims[symbol[0]] = registers[symbol[1]]!;
    return { ok: true, verdict: 'valid', message, outputs, dims };
  }

  /** Returns a rejection, or else the message of the valid call. */
  private checkValueRanges(inputs: Inputs): Rejected | string {
    const uncheckedInputs: string[] = [];
    for (const range of this.compiled.valueRanges) {
      const argument = (inputs as Record<string, Argument>)[Array.isArray(inputs) ? range.index : range.spec.input];
      if (argument === undefined) continue;
      const elements = readContents(getTensorFields(argument));
      const violation = findValueRangeViolation(range, this.registers, elements);
      if (violation) return violation;
      const elementCount = Array.from(getSizes(argument) ?? [], toNumber).reduce((a, b) => a * b, 1);
      if (elements.length < elementCount) uncheckedInputs.push(range.spec.input);
    }
    return formatMissingContentsNote(uncheckedInputs);
  }

  private loadInOrder(inputs: readonly Argument[]): Rejected | undefined {
    const { length } = this.compiled.inputs;
    if (inputs.length !== length)
      return makeRejection('invalid', '', `Expected ${length} input(s), but got ${inputs.length}.`);
    let malformed: Rejected | undefined;
    for (let i = 0; i < length && !malformed; i++) malformed = this.loadInput(this.compiled.inputs[i]!, inputs[i]);
    return malformed;
  }

  private loadByName(inputs: Record<string, Argument>): Rejected | undefined {
    for (const input of this.compiled.inputs) {
      const { name } = input.spec;
      const malformed = this.loadInput(
        input,
        Object.prototype.hasOwnProperty.call(inputs, name) ? inputs[name] : undefined,
      );
      if (malformed) return malformed;
    }
    for (const name in inputs) {
      if (!this.compiled.inputByName.has(name))
        return makeRejection('outside the declaration', name, 'the contract has no such input.');
    }
    return undefined;
  }

  private loadInput(input: CompiledInput, argument: Argument | undefined): Rejected | undefined {
    const { spec, ranks, values } = input;
    const fields = getTensorFields(argument ?? null);
    // A tensor on a GPU throws when its data is read, so data is read only if the contract needs it.
    if (values.length) this.loadValues(values, fields.values ?? fields.data);
    if (argument === undefined) {
      return spec.kind === 'optional' && !ranks.length
        ? undefined
        : makeRejection('invalid', spec.name, 'the input is missing.');
    }
    const dtype = fields.type ?? fields.dtype;
    if (dtype && spec.dtype && dtype !== spec.dtype) {
      return makeRejection('invalid', spec.name, `the dtype is ${dtype}, but the model takes ${spec.dtype}.`);
    }
    return ranks.length ? this.loadShape(input, fields.dims ?? fields.shape) : undefined;
  }

  private loadValues(targets: number[], values: ArrayLike<unknown> | undefined): void {
    targets.forEach((reg, index) => {
      const value = values?.[index];
      const number = typeof value === 'boolean' ? +value : toNumber(value);
      this.registers[reg] = Number.isInteger(number) ? checkExact(number) : NaN;
    });
  }

  private loadShape(
    { spec: { name }, rank, ranks, axes }: CompiledInput,
    shape: Sizes | undefined,
  ): Rejected | undefined {
    if (!shape) return makeRejection('invalid', name, 'expected a tensor or its sizes.');
    if (!ranks.includes(shape.length)) {
      return makeRejection('invalid', name, `the rank is ${shape.length}, but the model takes ${ranks.join(' or ')}.`);
    }
    this.registers[rank] = shape.length;
    for (let axis = 0; axis < axes.length; axis++) {
      const size = axis < shape.length ? toNumber(shape[axis]) : 0;
      if (size > MAX_EXACT_INTEGER)
        return makeRejection('not analysed', name, `axis ${axis} is too large to check exactly.`, axis);
      if (!isSize(size))
        return makeRejection('invalid', name, `axis ${axis} is ${shape[axis]}, which is not a size.`, axis);
      this.registers[axes[axis]!] = size + 0;
    }
    return undefined;
  }

  private computeOutput(cases: OutputCase[], dtype: Output['dtype']): Output {
    const { registers } = this;
    const chosen = cases.find(({ when }) => registers[when] !== 0);
    if (!chosen || registers[chosen.when] !== 1) return { dtype, shape: null, max: null };
    const shape = chosen.sizes.map((reg) => toSizeOrNull(registers[reg]!));
    return {
      dtype,
      shape,
      max: shape.map((size, axis) => size ?? toSizeOrNull(registers[chosen.upperBounds[axis]!]!)),
    };
  }
}
