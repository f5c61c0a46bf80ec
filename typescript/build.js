// Builds the one file that the package ships, with its source map. `tsc` adds the type declarations.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';
import { minify } from 'terser';

// An app's minifier cannot know which properties are safe to shorten, so they are shortened here. Leaving a name out
// only costs bytes. Never list one that a public type, a tensor or a built-in object (`slice`, `test`) also has,
// or that is looked up by a string.
const INTERNAL_PROPERTIES = `
  acceptToken addConstant addDimChecks addInput addInputRegisters addSizeVariable addVariable asDtype asInteger
  asOptionalString assignSize asString axes bindsSymbol bound budget callback candidates cases causes changedDims
  checkKeys checks checkValueRanges coefficients combined compileAlternative compileCondition compiled compileEnumeration
  compileExpression compileGuard compileInteger compileOutputBound compileOutputCases compileOutputSize compileValueRange
  computeBackwardSlice computeOutput condition cseTable definitions depth dim dimsTemplate direction emit emitAnd
  emitArithmetic emitCall emitComparison emitMembershipTest emitNegate emitNot emitOr emitRangeTest emitSelect emitter
  emitUnaryCall emitVariadicCall evaluate evaluateInterval evaluator expected expectedSize expectToken failureVerdict
  findCounterexample findFirstFailedCheck findFirstSizeBetween findNextSize findValidCall formula getVariableBox
  guards high incrementDepth index initialValues inlineMethod inlineModel inlinePatterns inlineProgram inputByName
  inputRegister inputRegisters inputs instructions intervals isElement isInput isObject isOffered isPattern isPresent
  kind knownConditions list loadByName loadInOrder loadInput loadShape loadValues low makeCheck matches names op
  operator others outputsTemplate parameters parseBinary parseConditional parseFormula parseNumber parsePrefix
  parsePrimary path patterns premises program proveCoverage prunePremises ranges rank ranks readAxes readInputShapes
  readList readOptionalList referencedNames reg registers remainingSteps repairCheck resolveName search
  sliceInstructions spec subject symbols target targets text throwError throwExpected tokenIndex tokens tryBindSymbol
  upperBounds validateCounterexample valueRanges variables when`;

/** Consoles print these names. */
const PUBLIC_CLASSES = ['Contract', 'ContractError', 'Domain', 'Method', 'Pattern'];

const [map, bundle] = buildSync({
  entryPoints: ['src/index.ts'],
  outfile: 'dist/index.js',
  bundle: true,
  format: 'esm',
  target: 'es2020',
  mangleProps: new RegExp(`^(${INTERNAL_PROPERTIES.trim().split(/\s+/).join('|')})$`),
  sourcemap: 'external',
  write: false,
}).outputFiles;

const shipped = await minify(bundle.text, {
  module: true,
  ecma: 2020,
  compress: { passes: 3 },
  mangle: { reserved: PUBLIC_CLASSES },
  // They let an app's bundler drop what the app does not import.
  format: { preserve_annotations: true },
  sourceMap: { content: map.text, url: 'index.js.map', includeSources: true },
});

rmSync('dist', { recursive: true, force: true });
mkdirSync('dist');
writeFileSync('dist/index.js', shipped.code);
writeFileSync('dist/index.js.map', shipped.map);
