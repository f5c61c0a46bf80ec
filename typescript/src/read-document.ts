import { makeDeclaredGuard, tryParseInteger, MAX_EXACT_INTEGER, tryParseName, makeSingleSize } from './document.js';
import type {
  Dim,
  FailureVerdict,
  GuardSpec,
  MethodSpec,
  Parameter,
  Range,
  CauseSpec,
  ValueRangeSpec,
} from './document.js';
import { readExecutorchMethod } from './executorch.js';
import type { JsonNode } from './json-node.js';

const FORMAT_VERSION = 2;
const VERDICT_BY_GUARD_KIND = new Map<string, FailureVerdict>([
  ['required', 'invalid'],
  ['declared', 'outside the declaration'],
  ['assumed', 'not analysed'],
]);

function readText(node: JsonNode, expected: string): string {
  return typeof node.value === 'string' && node.value ? node.value : node.throwError(`expected ${expected}`);
}

/** `minValue` is 0 for sizes and `-MAX_EXACT` for contents. */
function readFormula(node: JsonNode, minValue: number): string {
  return typeof node.value === 'number' ? `${node.asInteger(minValue)}` : readText(node, 'an integer or a formula');
}

const readCondition = (node: JsonNode): string => readText(node, 'a condition');
const readName = (node: JsonNode): string =>
  tryParseName(node.asString()) ? node.asString() : node.throwError('expected a name');

function readBounds(node: JsonNode, minValue: number): Range {
  const range = makeSingleSize('');
  if (node.get('min').isPresent) range.min = readFormula(node.get('min'), minValue);
  if (node.get('max').isPresent) range.max = readFormula(node.get('max'), tryParseInteger(range.min) ?? minValue);
  if (node.get('step').isPresent) range.step = node.get('step').asInteger(1);
  if (node.get('run').isPresent) range.run = node.get('run').asInteger(1);
  if (range.run > range.step) node.get('run').throwError('a run cannot be longer than the step');
  return range;
}

function readRange(node: JsonNode, minValue: number): Range {
  if (!node.isObject) return makeSingleSize(readFormula(node, minValue));
  node.checkKeys('min', 'max', 'step', 'run');
  return readBounds(node, minValue);
}

function readSizes(node: JsonNode, minValue: number): Range[] {
  if (!Array.isArray(node.value)) return [readRange(node, minValue)];
  return node.value.length
    ? node.readList((item) => readRange(item, minValue))
    : node.throwError('expected at least one size');
}

function readDim(node: JsonNode, minValue: number): Dim {
  if (!node.isPresent) return { size: '', ranges: [] };
  if (Array.isArray(node.value)) return { size: '', ranges: readSizes(node, minValue) };
  if (!node.isObject) return { size: readFormula(node, minValue), ranges: [] };
  node.checkKeys('symbol', 'sizes', 'min', 'max', 'step', 'run');
  const size = node.get('symbol').isPresent ? readName(node.get('symbol')) : '';
  const bounds = readBounds(node, minValue);
  const ranges = bounds.min || bounds.max || bounds.step > 1 ? [bounds] : [];
  if (!node.get('sizes').isPresent) return { size, ranges };
  if (ranges.length) node.throwError('give either sizes or a range');
  return { size, ranges: readSizes(node.get('sizes'), minValue) };
}

export const readShape = (node: JsonNode): Dim[] => node.readAxes((dim) => readDim(dim, 0));

function readParameter(node: JsonNode, ...moreKeys: string[]): Parameter {
  node.checkKeys('name', 'kind', 'dtype', 'shape', ...moreKeys);
  const parameter = {
    name: node.get('name').asString(),
    kind: node.get('kind').asOptionalString(),
    dtype: node.get('dtype').isPresent ? node.get('dtype').asDtype() : undefined,
    shape: node.get('shape').isPresent ? readShape(node.get('shape')) : undefined,
    shapes: node.get('shapes').readOptionalList(readShape),
    values: node.get('values').readOptionalList((value) => readDim(value, -MAX_EXACT_INTEGER)),
    cases: node.get('cases').readOptionalList((item) => {
      item.checkKeys('when', 'shape');
      return { when: readCondition(item.get('when')), shape: readShape(item.get('shape')) };
    }),
  };
  if (node.get('shapes').isPresent && !parameter.shapes.length)
    node.get('shapes').throwError('expected at least one shape');
  return parameter;
}

