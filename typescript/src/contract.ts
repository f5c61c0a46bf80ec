import { throwContractError, quoteText } from './error.js';
import { JsonNode, parseJson } from './json-node.js';
import { readDocument } from './read-document.js';
import { Method } from './validator.js';

export class Contract {
  constructor(readonly methods: readonly Method[]) {}

  /** Without `name`, returns the only method, or else `forward`. Throws ContractError if the method does not exist. */
  method(name?: string): Method {
    if (!name && this.methods.length === 1) return this.methods[0]!;
    const requestedName = name || 'forward';
    const names = this.methods.map((method) => quoteText(method.name)).join(', ');
    return (
      this.methods.find((method) => method.name === requestedName) ??
      throwContractError(`the contract has no method ${quoteText(requestedName)}, only ${names}`)
    );
  }
}

/** Reads a contract, or the `get_model_schema` JSON of react-native-executorch, as text or already parsed. */
export function parseContract(json: string | object): Contract {
  const root = new JsonNode(typeof json === 'string' ? parseJson(json) : json);
  return new Contract(readDocument(root).map(([name, spec]) => new Method(name, spec)));
}
