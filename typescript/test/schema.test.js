import assert from 'node:assert/strict';
import { test } from 'node:test';
import Ajv from 'ajv/dist/2020.js';
import detector from '../../examples/detector.contract.json' with { type: 'json' };
import checks from '../../tests/vectors/checks.json' with { type: 'json' };
import errorSuites from '../../tests/vectors/errors.json' with { type: 'json' };
import valueRanges from '../../tests/vectors/value-ranges.json' with { type: 'json' };
import schema from '../contract.schema.json' with { type: 'json' };
import { generateSuite } from './random-contracts.js';

const validateSchema = new Ajv().compile(schema);

test('the schema accepts what the validators accept', () => {
  const suites = [
    ...checks,
    ...valueRanges,
    ...Array.from({ length: 50 }, (_, seed) => generateSuite(seed)),
    { contract: detector },
  ];
  for (const { contract } of suites)
    if (contract?.symshape) assert.ok(validateSchema(contract), JSON.stringify(validateSchema.errors));
});

test('the schema rejects structural errors', () => {
  const structuralErrors = errorSuites.filter(({ error }) =>
    /version|unknown key|at least one|dtype|too large/.test(error),
  );
  assert.ok(structuralErrors.length > 5);
  for (const { contract, error } of structuralErrors) assert.ok(!validateSchema(contract), error);
});
