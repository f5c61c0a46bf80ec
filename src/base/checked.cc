#include "base/checked.h"

namespace symshape {

void throw_overflow() { throw ArithmeticError("a size overflows 64 bits"); }

void throw_division_by_zero() { throw ArithmeticError("a size is divided by zero"); }

}  // namespace symshape
