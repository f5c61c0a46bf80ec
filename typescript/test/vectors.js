// Runs the vectors that the C++ validator runs too.
import assert from 'node:assert/strict';
import { ContractError, covers, offered, parseContract, pattern } from 'symshape';

const isObject = (value) => value !== null && typeof value === 'object' && !Array.isArray(value);

/** An expected object may leave keys out. */
function pickExpectedKeys(actual, expected) {
  if (!isObject(actual) || !isObject(expected)) return actual;
  return Object.fromEntries(Object.keys(expected).map((key) => [key, pickExpectedKeys(actual[key], expected[key])]));
}

const assertMatches = (actual, vector) => assert.deepEqual(pickExpectedKeys(actual, vector.expect), vector.expect);

export function checkCoverage(method, { inputs, conditions, offered: offeredSymbols = [] }) {
  const markOfferedDims = (shape) => shape.map((dim) => (offeredSymbols.includes(dim) ? offered(dim) : dim));
  const patternInputs = Object.entries(inputs).map(([name, input]) => [
    name,
    { ...input, shape: pattern(...input.shapes.map(markOfferedDims)) },
  ]);
  return covers(method, Object.fromEntries(patternInputs), conditions);
}

export function runSuite({
  contract,
  text = JSON.stringify(contract),
  error,
  calls = [],
  covers: coverages = [],
  matches,
}) {
  if (matches)
    return matches.forEach((vector) =>
      assertMatches(pattern(...vector.shapes).match(vector.sizes, vector.given), vector),
    );
  if (error)
    return assert.throws(
      () => parseContract(text),
      (thrown) => thrown instanceof ContractError && thrown.message.startsWith(error),
    );
  const method = parseContract(text).method();
  for (const vector of calls) assertMatches(method.check(vector.inputs), vector);
  for (const vector of coverages) assertMatches(checkCoverage(method, vector), vector);
}
