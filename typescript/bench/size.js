// The file that the package ships, and what it adds to an app that is built with esbuild and terser.
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { buildSync } from 'esbuild';
import { minify } from 'terser';

function reportSize(name, code) {
  console.log(`${name.padEnd(28)}${code.length} bytes, ${gzipSync(code, { level: 9 }).length} gzipped`);
}

reportSize('dist/index.js', readFileSync('dist/index.js'));
for (const names of ['{ parseContract }', '*']) {
  const stdin = { contents: `export ${names} from './dist/index.js';`, resolveDir: '.' };
  const [bundle] = buildSync({ stdin, bundle: true, minify: true, format: 'esm', write: false }).outputFiles;
  const { code } = await minify(bundle.text, { module: true, compress: { passes: 3 } });
  reportSize(`import ${names}`, code);
}
