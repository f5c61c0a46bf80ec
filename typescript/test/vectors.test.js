import { test } from 'node:test';
import checks from '../../tests/vectors/checks.json' with { type: 'json' };
import errorSuites from '../../tests/vectors/errors.json' with { type: 'json' };
import valueRanges from '../../tests/vectors/value-ranges.json' with { type: 'json' };
import { runSuite } from './vectors.js';

for (const suite of [...checks, ...errorSuites, ...valueRanges]) test(suite.name, () => runSuite(suite));
