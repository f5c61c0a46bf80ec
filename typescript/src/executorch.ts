// The `get_model_schema` JSON of react-native-executorch.
import {
  makeDeclaredGuard,
  tryParseInteger,
  MAX_EXACT_INTEGER,
  makeSingleSize,
  type Dim,
  type MethodSpec,
  type Parameter,
} from './document.js';
import type { JsonNode } from './json-node.js';

function readDim(node: JsonNode, symbol: string): Dim {
  const kind = node.get('kind').asString();
  if (kind === 'constant') return { size: `${node.get('value').asInteger(1)}`, ranges: [] };
  if (kind === 'range') {
    const bounds = node.get('range');
    const min = bounds.get('min').asInteger(1);
    const max = bounds.get('max').asInteger(min);
    return { size: symbol, ranges: [{ min: `${min}`, max: `${max}`, step: bounds.get('step').asInteger(1), run: 1 }] };
  }
  if (kind !== 'enum') node.get('kind').throwError('expected constant, range or enum');
  const ranges = node.get('choices').readList((size) => makeSingleSize(`${size.asInteger(1)}`));
  return ranges.length ? { size: symbol, ranges } : node.get('choices').throwError('expected at least one size');
}

function readParameters(list: JsonNode, side: string): Parameter[] {
  let count = 0;
  return list.readList((node) => {
    const name = side + count++;
    if (node.get('kind').asString() !== 'Tensor') return { name };
    let axis = 0;
    return {
      name,
      dtype: node.get('dtype').asDtype(),
      shape: node.get('shape').readAxes((dim) => readDim(dim, `${name}_${axis++}`)),
    };
  });
}

interface Axis {
  isInput: boolean;
  /** A constant or a symbol. */
  size: string;
}

/** Constraints among inputs become guards. Constraints on an output are not enforced, but define its size. */
export function readExecutorchMethod(node: JsonNode): MethodSpec {
  const inputs = readParameters(node.get('inputs'), 'input');
  const outputs = readParameters(node.get('outputs'), 'output');
  const spec: MethodSpec = { inputs, definitions: [], guards: [], outputs };
  // References count tensors only.
  const tensors = [outputs, inputs].map((side) => side.filter((parameter) => parameter.shape));
  const defined = new Set<string>();

  const readAxis = (item: JsonNode): Axis => {
    const side = ['output', 'input'].indexOf(item.get('paramSide').asString());
    const sideTensors = tensors[side] ?? item.get('paramSide').throwError('expected input or output');
    const tensor = sideTensors[item.get('tensorIdx').asInteger(0)];
    const axis = item.get('dimIdx').asInteger(0);
    return { isInput: side === 1, size: tensor?.shape?.[axis]?.size ?? item.throwError('there is no such axis') };
  };

  const addEquality = ({ isInput, size }: Axis, formula: string): void => {
    if (isInput) {
      spec.guards.push(makeDeclaredGuard(`${size} == ${formula}`));
    } else if (tryParseInteger(size) === undefined && !defined.has(size)) {
      defined.add(size);
      spec.definitions.push({ name: size, formula });
    }
  };

  const readEquality = (dims: JsonNode): void => {
    const axes = dims.readList(readAxis);
    if (axes.length < 2) dims.throwError('expected at least two axes');
    const source = axes.find((axis) => axis.isInput);
    for (const axis of axes) if (source && axis !== source) addEquality(axis, source.size);
  };

  const readLinear = (item: JsonNode): void => {
    const left = readAxis(item.get('dimLhs'));
    const right = readAxis(item.get('dimRhs'));
    const terms = item.get('coefficients').readList((term) => term.asInteger(-MAX_EXACT_INTEGER));
    if (terms.length !== 2) item.get('coefficients').throwError('expected two integers');
    const [scale, shift] = terms;
    const rest = `(${left.size} - ${shift})`;
    if (right.isInput) addEquality(left, `${scale}*${right.size} + ${shift}`);
    // Dividing by 0 leaves the size unknown where no integer meets the constraint.
    else if (left.isInput) addEquality(right, `${rest} // (${scale} if ${rest} % ${scale} == 0 else 0)`);
  };

  node.get('runtimeConstraints').readList((item) => {
    const kind = item.get('kind').asString();
    if (kind === 'equality') readEquality(item.get('dims'));
    else if (kind === 'linear') readLinear(item);
    else item.get('kind').throwError('expected equality or linear');
  });
  return spec;
}
