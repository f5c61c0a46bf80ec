import { formatAdvice } from './advice.js';
import { runInstructions } from './bytecode.js';
import type { FailureVerdict } from './document.js';
import { findNearestShapes } from './nearest.js';
import type { CompiledCheck, CompiledCause, CompiledMethod } from './compiled-method.js';
import type { Rejected } from './result.js';

const VERDICT_DESCRIPTIONS: Record<FailureVerdict, string> = {
  invalid: 'the model does not accept',
  'outside the declaration': 'is outside the declaration',
  'not analysed': 'was not analysed',
};

export function makeRejection(
  verdict: FailureVerdict,
  input: string,
  description: string,
  axis: number | null = null,
): Rejected {
  const message = (input && `${input}: `) + description;
  return { ok: false, verdict, message, input: input || null, axis, node: null, nearest: { below: null, above: null } };
}

/** For a check that evaluates to NaN. */
function buildUndecidedResult(compiled: CompiledMethod, registers: Float64Array, check: CompiledCheck): Rejected {
  const dependencies = compiled.program.computeBackwardSlice([check.condition]);
  const missing = compiled.inputRegisters.find(({ reg }) => dependencies.has(reg) && isNaN(registers[reg]!));
  return missing
    ? makeRejection(
        'not analysed',
        missing.input.spec.name,
        'the verdict depends on its contents, which were not given.',
      )
    : makeRejection('not analysed', '', 'A condition cannot be evaluated exactly at these sizes.');
}

function formatCause({ subject, text, sizes }: CompiledCause, registers: Float64Array): string {
  let next = 0;
  const filled = text.replace(/\{\}/g, (placeholder) => {
    const size = registers[sizes[next++] ?? -1];
    return size === undefined ? placeholder : isNaN(size) ? '?' : `${size}`;
  });
  return subject + filled + (text.endsWith('.') ? '' : '.');
}

/** The result for a call whose first failing check is `failed`. */
export function buildRejection(compiled: CompiledMethod, registers: Float64Array, failed: CompiledCheck): Rejected {
  if (isNaN(registers[failed.condition]!)) return buildUndecidedResult(compiled, registers, failed);
  const { inputRegister: inputRegister, below, above } = findNearestShapes(compiled, registers, failed);
  const subject = inputRegister
    ? `${inputRegister.isElement ? 'element' : 'axis'} ${inputRegister.index} is ${registers[inputRegister.reg]},`
    : 'This is a call';
  let text = `${subject} which ${VERDICT_DESCRIPTIONS[failed.failureVerdict]}.`;
  if (below && above) text += ` Nearest accepted sizes: ${below.size} and ${above.size}.`;
  else if (below || above) text += ` Nearest accepted size: ${(below ?? above)!.size}.`;

  runInstructions(
    compiled.program.sliceInstructions(failed.causes.flatMap(({ condition, sizes }) => [condition, ...sizes])),
    registers,
  );
  const cause = failed.causes.find(({ condition }) => registers[condition] === 0)!;
  if (inputRegister) text += formatAdvice(compiled, registers, cause, inputRegister, [below, above]);
  text += `\n  ${formatCause(cause, registers)}`;
  return {
    ...makeRejection(
      failed.failureVerdict,
      inputRegister?.input.spec.name ?? '',
      text,
      inputRegister && !inputRegister.isElement ? inputRegister.index : null,
    ),
    node: cause.node || null,
    nearest: { below, above },
  };
}
