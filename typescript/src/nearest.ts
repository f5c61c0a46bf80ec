// A greedy search for the nearest valid shapes. One dim changes to the nearest size that its checks allow. While other
// checks fail, such as an equality with another dim, further dims change, each at most once.
import { Opcode, type Register, runInstructions, type Instruction } from './bytecode.js';
import { MAX_SEARCH_SIZE } from './document.js';
import { type Box, type SearchBudget, AffineIntervalEvaluator } from './affine-interval.js';
import type { CompiledCheck, CompiledMethod, InputRegister } from './compiled-method.js';
import type { Suggestion } from './result.js';

/** The step budget per direction and SearchMode, divided equally among the candidate dims. */
const NEAREST_SEARCH_STEPS = 4_000_000;
const MAX_CANDIDATE_DIMS = 8;
const MAX_ATTEMPTS = 256;

/**
 * Narrow keeps the other dims of the failed check fixed. Wide leaves them unconstrained, which an enumeration of whole
 * shapes may need.
 */
const enum SearchMode {
  Narrow,
  Wide,
}

const enum Dependency {
  Own = 1,
  Other = 2,
  Equality = 4,
}

interface CallState {
  compiled: CompiledMethod;
  registers: Float64Array;
  changedDims: ReadonlySet<InputRegister>;
}

export interface NearestShapeResult {
  /** Absent if the check depends on no input register. */
  inputRegister: InputRegister | undefined;
  below: Suggestion | null;
  above: Suggestion | null;
}

const isAdjustableAxis = (call: CallState, dim: InputRegister): boolean =>
  !dim.isElement && !call.changedDims.has(dim) && dim.index < call.registers[dim.input.rank]!;

/** The last dims that `check` depends on, in reverse order, since a later dim usually has to match an earlier one. */
function getCandidateDims(call: CallState, check: CompiledCheck, useElements: boolean): InputRegister[] {
  const dependencies = call.compiled.program.computeBackwardSlice([check.condition]);
  const isFree = (dim: InputRegister): boolean =>
    useElements ? dim.isElement && !isNaN(call.registers[dim.reg]!) : isAdjustableAxis(call, dim);
  return call.compiled.inputRegisters
    .filter((dim) => dependencies.has(dim.reg) && isFree(dim))
    .reverse()
    .slice(0, MAX_CANDIDATE_DIMS);
}

/** The checks that depend on `dim`, except those that changing another dim can repair afterwards. */
function selectTargetChecks(call: CallState, failed: CompiledCheck, dim: InputRegister, mode: SearchMode): Register[] {
  const dependencyMasks = new Uint8Array(call.registers.length);
  for (const other of call.compiled.inputRegisters)
    if (isAdjustableAxis(call, other)) dependencyMasks[other.reg] = Dependency.Other;
  dependencyMasks[dim.reg] = Dependency.Own;
  for (const { op, target, a, b, c } of call.compiled.instructions) {
    dependencyMasks[target] =
      dependencyMasks[a]! | dependencyMasks[b]! | dependencyMasks[c]! | (op === Opcode.Equal ? Dependency.Equality : 0);
  }
  const repairableMask = mode === SearchMode.Wide ? Dependency.Other : Dependency.Other | Dependency.Equality;
  const isTarget = (mask: number): boolean =>
    (mask & Dependency.Own) !== 0 && (mask & repairableMask) !== repairableMask;
  return call.compiled.checks
    .filter((check) => check === failed || isTarget(dependencyMasks[check.condition]!))
    .map((check) => check.condition);
}

/** The search along one axis. */
class AxisSearch {
  private readonly targets: Register[];
  private readonly instructions: Instruction[];
  private readonly others: Box;
  private readonly evaluator: AffineIntervalEvaluator;

  constructor(
    call: CallState,
    failed: CompiledCheck,
    private readonly dim: InputRegister,
    mode: SearchMode,
    private readonly budget: SearchBudget,
  ) {
    this.targets = selectTargetChecks(call, failed, dim, mode);
    this.instructions = call.compiled.program.sliceInstructions(this.targets);
    this.others = (mode === SearchMode.Wide ? getCandidateDims(call, failed, false) : [])
      .filter((other) => other !== dim)
      .map(({ reg }) => ({ reg, low: 0, high: MAX_SEARCH_SIZE }));
    this.evaluator = new AffineIntervalEvaluator(call.registers);
    budget.remainingSteps -= 4 * call.registers.length;
  }

  /** The first size past `from` that the targets allow. `direction` is 1 or -1. */
  findNextSize(from: number, direction: number): number | undefined {
    // Beyond this bound products overflow, and then interval evaluation cannot prune a range of sizes.
    const end = direction > 0 || this.dim.isElement ? direction * Math.max(direction * from, MAX_SEARCH_SIZE) : 0;
    for (let length = 1; from !== end && this.budget.remainingSteps > 0; length *= 2) {
      const far = length < Math.abs(end - from) ? from + direction * length : end;
      const size = this.findFirstSizeBetween(from + direction, far, direction);
      if (size !== undefined) return size;
      from = far;
    }
    return undefined;
  }

