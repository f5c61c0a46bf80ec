// Compiled, never run: each marked line must fail to compile.
import { covers, type Method, named, offered, pattern, range } from 'symshape';

export function symbolsAreTyped(method: Method): number[] {
  const match = pattern([1, 'H', 64, 'only'], [named('H', range(1, 9)), '2*H']).match([1, 2]);
  const bounded = pattern([1, 'H', range(1, 'W', 4)]);
  // @ts-expect-error W must be given
  bounded.match([1, 2, 3]);
  bounded.match([1, 2, 3], { W: 8 });
  pattern(['W', range(1, 'W'), range(1, 8)]).match([1, 2, 3]);
  const { dims } = covers(method, { x: bounded, y: { shape: pattern([offered('C')]), dtype: 'int64' } });
  // @ts-expect-error a model offers a domain, not a size
  pattern([dims.H]);
  if (!match.ok) return [];
  return [
    match.dims.H,
    dims.H.max + dims.C.min,
    // @ts-expect-error a misspelt symbol
    match.dims.h,
    // @ts-expect-error not bound by every alternative
    match.dims.only,
    // @ts-expect-error a misspelt symbol
    dims.D.max,
  ];
}
