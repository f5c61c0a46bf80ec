// Writes random contracts with this validator's answers into a directory, as test vectors for the C++ validator.
import { mkdirSync, writeFileSync } from 'node:fs';
import { parseContract } from 'symshape';
import { generateSuite } from './random-contracts.js';
import { checkCoverage } from './vectors.js';

const [directory, count = 200] = process.argv.slice(2);
mkdirSync(directory, { recursive: true });
for (let seed = 0; seed < count; seed++) {
  const suite = generateSuite(seed);
  const method = parseContract(suite.contract).method();
  for (const call of suite.calls) call.expect = { ...method.check(call.inputs), ok: undefined };
  for (const vector of suite.covers) vector.expect = checkCoverage(method, vector);
  writeFileSync(`${directory}/${seed}.json`, JSON.stringify([suite]));
}
