#include "formats/loader.h"

#include <algorithm>
#include <array>
#include <utility>

#include "formats/pt2/reader.h"
#include "formats/pte/reader.h"
#include "symshape/error.h"

namespace symshape {
namespace {

struct ModelFormat {
  bool (*detect)(std::string_view bytes);
  LoadedModel (*read)(Source&& source);
};

LoadedModel reject_pte(Source&& /*source*/) {
  throw Error(Error::Kind::Usage,
              "an ExecuTorch program has no graph to infer from; give the .pt2 that it was lowered from, or read it "
              "with symshape contract or symshape check");
}

LoadedModel read_pt2(Source&& source) { return pt2::read_program(source.bytes, source.path, source.program); }

LoadedModel read_onnx(Source&& source) {
  if (!source.program.empty())
    throw Error(Error::Kind::Usage, "--program selects a program of a .pt2 package, but this is not a .pt2 file");
  return onnx::read_model(std::move(source));
}

/// The first match wins. ONNX is last because it has no magic number.
constexpr std::array kModelFormats{
    ModelFormat{pte::is_program, reject_pte},
    ModelFormat{pt2::is_archive, read_pt2},
    ModelFormat{[](std::string_view /*bytes*/) { return true; }, read_onnx},
};

}  // namespace

LoadedModel load_model(Source source) {
  const auto matches_source = [&](const ModelFormat& format) { return format.detect(source.bytes); };
  return std::ranges::find_if(kModelFormats, matches_source)->read(std::move(source));
}

}  // namespace symshape
