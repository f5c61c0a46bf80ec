// Seeded random contracts, with calls and patterns to try on them.
export function generateSuite(seed) {
  let state = seed * 2654435761 + 1;
  const randomInteger = (count) =>
    Math.floor(((state = (Math.imul(state, 1103515245) + 12345) >>> 0) / 2 ** 32) * count);
  const chooseRandomly = (...options) => options[randomInteger(options.length)];
  const makeArray = (count, makeItem) => Array.from({ length: count }, makeItem);
  const generateSymbol = () => chooseRandomly('a', 'b', 'c');

  const generateFormula = (depth) =>
    depth === 0
      ? chooseRandomly(generateSymbol(), generateSymbol(), `${randomInteger(9)}`)
      : chooseRandomly(
          () =>
            `(${generateFormula(depth - 1)} ${chooseRandomly('+', '-', '*', '//', '%')} ${generateFormula(randomInteger(depth))})`,
          () => `(${generateFormula(depth - 1)} ${chooseRandomly('//', '%', '*')} ${chooseRandomly(2, 3, 8, -2)})`,
          () => `${chooseRandomly('min', 'max', 'broadcast')}(${generateFormula(depth - 1)}, ${generateFormula(0)})`,
          () =>
            `${chooseRandomly('floor', 'ceil', 'round', 'int')}(${chooseRandomly('f32', 'abs', 'sqrt')}(${generateFormula(depth - 1)} ${chooseRandomly('*', '/')} 0.3))`,
          () => `(${generateFormula(depth - 1)} if ${generateComparison(0)} else -${generateFormula(0)})`,
        )();
  const generateComparison = (depth) =>
    `${generateFormula(depth)} ${chooseRandomly('==', '!=', '<', '<=', '>', '>=', '>=')} ${generateFormula(randomInteger(2))}`;
  const generateCondition = () =>
    chooseRandomly('', '', 'not ') +
    makeArray(1 + randomInteger(2), () => generateComparison(randomInteger(3))).join(
      chooseRandomly(' or ', ' or ', ' and '),
    );
  const generateRange = () => {
    const step = 1 + randomInteger(4);
    return {
      min: chooseRandomly(randomInteger(4), randomInteger(4), 'a'),
      max: chooseRandomly(undefined, 8 + randomInteger(20)),
      step,
      run: 1 + randomInteger(step),
    };
  };
  const generateDim = () =>
    chooseRandomly(null, null, randomInteger(4), generateSymbol(), '2*a + 1', generateRange(), [
      randomInteger(9),
      generateRange(),
    ]);

  const secondInput = chooseRandomly(
    { shape: ['c', generateDim()] },
    {
      shapes: [
        ['c', generateDim()],
        [generateDim(), 'c'],
      ],
    },
  );
  const forward = {
    inputs: [
      { name: 'x', shape: ['a', chooseRandomly('b', { symbol: 'b', ...generateRange() })] },
      { name: 'y', ...secondInput },
    ],
    guards: makeArray(randomInteger(3), () => ({
      condition: generateCondition(),
      kind: chooseRandomly('required', 'required', 'declared', 'assumed'),
    })),
    outputs: [{ name: 'z', shape: [generateFormula(2), { max: generateFormula(1) }] }],
  };
  const generateTensor = () => ({ shape: makeArray(2, () => randomInteger(chooseRandomly(4, 12, 40))) });
  const generateSmallRange = () => {
    const min = randomInteger(6);
    return { min, max: min + randomInteger(6), step: 1 + randomInteger(3) };
  };
  return {
    name: `seed ${seed}`,
    contract: JSON.parse(JSON.stringify({ symshape: 1, methods: { forward } })),
    calls: makeArray(4, () => ({ inputs: { x: generateTensor(), y: generateTensor() } })),
    covers: makeArray(2, () => ({
      inputs: {
        x: { shapes: [[generateSmallRange(), generateSmallRange()]] },
        y: { shapes: [[generateSmallRange(), generateSmallRange()]] },
      },
    })),
  };
}
