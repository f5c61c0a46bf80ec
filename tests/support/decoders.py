"""A small decoder with a cache and a table of 64 positions."""

DECODER = """g (int64[batch, seq] ids, float[batch, total] mask, float[batch, 2, past, 4] "past.0.key",
                 float[batch, 2, past, 4] "past.0.value")
  => (float[?, ?, ?, ?] context, float[?, ?, ?, ?] "present.0.value", float[?, ?, ?, ?] "present.0.key")
  <int64[2] table_shape = {50, 8}, int64[1] position_shape = {64}, int64[4] heads = {0, 0, 2, 4}, int64 one = {1},
   int64 zero = {0}, int64 two = {2}> {
  table = ConstantOfShape(table_shape)
  embedded = Gather(table, ids)
  split = Reshape(embedded, heads)
  query = Transpose<perm = [0, 2, 1, 3]>(split)
  "present.0.key" = Concat<axis = 2>("past.0.key", query)
  "present.0.value" = Concat<axis = 2>("past.0.value", query)
  present_shape = Shape("present.0.key")
  length = Gather(present_shape, two)
  positions = Range(zero, length, one)
  position_table = ConstantOfShape(position_shape)
  position_bias = Gather(position_table, positions)
  mask_bias = Gather<axis = 1>(mask, positions)
  keys = Transpose<perm = [0, 1, 3, 2]>("present.0.key")
  scores = MatMul(query, keys)
  context = MatMul(scores, "present.0.value")
}"""
