#include "armq/formats/tosa.hpp"

#include "cli/formats.hpp"

namespace armq::cli::formats {

Result<Graph> read_tosa(std::span<const std::byte> file) { return armq::read_tosa(file); }

Result<Graph> read_tosa(std::span<const std::byte> file, const std::function<void(Graph&)>& edit) {
  ARMQ_LET(graph, detail::tosa::read_unvalidated(file));
  edit(graph);
  ARMQ_TRY(detail::validate_tosa(graph));
  return std::move(graph);
}

Result<std::vector<std::byte>> write_tosa(const Graph& graph) { return armq::write_tosa(graph); }

}  // namespace armq::cli::formats
