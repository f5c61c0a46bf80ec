import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseContract } from 'symshape';
import { generateSuite } from './random-contracts.js';
import { checkCoverage } from './vectors.js';

const suites = Array.from({ length: 150 }, (_, seed) => generateSuite(seed));
const listRangeMembers = ({ min, max, step }) =>
  Array.from({ length: Math.floor((max - min) / step) + 1 }, (_, k) => min + k * step);
const listShapes = ({ shapes: [[rows, columns]] }) =>
  listRangeMembers(rows).flatMap((row) => listRangeMembers(columns).map((column) => [row, column]));

test('suggestions are valid, and no size between them is', () => {
  let suggestions = 0;
  for (const { contract, calls } of suites) {
    const method = parseContract(contract).method();
    for (const { inputs } of calls) {
      const { nearest = {}, input, axis } = method.check(inputs);
      for (const { size, shapes } of Object.values(nearest).filter(Boolean)) {
        suggestions++;
        assert.equal(method.check(shapes).verdict, 'valid');
        const actual = inputs[input].shape[axis];
        for (
          let between = Math.min(size, actual) + 1;
          between < Math.min(Math.max(size, actual), actual + 8);
          between++
        ) {
          assert.equal(method.check({ ...inputs, [input]: inputs[input].shape.with(axis, between) }).ok, false);
        }
      }
    }
  }
  assert.ok(suggestions > 100);
});

test('a yes holds for every call, and a no has a rejected example', () => {
  const counts = { yes: 0, no: 0, unknown: 0 };
  for (const { contract, covers } of suites) {
    const method = parseContract(contract).method();
    for (const vector of covers) {
      const { answer, example } = checkCoverage(method, vector);
      counts[answer]++;
      if (answer === 'no') assert.ok(['invalid', 'outside the declaration'].includes(method.check(example).verdict));
      if (answer !== 'yes') continue;
      for (const x of listShapes(vector.inputs.x))
        for (const y of listShapes(vector.inputs.y)) assert.ok(method.check({ x, y }).ok);
    }
  }
  assert.ok(counts.yes > 10 && counts.no > 10);
});
