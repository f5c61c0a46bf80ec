import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

test('the manual prints what its comments say', () => {
  const page = readFileSync('../docs/typescript.md', 'utf8');
  const code = [...page.matchAll(/```js\n(.*?)```/gs)].map(([, block]) => block).join('');
  const input = code.replace("'examples/", "'../examples/");
  const expected = [...code.matchAll(/; \/\/ (.*\n)/g)].map(([, line]) => line).join('');
  assert.equal(execFileSync(process.execPath, ['--input-type=module'], { input, encoding: 'utf8' }), expected);
});
