#pragma once

// What a planned model takes on a microcontroller, layer by layer.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "armq/firmware/constants.hpp"
#include "armq/firmware/estimate.hpp"

namespace armq {

struct FirmwareCosts {
  struct Layer {
    std::string name;
    Index flash_bytes = 0;  ///< The constants that no earlier layer reads.
    Index live_bytes = 0;   ///< Of the arena.
    std::int64_t instructions = 0;
  };

  std::vector<Layer> layers{};  ///< One for each step.
  std::size_t peak = 0;         ///< The first layer with the most live bytes.
  Index arena_bytes = 0, state_bytes = 0, constant_bytes = 0;
  std::int64_t instructions = 0;  ///< An estimate: for a Cortex-M55, or for `portable` an M4.
};

namespace detail::firmware {

/// `program` and `graph` are as `plan` left them.
inline FirmwareCosts costs_of(const Program& program, const Graph& graph, Isa isa) {
  const Constants constants(program, graph);
  const std::vector<Index> flash = constants.bytes_by_step(program);
  const std::vector<Tally> work = tally_steps(program, isa);
  FirmwareCosts costs{.arena_bytes = program.arena_bytes - program.state_bytes,
                      .state_bytes = program.state_bytes,
                      .constant_bytes = constants.bytes(),
                      .instructions = estimate_instructions(program, isa)};
  for (std::size_t i = 0; i < program.notes.size(); ++i) {
    const planner::StepNote& note = program.notes[i];
    costs.layers.push_back({std::string(graph.name(note.layer)), flash[i], note.live_bytes,
                            work[i].instructions(isa)});
    if (note.live_bytes > costs.layers[costs.peak].live_bytes) costs.peak = i;
  }
  return costs;
}

}  // namespace detail::firmware

}  // namespace armq
