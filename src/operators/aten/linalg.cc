// Matrix decompositions, solvers and matrix functions.
#include <algorithm>
#include <array>
#include <vector>

#include "operators/aten/conventions.h"
#include "operators/aten/promotion.h"
#include "operators/aten/table.h"
#include "shapes/broadcast.h"
#include "shapes/matmul.h"
#include "shapes/reduce.h"

namespace symshape::aten {
namespace {

struct MatrixBatch {
  Shape batch;
  Dim rows;
  Dim columns;

  /// The shape of a result with these dims for each matrix.
  Shape append_dims(const Shape& dims) const { return join_shapes({batch, dims}); }
  Shape get_shape() const { return append_dims({rows, columns}); }
  Dim get_diagonal_length() const { return min(rows, columns); }
};

MatrixBatch read_matrices(const Arguments& args, Constraints& c, std::size_t input = 0) {
  const Shape& x = read_shape_of_min_rank(args, c, get_input_name(args.operands(), input), 2);
  return {x.take_front(x.rank() - 2), x[x.rank() - 2], x.back()};
}

MatrixBatch read_square_matrices(const Arguments& args, Constraints& c, std::size_t input = 0) {
  const MatrixBatch a = read_matrices(args, c, input);
  require_argument(c, get_input_name(args.operands(), input), make_dim_equality(c, a.rows, a.columns),
                   {"must be square; got {} by {} matrices", a.rows, a.columns});
  return a;
}

void report_singular_matrix(Constraints& c) { c.report_unchecked("the matrix may be singular"); }

Outputs infer_determinant(const Arguments& args, Constraints& c) {
  const MatrixBatch a = read_square_matrices(args, c);
  return {a.batch, a.get_shape(), a.append_dims({a.rows})};
}

Outputs infer_log_determinant(const Arguments& args, Constraints& c) {
  const MatrixBatch a = read_square_matrices(args, c);
  return {a.batch, a.batch, a.get_shape(), a.append_dims({a.rows})};
}

/// Returns a matrix of the same shape, and an error code.
Outputs infer_inverse(const Arguments& args, Constraints& c) {
  report_singular_matrix(c);
  const MatrixBatch a = read_square_matrices(args, c);
  return {a.get_shape(), a.batch};
}

Outputs infer_matrix_function(const Arguments& args, Constraints& c) {
  if (!c.can_prove(args.get_int("n", 0) >= 0)) report_singular_matrix(c);
  return read_square_matrices(args, c).get_shape();
}

Outputs infer_eigendecomposition(const Arguments& args, Constraints& c) {
  const MatrixBatch a = read_square_matrices(args, c);
  return {a.append_dims({a.rows}), args.get_bool("compute_v", true) ? a.get_shape() : Shape{0}};
}

Outputs infer_svd(const Arguments& args, Constraints& c) {
  const MatrixBatch a = read_matrices(args, c);
  const Dim length = a.get_diagonal_length();
  const Shape values = a.append_dims({length});
  const std::string_view name = get_operator_name(args);
  if (name == "linalg_svdvals") return values;
  if (!args.get_bool("compute_uv", true)) return {Shape{0}, values, Shape{0}};
  const bool is_full = args.get_bool("full_matrices", name == "linalg_svd");
  return {a.append_dims({a.rows, is_full ? a.rows : length}), values,
          a.append_dims({is_full ? a.columns : length, a.columns})};
}

Outputs infer_qr(const Arguments& args, Constraints& c) {
  const MatrixBatch a = read_matrices(args, c);
  const std::string_view mode = args.get_string("mode", "reduced");
  const Dim inner = mode == "complete" ? a.rows : a.get_diagonal_length();
  return {mode == "r" ? Shape{0} : a.append_dims({a.rows, inner}), a.append_dims({inner, a.columns})};
}

Outputs infer_lu_factor(const Arguments& args, Constraints& c) {
  report_singular_matrix(c);
  const MatrixBatch a = read_matrices(args, c);
  return {a.get_shape(), a.append_dims({a.get_diagonal_length()}), a.batch};
}

Outputs infer_pseudoinverse(const Arguments& args, Constraints& c) {
  // The kernel checks nothing for an empty matrix.
  assume_nonempty_or_throw(c, args.get_shape("self"));
  const MatrixBatch a = args.get_bool("hermitian") ? read_square_matrices(args, c) : read_matrices(args, c);
  for (const std::string_view name : {"atol", "rtol", "rcond"}) {
    if (args.is_tensor(name)) branch_or_throw(c, args.get_shape(name).empty(), "a tolerance has more than 0 dims");
  }
  return a.append_dims({a.columns, a.rows});
}

/// The shape of X in `A @ X = B`, or in `X @ A = B` if `left` is false.
Shape compute_solution_shape(const Arguments& args, Constraints& c, const MatrixBatch& a, const MatrixBatch& b) {
  c.unify_dims(a.rows, args.get_bool("left", true) ? b.rows : b.columns,
               "the coefficient matrix has size {}, but the right-hand side has size {}");
  return join_shapes({broadcast(c, a.batch, b.batch), {b.rows, b.columns}});
}

template <std::size_t CoefficientInput>
Outputs infer_factored_solve(const Arguments& args, Constraints& c) {
  return compute_solution_shape(args, c, read_square_matrices(args, c, CoefficientInput),
                                read_matrices(args, c, 1 - CoefficientInput));
}

Outputs infer_solve(const Arguments& args, Constraints& c) {
  report_singular_matrix(c);
  const MatrixBatch a = read_square_matrices(args, c);
  const Shape& b = read_shape_of_min_rank(args, c, "B", 1);
  Shape solution;
  // B is a batch of vectors if its shape is that of A without the last dim.
  if (b.rank() == 1 || c.branch(are_shapes_equal(b, a.append_dims({a.rows})))) {
    if (!args.get_bool("left", true)) c.fail("B must not be a vector if left is False");
    solution = compute_solution_shape(args, c, a, {b.take_front(b.rank() - 1), b.back(), 1});
    solution.pop_back();
  } else {
    solution = compute_solution_shape(args, c, a, read_matrices(args, c, 1));
  }
  if (get_operator_name(args) != "_linalg_solve_ex") return {solution, a.batch};
  return {solution, a.get_shape(), a.append_dims({a.rows}), a.batch};
}

Outputs infer_error_check(const Arguments& /*args*/, Constraints& c) {
  report_singular_matrix(c);
  return {};
}

Outputs infer_matrix_norm(const Arguments& args, Constraints& c) {
  const Shape& x = read_shape_of_min_rank(args, c, "self", 2);
  const AxisList axes = wrap_axes(c, args.has("dim") ? args.get_ints("dim") : Elements{Expr(-2), Expr(-1)}, x);
  require_argument(c, "dim", axes.size() == 2, {"must have 2 values; got {}", axes.size()});
  // A numeric order takes a maximum or a minimum, which has no identity element.
  if (args.has("ord") && args.get_kind("ord") != Attribute::Kind::Text) assume_nonempty_or_throw(c, x);
  return compute_reduced_shape(x, axes, args.get_bool("keepdim"));
}

DType infer_matrix_norm_dtype(const Operands& in, std::size_t output) {
  return to_real_dtype(infer_requested_dtype_or<same_dtype_as_input<0>>(in, output));
}

Outputs infer_vecdot(const Arguments& args, Constraints& c) {
  const Shape& x = args.get_shape("x");
  const Shape& y = args.get_shape("y");
  // Two vectors go to `vdot`, which neither broadcasts nor reads `dim`.
  if (x.rank() == 1 && y.rank() == 1) return compute_matmul_shape(c, x, y);
  const Shape shape = broadcast(c, x, y);
  return compute_reduced_shape(shape, wrap_axes(c, Elements{args.get_int("dim", -1)}, shape), false);
}

Outputs infer_multi_dot(const Arguments& args, Constraints& c) {
  const std::vector<Type> tensors = args.operands("tensors");
  require_argument(c, "tensors", tensors.size() >= 2, {"must have at least 2 items; got {}", tensors.size()});
  Shape product;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const Shape& factor = Operands::get_ranked_shape(tensors[index]);
    const bool is_outermost = index == 0 || index + 1 == tensors.size();
    if (factor.rank() != 2 && !(is_outermost && factor.rank() == 1))
      c.fail({"item {} of tensors must be a matrix; got rank {}", index, factor.rank()});
    product = index == 0 ? factor : compute_matmul_shape(c, product, factor);
  }
  return product;
}

Outputs infer_kronecker_product(const Arguments& args, Constraints& /*c*/) {
  const Shape& a = args.get_shape("self");
  const Shape& b = args.get_shape("other");
  Shape product(std::max(a.rank(), b.rank()), 1);
  for (const Shape* factor : {&a, &b}) {
    for (std::size_t axis = 0; axis < factor->rank(); ++axis)
      product[product.rank() - factor->rank() + axis] *= (*factor)[axis];
  }
  return product;
}

constexpr DTypeRule kMatrixDType = same_dtype_as_input<0>;
/// Of pivots and error codes.
constexpr DTypeRule kLapackInt = fixed_dtype<DType::Int32>;

constexpr std::array kLinalgRows{
    make_rule_row<infer_determinant, per_output_dtype<kMatrixDType, kMatrixDType, kLapackInt>>(
        "linalg_det _linalg_det det logdet"),
    make_rule_row<infer_log_determinant, per_output_dtype<kMatrixDType, infer_real_dtype, kMatrixDType, kLapackInt>>(
        "linalg_slogdet _linalg_slogdet slogdet"),
    make_rule_row<infer_inverse, per_output_dtype<kMatrixDType, kLapackInt>>(
        "inverse linalg_inv linalg_inv_ex linalg_cholesky linalg_cholesky_ex cholesky_inverse"),
    make_rule_row<infer_matrix_function>("linalg_matrix_exp matrix_exp linalg_matrix_power matrix_power"),
    make_rule_row<infer_eigendecomposition, per_output_dtype<infer_real_dtype, kMatrixDType>>(
        "linalg_eigh _linalg_eigh linalg_eigvalsh"),
    make_rule_row<infer_eigendecomposition, infer_complex_dtype>("linalg_eig linalg_eigvals"),
    make_rule_row<infer_svd, per_output_dtype<kMatrixDType, infer_real_dtype, kMatrixDType>>("linalg_svd _linalg_svd"),
    make_rule_row<infer_svd, infer_real_dtype>("linalg_svdvals"),
    make_rule_row<infer_qr>("linalg_qr"),
    make_rule_row<infer_lu_factor, per_output_dtype<kMatrixDType, kLapackInt>>("linalg_lu_factor linalg_lu_factor_ex"),
    make_rule_row<infer_pseudoinverse>("linalg_pinv pinverse"),
    make_rule_row<infer_factored_solve<0>>("linalg_solve_triangular"),
    make_rule_row<infer_factored_solve<1>>("cholesky_solve"),
    make_rule_row<infer_solve, per_output_dtype<kMatrixDType, kLapackInt>>("linalg_solve linalg_solve_ex"),
    make_rule_row<infer_solve, per_output_dtype<kMatrixDType, kMatrixDType, kLapackInt>>("_linalg_solve_ex"),
    make_rule_row<infer_error_check>("_linalg_check_errors"),
    make_rule_row<infer_matrix_norm, infer_matrix_norm_dtype>("linalg_matrix_norm"),
    make_rule_row<infer_vecdot, infer_accumulator_dtype>("linalg_vecdot"),
    make_rule_row<infer_multi_dot>("linalg_multi_dot"),
    make_rule_row<infer_kronecker_product, infer_common_dtype>("kron"),
};

}  // namespace

std::span<const BuiltinRule> get_linalg_rules() { return build_rule_table<kLinalgRows>(); }

}  // namespace symshape::aten
