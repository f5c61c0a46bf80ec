// Advice on a rejected call that its nearest accepted sizes do not convey.
import { type Instruction, type Register, runInstructions } from './bytecode.js';
import type { CompiledCause, CompiledMethod, InputRegister } from './compiled-method.js';
import type { Suggestion } from './result.js';

/** The number of register evaluations for one scan over sizes. */
const ADVICE_SCAN_STEPS = 1_000_000;
const MAX_MOVED_RANK = 8;
const BROADCAST_REASONS = ['would have to broadcast {} against {}', 'would have to broadcast {} to {}'];

const hasUnexpectedSize = ({ isElement, reg, expectedSize }: InputRegister, registers: Float64Array): boolean =>
  !isElement && expectedSize !== undefined && registers[reg] !== registers[expectedSize];

/** `shape` with one axis moved so that `fits` accepts it, as from NHWC to NCHW. Prefers to keep the leading axes. */
function findFittingAxisMove(shape: number[], fits: (sizes: number[]) => boolean): number[] | undefined {
  for (let first = shape.length > MAX_MOVED_RANK ? 0 : shape.length; first-- > 0;) {
    for (let last = shape.length - 1; last > first; last--) {
      for (const middle of [last, first + 1]) {
        const moved = shape.slice();
        moved.splice(first, 0, ...moved.splice(middle, last + 1 - middle));
        if (fits(moved)) return moved;
      }
    }
  }
  return undefined;
}

function formatTransposeAdvice(compiled: CompiledMethod, registers: Float64Array): string {
  const input = compiled.inputRegisters.find((slot) => hasUnexpectedSize(slot, registers))?.input;
  if (input?.ranks.length !== 1) return '';
  const trial = registers.slice();
  const moved = findFittingAxisMove(
    input.axes.map((axis) => registers[axis]!),
    (sizes) => {
      input.axes.forEach((axis, index) => (trial[axis] = sizes[index]!));
      runInstructions(compiled.instructions, trial);
      return !compiled.inputRegisters.some((slot) => slot.input === input && hasUnexpectedSize(slot, trial));
    },
  );
  return moved ? ` Transposed to [${moved.join(', ')}], ${input.spec.name} has the expected sizes.` : '';
}

/** A suggested call in which the rejected size varies, together with the axes that changed in the same way. */
class SuggestedCall {
  readonly registers: Float64Array;
  private readonly varyingAxes: Register[] = [];

  constructor(
    readonly compiled: CompiledMethod,
    registers: Float64Array,
    rejected: InputRegister,
    suggestion: Suggestion,
  ) {
    this.registers = registers.slice();
    for (const { isElement, input, index, reg } of compiled.inputRegisters) {
      const size = isElement ? undefined : suggestion.shapes[input.spec.name]?.[index];
      if (size === undefined) continue;
      this.registers[reg] = size;
      if (size === suggestion.size && registers[reg] === registers[rejected.reg]) this.varyingAxes.push(reg);
    }
  }

  /** Returns whether the call is valid. */
  evaluateAt(size: number, extraInstructions: Instruction[] = []): boolean {
    for (const axis of this.varyingAxes) this.registers[axis] = size;
    runInstructions(this.compiled.instructions, this.registers);
    runInstructions(extraInstructions, this.registers);
    return size >= 0 && !this.compiled.findFirstFailedCheck(this.registers);
  }
}

function formatBroadcastAdvice(call: SuggestedCall, cause: CompiledCause, size: number, direction: number): string {
  if (!BROADCAST_REASONS.includes(cause.text) || cause.sizes.length !== 2) return '';
  const instructions = call.compiled.program.sliceInstructions(cause.sizes);
  const hasEqualOperands = (): boolean => call.registers[cause.sizes[0]!] === call.registers[cause.sizes[1]!];
  call.evaluateAt(size, instructions);
  if (hasEqualOperands() || !cause.sizes.some((reg) => call.registers[reg] === 1)) return '';
  const text = ` At ${size}, a size of 1 is broadcast`;
  for (let i = 1; i <= ADVICE_SCAN_STEPS / call.registers.length && size + i * direction >= 0; i++) {
    if (call.evaluateAt(size + i * direction, instructions) && hasEqualOperands())
      return `${text}; ${size + i * direction} needs no broadcast.`;
  }
  return `${text}.`;
}

/** A network that pads to a stride maps a run of accepted sizes to one output size, which is the end of that run. */
function formatRoundingAdvice(call: SuggestedCall, rejected: InputRegister, size: number, direction: number): string {
  for (const cases of call.compiled.outputs) {
    for (const dim of cases.length === 1 ? cases[0]!.sizes : []) {
      call.evaluateAt(size);
      const rounded = call.registers[dim]!;
      const distance = (rounded - size) * direction;
      if (
        distance > 0 &&
        distance < size &&
        !call.evaluateAt(rounded + direction) &&
        call.evaluateAt(rounded) &&
        call.registers[dim] === rounded &&
        call.compiled.program.computeBackwardSlice([dim]).has(rejected.reg)
      )
        return ` ${size} comes back as ${rounded}, and ${rounded} comes back unchanged.`;
    }
  }
  return '';
}

/**
 * One sentence for each of these, with a leading space: a transposition that gives an input its expected sizes, a
 * nearest size that runs only by broadcasting a 1, and a nearest size that an output rounds.
 */
export function formatAdvice(
  compiled: CompiledMethod,
  registers: Float64Array,
  cause: CompiledCause,
  rejected: InputRegister,
  suggestions: [below: Suggestion | null, above: Suggestion | null],
): string {
  if (rejected.isElement) return '';
  const formatSizeAdvice = (suggestion: Suggestion | null, index: number): string => {
    if (!suggestion) return '';
    const call = new SuggestedCall(compiled, registers, rejected, suggestion);
    const direction = index === 0 ? -1 : 1;
    return (
      formatBroadcastAdvice(call, cause, suggestion.size, direction) ||
      formatRoundingAdvice(call, rejected, suggestion.size, direction)
    );
  };
  return formatTransposeAdvice(compiled, registers) || suggestions.map(formatSizeAdvice).join('');
}
