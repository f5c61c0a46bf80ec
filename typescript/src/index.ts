// A Pattern describes the shapes that an app expects, a Domain the sizes that a model accepts on one axis, and Sizes
// the actual shape of a tensor.
export { type Contract, parseContract } from './contract.js';
export type { DType } from './document.js';
export type { Domain, Offer, Piece } from './domain.js';
export { ContractError } from './error.js';
export { type Coverage, covers, type Expected, offers } from './expectations.js';
export { named, offered, pattern, range } from './pattern.js';
export type { Formula, Match, Pattern, Range, SymbolicDim, SymbolicShape } from './pattern.js';
export type { Accepted, Argument, Inputs, Output, Rejected, Result, Sizes, Suggestion, Tensor } from './result.js';
export type { Method } from './validator.js';
