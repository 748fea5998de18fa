#include "armq/formats/onnx.hpp"

#include "cli/formats.hpp"

namespace armq::cli::formats {

Result<Graph> read_onnx(std::span<const std::byte> file, Index batch,
                        const std::filesystem::path& folder) {
  return armq::read_onnx(file, batch, folder);
}

}  // namespace armq::cli::formats