function readCause(node: JsonNode): CauseSpec {
  node.checkKeys('condition', 'node', 'op', 'reason', 'sizes');
  return {
    condition: node.get('condition').asOptionalString(),
    node: node.get('node').asOptionalString(),
    op: node.get('op').asOptionalString(),
    text: node.get('reason').asString(),
    sizes: node.get('sizes').readOptionalList((size) => readFormula(size, -MAX_EXACT_INTEGER)),
  };
}

function readGuard(node: JsonNode): GuardSpec {
  if (!node.isObject) return makeDeclaredGuard(readCondition(node));
  const isSet = node.get('symbol').isPresent;
  node.checkKeys(...(isSet ? ['symbol', 'sizes'] : ['condition', 'symbol']), 'kind', 'causes');
  const kind = node.get('kind');
  return {
    test: isSet
      ? { size: readName(node.get('symbol')), ranges: readSizes(node.get('sizes'), -MAX_EXACT_INTEGER) }
      : readCondition(node.get('condition')),
    failureVerdict:
      VERDICT_BY_GUARD_KIND.get(kind.isPresent ? kind.asString() : 'declared') ??
      kind.throwError('expected required, declared or assumed'),
    causes: node.get('causes').readOptionalList(readCause),
  };
}

function readValueRanges(node: JsonNode): ValueRangeSpec[] {
  const readBound = (bound: JsonNode): string => (bound.isPresent ? readFormula(bound, -MAX_EXACT_INTEGER) : '');
  return (node.isPresent ? node.keys() : []).map((input) => {
    const range = node.get(input);
    range.checkKeys('min', 'max', 'node');
    return {
      input,
      min: readBound(range.get('min')),
      max: readBound(range.get('max')),
      node: range.get('node').asOptionalString(),
    };
  });
}

function readMethod(node: JsonNode): MethodSpec {
  node.checkKeys('inputs', 'definitions', 'guards', 'value_ranges', 'outputs', 'unchecked', 'trusted');
  const method = {
    inputs: node.get('inputs').readList((input) => readParameter(input, 'shapes', 'values')),
    definitions: node.get('definitions').readOptionalList((item) => {
      item.checkKeys('name', 'formula');
      return {
        name: tryParseName(readName(item.get('name'))),
        formula: readFormula(item.get('formula'), -MAX_EXACT_INTEGER),
      };
    }),
    guards: node.get('guards').readOptionalList(readGuard),
    outputs: node.get('outputs').readOptionalList((output) => readParameter(output, 'cases')),
  };
  for (const notes of ['unchecked', 'trusted']) {
    node.get(notes).readOptionalList((note) => {
      note.checkKeys('node', 'reason');
      return [note.get('node').asOptionalString(), note.get('reason').asString()];
    });
  }
  return { ...method, valueRanges: readValueRanges(node.get('value_ranges')) };
}

/** The version is read first, since a newer document may have any layout. */
function readMethodsNode(root: JsonNode): JsonNode {
  const version = root.get('symshape').asInteger(1);
  if (version > FORMAT_VERSION) {
    root.throwError(`version ${version} needs a newer symshape; this one reads version ${FORMAT_VERSION}`);
  }
  root.checkKeys('$schema', 'symshape', 'methods');
  return root.get('methods');
}

export function readDocument(root: JsonNode): [string, MethodSpec][] {
  const isSymshapeFormat = root.get('symshape').isPresent;
  const methods = isSymshapeFormat ? readMethodsNode(root) : root;
  if (!methods.keys().length) root.throwError('expected at least one method');
  return methods.keys().map((name) => {
    const node = methods.get(name);
    if (isSymshapeFormat) return [name, readMethod(node)];
    if (!node.isObject || !node.get('runtimeConstraints').isPresent) {
      root.throwError('expected "symshape": 1, or methods with "runtimeConstraints"');
    }
    const full = node.get('symshape');
    return [name, full.isPresent ? readMethod(readMethodsNode(full).get(name)) : readExecutorchMethod(node)];
  });
}
