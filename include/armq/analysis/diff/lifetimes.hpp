#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "armq/graph/graph.hpp"

namespace armq::detail::analysis {

inline std::int64_t bytes_of(const Graph& graph, ValueId value) {
  return element_count(graph.shape(value)) * size_of(graph.dtype(value));
}

/// For each node of a block, the values that nothing reads after it.
inline std::vector<Values> last_uses(const Graph& graph, BlockId block = BlockId::main) {
  const std::vector<NodeId> nodes = graph.nodes(block);
  std::vector<Values> ending(nodes.size());
  IdMap<ValueId, char> is_read_later;
  for (const ValueId output : graph.outputs(block)) is_read_later[output] = true;
  for (std::size_t i = nodes.size(); i-- > 0;)
    for (const Values& values : {graph.outputs(nodes[i]), graph.inputs(nodes[i])})
      for (const ValueId value : values)
        if (!graph.is_constant(value) && std::exchange(is_read_later[value], char{1}) == 0)
          ending[i].push_back(value);
  return ending;
}

/// The variables of a graph, between two runs.
using State = std::vector<Tensor>;

inline State initial_state(const Graph& graph) {
  State state;
  for (const Graph::Variable& variable : graph.variables())
    state.push_back(variable.initial == ValueId::none
                        ? Tensor(variable.type.dtype, variable.type.shape)
                        : graph.constant(variable.initial));
  return state;
}

}  // namespace armq::detail::analysis
