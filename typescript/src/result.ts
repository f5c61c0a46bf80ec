import type { DType, FailureVerdict } from './document.js';

/** The actual sizes of a tensor. */
export type Sizes = ArrayLike<number | bigint>;

/** One input of a call: its sizes alone, or a tensor of ONNX Runtime or react-native-executorch. */
export type Tensor =
  | Sizes
  | { readonly dims: Sizes; readonly type?: string; readonly data?: ArrayLike<unknown> }
  | { readonly shape: Sizes; readonly dtype?: string; readonly values?: Sizes };

/** An input that is not a tensor may be anything. A number stands for a scalar with that value. */
export type Argument = Tensor | number | bigint | boolean | null;

/** By name, or in the contract's order. */
export type Inputs = Readonly<Record<string, Argument>> | readonly Argument[];

export interface Output {
  dtype: DType | null;
  /** Null if the rank is unknown. A size is null where it depends on data. */
  shape: (number | null)[] | null;
  /** An upper bound of `shape`, for allocation. A size is null where there is no bound. */
  max: (number | null)[] | null;
}

export interface Accepted {
  ok: true;
  verdict: 'valid';
  /** Names the inputs whose value ranges were not checked because their contents were not given. Otherwise empty. */
  message: string;
  outputs: Record<string, Output>;
  dims: Record<string, number>;
}

/** A valid call close to a rejected one. */
export interface Suggestion {
  /** The new size of the rejected axis or element. */
  size: number;
  /** The shape of each input, with related axes and other invalid sizes adjusted too. */
  shapes: Record<string, number[]>;
}

export interface Rejected {
  ok: false;
  verdict: FailureVerdict;
  message: string;
  input: string | null;
  axis: number | null;
  node: string | null;
  nearest: { below: Suggestion | null; above: Suggestion | null };
}

export type Result = Accepted | Rejected;
