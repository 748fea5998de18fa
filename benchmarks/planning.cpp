// The time to plan a graph, against its number of nodes.

#include <benchmark/benchmark.h>

#include <utility>

#include "armq/graph/builder.hpp"
#include "armq/runtime/dispatch.hpp"

namespace armq {
namespace {

/// Residual blocks of five nodes. With `keeps_all`, every block's result lives to the end.
Graph residual_blocks(Index nodes, bool keeps_all) {
  Graph graph;
  Builder b(graph);
  const ValueId weights = b.constant(Tensor(DType::float32, {8, 1, 1, 8}));
  const ValueId bias = b.constant(Tensor(DType::float32, {8}));
  Values results{b.input("x", DType::float32, {1, 4, 4, 8})};
  for (Index i = 0; i < nodes / 5; ++i) {
    const ValueId x = results.back();
    const ValueId sum = b.op(Op::add, {x, b.relu(b.conv(x, weights, bias))});
    results.push_back(b.op(Op::abs, {b.transpose(sum, {0, 2, 1, 3})}));
  }
  b.set_outputs({keeps_all ? b.concat(results, 3) : results.back()});
  return graph;
}

void planning(benchmark::State& state, bool keeps_all) {
  const Graph graph = residual_blocks(state.range(), keeps_all);
  while (state.KeepRunning())
    if (!make_plan(graph, best_isa())) state.SkipWithError("the graph was refused");
  state.SetItemsProcessed(state.iterations() * state.range());
}

BENCHMARK_CAPTURE(planning, chain, false)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(planning, all_live, true)
    ->Arg(10'000)
    ->Arg(100'000)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace armq
