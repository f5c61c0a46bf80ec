// node guarded-run.js MODEL.onnx CONTRACT.json HEIGHT WIDTH
// Pads an image to a size that the model accepts, and knows the output's shape before it runs.
import { readFileSync } from 'node:fs';
import { InferenceSession, Tensor } from 'onnxruntime-web';
import { parseContract } from 'symshape';

const [modelPath, contractPath, height, width] = process.argv.slice(2);
const forward = parseContract(readFileSync(contractPath, 'utf8')).method();
const session = await InferenceSession.create(readFileSync(modelPath));
const [name] = session.inputNames;
const createZeroTensor = (shape) => new Tensor(new Float32Array(shape.reduce((a, b) => a * b)), shape);

let feeds = { [name]: createZeroTensor([1, 3, Number(height), Number(width)]) };
let result = forward.check(feeds);
if (!result.ok && result.nearest.above) {
  console.log(result.message);
  feeds = { [name]: createZeroTensor(result.nearest.above.shapes[name]) };
  result = forward.check(feeds);
}
if (!result.ok) throw new Error(result.message);

for (const [output, tensor] of Object.entries(await session.run(feeds))) {
  console.log(`${output}: predicted ${result.outputs[output].shape}, got ${tensor.dims}`);
  if (`${tensor.dims}` !== `${result.outputs[output].shape}`) process.exitCode = 1;
}
