#include "formats/onnx/save.h"

#include "base/output_file.h"
#include "formats/onnx/changes.h"
#include "formats/onnx/relocation.h"
#include "formats/onnx/writer.h"

namespace symshape::onnx {

void save_model(Edit::Changes& changes, const std::string& path) {
  const Layout& layout = *changes.source.layout;
  const MappedFile* const mapping = layout.source.mapping;
  // An iteration repeats only if a concurrent writer took the name of a copy, which the next plan then skips.
  while (true) {
    OutputFile output(path, layout.file);
    RelocationPlan relocation(layout, path, output.target_path());
    const GatherBuffer bytes = write_model(changes, relocation.get_replacements());
    for (const std::string_view segment : bytes.segments()) {
      mapping == nullptr ? output.write(segment) : output.write(segment, *mapping);
    }
    relocation.write_copies(/*needs_sync=*/output.replaces_file());
    output.close();
    if (relocation.commit_copies()) {
      output.commit();
      return;
    }
  }
}

}  // namespace symshape::onnx
