#include <algorithm>
#include <map>

#include "contract/compiled_method.h"
#include "symshape/contract.h"

namespace symshape::contract {
namespace {

/// Over-approximates `ranges`: a symbolic bound is dropped, and so is the step if `min` is symbolic.
Domain to_domain(const std::vector<Range>& ranges) {
  Domain domain;
  for (const Range& range : ranges) {
    Domain::Piece piece{.max = try_parse_integer(range.max).value_or(kUnbounded)};
    if (const std::int64_t min = range.min.empty() ? 0 : try_parse_integer(range.min).value_or(-1); min >= 0) {
      piece = {min, piece.max, range.step, range.run};
    }
    if (piece.max < piece.min) continue;
    if (piece.max != kUnbounded)
      piece.max -= std::max<std::int64_t>((piece.max - piece.min) % piece.step - piece.run + 1, 0);
    domain.pieces.push_back(piece);
  }
  return domain.pieces.empty() ? Domain{{{}}} : domain;
}

/// Maps each symbol to the last set of ranges that the method declares for it.
class DeclaredSizeTable {
 public:
  explicit DeclaredSizeTable(const MethodSpec& spec) {
    for (const Parameter& input : spec.inputs) {
      if (!input.shape) continue;
      for (const Dim& dim : *input.shape) record_ranges(dim);
    }
    for (const GuardSpec& guard : spec.guards) record_ranges(guard.membership);
  }

  Domain get_domain(const Dim& dim) const {
    if (try_parse_integer(dim.size)) return to_domain({{dim.size, dim.size}});
    const auto declared = ranges_by_symbol_.find(try_parse_name(dim.size));
    return to_domain(declared != ranges_by_symbol_.end() ? *declared->second : dim.ranges);
  }

 private:
  void record_ranges(const Dim& dim) {
    if (!try_parse_name(dim.size).empty() && !dim.ranges.empty())
      ranges_by_symbol_[try_parse_name(dim.size)] = &dim.ranges;
  }

  std::map<std::string_view, const std::vector<Range>*> ranges_by_symbol_;
};

}  // namespace

std::int64_t Domain::min() const { return std::ranges::min(pieces, {}, &Piece::min).min; }
std::int64_t Domain::max() const { return std::ranges::max(pieces, {}, &Piece::max).max; }

bool Domain::contains(std::int64_t size) const {
  return std::ranges::any_of(pieces, [size](const Piece& piece) {
    return piece.min <= size && size <= piece.max && (size - piece.min) % piece.step < piece.run;
  });
}

std::vector<Offer> Method::inputs() const {
  const DeclaredSizeTable declared(compiled_->spec);
  std::vector<Offer> offers;
  for (const Parameter& input : compiled_->spec.inputs) {
    Offer offer{input.name, input.dtype};
    for (const Dims& shape : input.shapes.empty() && input.shape ? std::vector<Dims>(1, *input.shape) : input.shapes) {
      offer.shapes.emplace_back();
      for (const Dim& dim : shape) offer.shapes.back().push_back(declared.get_domain(dim));
    }
    offers.push_back(std::move(offer));
  }
  return offers;
}

}  // namespace symshape::contract