  private findFirstSizeBetween(near: number, far: number, direction: number): number | undefined {
    if (this.budget.remainingSteps <= 0) return undefined;
    const box = [{ reg: this.dim.reg, low: Math.min(near, far), high: Math.max(near, far) }, ...this.others];
    this.budget.remainingSteps -= this.evaluator.evaluate(this.instructions, box) + this.targets.length;
    for (const target of this.targets) {
      const { max } = this.evaluator.get(target);
      if (near === far && box.length === 1 ? max !== 1 : max === 0) return undefined;
    }
    if (near === far) return near;
    const middle = near + direction * Math.floor(Math.abs(far - near) / 2);
    return (
      this.findFirstSizeBetween(near, middle, direction) ??
      this.findFirstSizeBetween(middle + direction, far, direction)
    );
  }
}

/** One attempt to make a call valid by changing sizes, in `direction` where possible. */
class NearestShapeSearch implements SearchBudget {
  constructor(
    private readonly direction: number,
    public remainingSteps: number,
  ) {}

  findValidCall(call: CallState, failed: CompiledCheck, dim: InputRegister, mode: SearchMode): CallState | undefined {
    const axisSearch = new AxisSearch(call, failed, dim, mode, this);
    let size = call.registers[dim.reg];
    for (
      let attemptCount = 0;
      attemptCount < MAX_ATTEMPTS && (size = axisSearch.findNextSize(size!, this.direction)) !== undefined;
      attemptCount++
    ) {
      for (let attempt: CallState | undefined = this.assignSize(call, dim, size); attempt;) {
        const failedCheck = call.compiled.findFirstFailedCheck(attempt.registers);
        if (!failedCheck) return attempt;
        attempt =
          this.repairCheck(attempt, failedCheck, SearchMode.Narrow) ??
          this.repairCheck(attempt, failedCheck, SearchMode.Wide);
      }
    }
    return undefined;
  }

  /** Also assigns the other axes that have the symbol of `dim`. */
  private assignSize(call: CallState, dim: InputRegister, size: number): CallState {
    const { compiled, registers } = call;
    const next = { compiled, registers: registers.slice(), changedDims: new Set(call.changedDims) };
    for (const other of compiled.inputRegisters) {
      const hasSameSymbol = other.expectedSize === dim.reg && size >= 0 && isAdjustableAxis(call, other);
      if ((other !== dim && !hasSameSymbol) || registers[other.reg] === size) continue;
      next.registers[other.reg] = size;
      next.changedDims.add(other);
    }
    runInstructions(compiled.instructions, next.registers);
    this.remainingSteps -= registers.length;
    return next;
  }

  /** The assignment that repairs `failedCheck` and minimizes changed dims plus failing checks. */
  private repairCheck(call: CallState, failedCheck: CompiledCheck, mode: SearchMode): CallState | undefined {
    let best: CallState | undefined;
    let minChangeCount = Infinity;
    for (const dim of getCandidateDims(call, failedCheck, false)) {
      const axisSearch = new AxisSearch(call, failedCheck, dim, mode, this);
      const from = call.registers[dim.reg]!;
      const size = axisSearch.findNextSize(from, this.direction) ?? axisSearch.findNextSize(from, -this.direction);
      if (size === undefined) continue;
      const next = this.assignSize(call, dim, size);
      const changes =
        next.changedDims.size + call.compiled.checks.filter((check) => next.registers[check.condition] !== 1).length;
      if (changes < minChangeCount) [best, minChangeCount] = [next, changes];
    }
    return best;
  }
}

/** Costs compare lexicographically: whether the size is 0, the number of changed dims, and the distance. */
function findMinCostRepair(
  call: CallState,
  failed: CompiledCheck,
  candidates: InputRegister[],
  mode: SearchMode,
): NearestShapeResult | undefined {
  let best: NearestShapeResult | undefined;
  let minCost = [Infinity];
  for (const dim of candidates) {
    const nearest: NearestShapeResult = { inputRegister: dim, below: null, above: null };
    for (const direction of [-1, 1]) {
      const valid = new NearestShapeSearch(
        direction,
        Math.floor(NEAREST_SEARCH_STEPS / candidates.length),
      ).findValidCall(call, failed, dim, mode);
      if (!valid) continue;
      const size = valid.registers[dim.reg]!;
      nearest[direction < 0 ? 'below' : 'above'] = { size, shapes: call.compiled.readInputShapes(valid.registers) };
      const cost = [+(size === 0), valid.changedDims.size, Math.abs(size - call.registers[dim.reg]!)];
      if (cost.reduce((order, part, i) => order || part - minCost[i]!, 0) < 0) [best, minCost] = [nearest, cost];
    }
  }
  return best;
}

/** A suggestion is always valid, but may be missing because the step budget is limited. */
export function findNearestShapes(
  compiled: CompiledMethod,
  registers: Float64Array,
  failed: CompiledCheck,
): NearestShapeResult {
  const call = { compiled, registers, changedDims: new Set<InputRegister>() };
  let dim: InputRegister | undefined;
  for (const useElements of [false, true]) {
    const candidates = getCandidateDims(call, failed, useElements);
    dim ??= candidates[0];
    const nearest =
      findMinCostRepair(call, failed, candidates, SearchMode.Narrow) ??
      findMinCostRepair(call, failed, candidates, SearchMode.Wide);
    if (nearest) return nearest;
  }
  return { inputRegister: dim, below: null, above: null };
}
