#include "armq/formats/tflite.hpp"

#include "cli/formats.hpp"

namespace armq::cli::formats {

Result<Graph> read_tflite(std::span<const std::byte> file, Index batch) {
  return armq::read_tflite(file, batch);
}

}  // namespace armq::cli::formats
