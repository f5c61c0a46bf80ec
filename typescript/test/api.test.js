import assert from 'node:assert/strict';
import { test } from 'node:test';
import { covers, named, parseContract, pattern, range } from 'symshape';

const parseMethod = (forward) => parseContract({ symshape: 1, methods: { forward } }).method();
const audio = parseMethod({
  inputs: [
    { name: 'audio', dtype: 'float32', shape: ['n'] },
    { name: 'rate', shape: [], values: ['rate'] },
  ],
  guards: ['n*100 <= rate'],
});

test('accepts the tensor formats of runtimes', () => {
  const onGpu = {
    dims: [160],
    type: 'float32',
    get data() {
      throw new Error('the data is on the GPU');
    },
  };
  assert.ok(audio.check({ audio: onGpu, rate: { dims: [], data: BigInt64Array.of(16000n) } }).ok);
  assert.ok(audio.check([Int32Array.of(160), 16000]).ok);
  assert.equal(audio.check([[161n], 16000]).nearest.below.size, 160);
});

test('integers are exact or rejected', () => {
  for (const size of [1.5, NaN, '3', undefined]) assert.equal(audio.check([[size], 16000]).verdict, 'invalid');
  assert.equal(audio.check([[2n ** 53n + 1n], 16000]).verdict, 'not analysed');
  assert.equal(audio.check([[1], 2n ** 60n]).verdict, 'not analysed');
});

test('names of Object.prototype members are valid names', () => {
  const method = parseMethod({
    inputs: [{ name: 'constructor', shape: ['__proto__'] }],
    outputs: [{ name: '__proto__' }],
  });
  assert.equal(method.check({}).message, 'constructor: the input is missing.');
  const { dims, outputs } = method.check({ constructor: [2] });
  assert.deepEqual([Object.entries(dims), Object.keys(outputs)], [[['__proto__', 2]], ['__proto__']]);
});

test('patterns name ranges and lists', () => {
  const image = pattern([named('H', range(32, 960, 32)), named('C', [1, 3])]);
  assert.deepEqual(image.match({ dims: [64, 3] }), { ok: true, dims: { H: 64, C: 3 } });
  assert.throws(
    () => pattern([range(1, 'W')]).match([1]),
    (error) => error.message === 'nothing binds "W"',
  );
});

test('accepts thousands of inputs', () => {
  const makeArray = (makeItem) => Array.from({ length: 2000 }, (_, i) => makeItem(i));
  const method = parseMethod({
    inputs: makeArray((i) => ({ name: `k${i}`, shape: [`p${i}`, 'width'] })),
    guards: ['width % 8 == 0', ...makeArray((i) => `p${i} + width <= 128`)],
  });
  assert.deepEqual(method.check(makeArray(() => [5, 9])).nearest.above.shapes.k1999, [5, 16]);
  const makePatterns = (last) =>
    Object.fromEntries(makeArray((i) => [`k${i}`, pattern([range(1, i < 1999 ? 64 : last), 64])]));
  assert.equal(covers(method, makePatterns(64)).answer, 'yes');
  assert.deepEqual(covers(method, makePatterns(65)).example.k1999, [65, 64]);
});

test('rejects a contract that exceeds the size limit', () => {
  assert.throws(
    () => parseContract(' '.repeat(5 << 20)),
    (error) => error.message.includes('limit of 4 MiB'),
  );
});
