// Checks against the contract of a text detector, whose sides are 1..4 or 32k-3..32k, and against ever larger ones.
import { readFileSync } from 'node:fs';
import { covers, parseContract, pattern, range } from 'symshape';

const text = readFileSync(new URL('../../examples/detector.contract.json', import.meta.url), 'utf8');
const detector = parseContract(text).method();
const imagePattern = pattern([1, 3, range(32, 4096, 32), range(32, 4096, 32)]);

/** The best of several rounds, in CPU time. */
function reportTime(name, count, callback) {
  let best = Infinity;
  for (let round = 0; round < 5; round++) {
    const start = process.cpuUsage();
    for (let i = 0; i < count; i++) if (!callback(i)) throw new Error(`${name} gave the wrong answer`);
    const { user, system } = process.cpuUsage(start);
    best = Math.min(best, (user + system) / count);
  }
  console.log(`${name.padEnd(28)}${best.toFixed(2)} µs`);
}

reportTime('check, valid', 300_000, (i) => detector.check({ x: [1, 3, 32 + 32 * (i & 31), 1280] }).ok);
reportTime('check, with nearest sizes', 1000, () => !detector.check({ x: [1, 3, 720, 1280] }).ok);
reportTime('match', 50_000, () => imagePattern.match([1, 3, 736, 1280]).ok);
reportTime('covers', 200, () => covers(detector, { x: imagePattern }).answer === 'yes');
reportTime('parse', 200, () => parseContract(text));

for (const count of [100, 1000, 10_000]) {
  const makeArray = (makeItem) => Array.from({ length: count }, (_, i) => makeItem(i));
  const contractJson = JSON.stringify({
    symshape: 1,
    methods: {
      forward: {
        inputs: makeArray((i) => ({ name: `k${i}`, shape: [`p${i}`, 'width'] })),
        guards: [...makeArray((i) => `p${i} + width <= 4096`), 'width % 8 == 0'],
        outputs: makeArray((i) => ({ name: `y${i}`, shape: [`p${i} + 1`, 'width'] })),
      },
    },
  });
  const method = parseContract(contractJson).method();
  const makeCall = (argument) => Object.fromEntries(makeArray((i) => [`k${i}`, argument]));
  const [valid, invalid, expected] = [makeCall([5, 64]), makeCall([5, 65]), makeCall(pattern([range(1, 4000), 64]))];
  const rounds = 10_000 / count;
  reportTime(`${count} inputs: parse`, rounds, () => parseContract(contractJson));
  reportTime(`${count} inputs: valid`, 10 * rounds, () => method.check(valid).ok);
  reportTime(`${count} inputs: nearest`, rounds, () => method.check(invalid).nearest.above.size === 72);
  reportTime(`${count} inputs: covers`, rounds, () => covers(method, expected).answer === 'yes');
}
