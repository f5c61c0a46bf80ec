// Runs the tests in headless Chromium, on a page whose policy forbids eval and WebAssembly.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { build } from 'esbuild';

const harness = new URL('harness.js', import.meta.url).pathname;
const directory = mkdtempSync(`${tmpdir()}/symshape-`);
try {
  const imports = ['api', 'vectors', 'random'].map((name) => `import './test/${name}.test.js';`).join('');
  await build({
    stdin: { contents: `${imports} document.body.append('finished');`, resolveDir: '.' },
    plugins: [{ name: 'harness', setup: (hooks) => hooks.onResolve({ filter: /^node:/ }, () => ({ path: harness })) }],
    ignoreAnnotations: true,
    bundle: true,
    outfile: `${directory}/tests.js`,
  });
  const policy = '<meta http-equiv="Content-Security-Policy" content="default-src file:">';
  writeFileSync(`${directory}/index.html`, `${policy}<body><script src="tests.js"></script>`);
  const flags = [
    '--headless',
    // Chromium cannot start its sandbox as root.
    ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
    '--disable-background-networking',
    `--user-data-dir=${directory}`,
    '--dump-dom',
  ];
  const page = execFileSync('chromium', [...flags, `file://${directory}/index.html`], {
    encoding: 'utf8',
    stdio: 'pipe',
  });
  if (page.includes('FAILED') || !page.includes('finished')) throw new Error(page);
  console.log(`${page.match(/passed: /g).length} tests passed in Chromium`);
} finally {
  rmSync(directory, { recursive: true });
}
