#include "cli/model.hpp"

#include <utility>

#include "cli/formats.hpp"

namespace armq::cli {

Result<Model> read_model(std::span<const std::byte> file, Index batch,
                         const std::filesystem::path& folder) {
  ARMQ_LET(format, detect_format(file));
  const auto read = [&]() -> Result<Graph> {
    switch (format) {
      case Format::pt2: return formats::read_pt2(file, batch);
      case Format::tflite: return formats::read_tflite(file, batch);
      case Format::onnx: return formats::read_onnx(file, batch, folder);
      default: return formats::read_tosa(file);
    }
  };
  ARMQ_LET(graph, read());
  return Model{format, std::move(graph)};
}

}  // namespace armq::cli
