#pragma once

#include <string>

#include "base/json_writer.h"
#include "symshape/contract.h"

namespace symshape::contract {

/// Uses the keys and values of the TypeScript validator's results.
std::string format_result_json(const Result& result);
void write_shapes(JsonWriter& out, const Bindings<std::vector<std::int64_t>>& shapes);
void write_dim_values(JsonWriter& out, const Bindings<std::int64_t>& dims);

}  // namespace symshape::contract
