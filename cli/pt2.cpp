#include "armq/formats/pt2.hpp"

#include "cli/formats.hpp"

namespace armq::cli::formats {

Result<Graph> read_pt2(std::span<const std::byte> file, Index batch) {
  return armq::read_pt2(file, batch);
}

}  // namespace armq::cli::formats
