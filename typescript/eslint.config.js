import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
// It needs the compiler API of TypeScript 6, which package.json installs as `typescript`. `tsc` is TypeScript 7.
import typescript from 'typescript-eslint';

const globals = Object.fromEntries(
  ['console', 'document', 'performance', 'process', 'URL'].map((name) => [name, 'readonly']),
);

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  { files: ['**/*.js'], languageOptions: { globals } },
  {
    files: ['**/*.ts'],
    extends: [typescript.configs.strict],
    rules: {
      'no-eval': 'error',
      'no-new-func': 'error',
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      // Registers index typed arrays, and are in range by construction.
      '@typescript-eslint/no-non-null-assertion': 'off',
    },
  },
);
