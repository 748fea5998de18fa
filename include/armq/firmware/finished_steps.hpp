#pragma once

#include <vector>

#include "armq/planner/finish.hpp"
#include "armq/planner/matmul_steps.hpp"
#include "armq/planner/op_steps.hpp"

namespace armq::detail::firmware {

/// The chain for one sum of a group's first node.
constexpr ChainJob finish_of(const Graph& graph, const planner::Group& group) {
  if (group.nodes.size() == 1) {
    ChainBuilder builder({1});
    return builder.finish(builder.input(graph.dtype(graph.output(group.last)), {}));
  }
  planner::ChainTranslator<> translator(graph, {1});
  const bool fits = translator.add({group.nodes.begin() + 1, group.nodes.end()});
  ARMQ_ASSERT(fits);
  return translator.job();
}

/// Where a product finds its right operand with the depth innermost. It may add a copy.
constexpr planner::Place place_columns(planner::Schedule& schedule, NodeId product) {
  const Graph& graph = schedule.graph();
  const auto [source, shape, axes] = planner::RightColumns::of(graph, product);
  if (planner::is_reshape(shape, axes)) return schedule.place(source);
  const Index bytes = planner::bytes_of(graph, source);
  const CopyJob job = CopyJob::transpose(graph.dtype(source), shape, axes);
  const planner::Launch launch{name_of(Op::transpose),
                               {schedule.place(source)},
                               schedule.reserve(bytes, {source}),
                               bytes / 2,
                               job.items()};
  schedule.add(job, launch);
  return launch.output;
}

constexpr void add_finished(planner::Schedule& schedule, const planner::Group& group,
                            const planner::Place& output) {
  const Graph& graph = schedule.graph();
  const NodeId head = group.nodes.front();
  schedule.set_layer(graph.name_id(head));
  planner::Launch launch{name_of(graph.op(head)),
                         {schedule.place(graph.input(head))},
                         output,
                         element_count(graph.shape(graph.output(head)))};
  if (graph.op(head) == Op::resize)
    return schedule.add(planner::Blend{planner::resize_job(graph, head), finish_of(graph, group)},
                        launch);

  const MatmulJob job = planner::matmul_job(schedule, head);
  launch.inputs.push_back(place_columns(schedule, head));
  launch.work += planner::work_of(job);
  launch.macs = planner::macs_of(job);
  launch.input_type = job.dtype;
  schedule.add(planner::Product{job, finish_of(graph, group)}, launch);
}

}  // namespace armq::detail::firmware
