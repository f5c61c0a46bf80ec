/** A malformed contract, pattern or argument. A rejected call is a result, not an error. */
export class ContractError extends Error {
  override name = 'ContractError';
}

export function throwContractError(message: string): never {
  // A message quotes the contract, so control characters are escaped.
  throw new ContractError(
    message.replace(/[^ -~\xa0-\uffff]/g, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, '0')}`),
  );
}

/** Calls `callback`, and prefixes the message of any ContractError with `context`. */
export function withErrorContext<T>(context: string, callback: () => T): T {
  try {
    return callback();
  } catch (error) {
    if (error instanceof ContractError) throwContractError(`${context}: ${error.message}`);
    throw error;
  }
}

export const quoteText = (text: string): string => `"${text.length > 200 ? `${text.slice(0, 200)}...` : text}"`;
