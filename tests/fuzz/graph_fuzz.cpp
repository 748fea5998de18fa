// Holds the optimized plans of a random graph against the reference loops, node by node.

#include <algorithm>
#include <vector>

#include "armq/graph/print.hpp"
#include "cli/planning.hpp"
#include "tests/fuzz/exercise.hpp"
#include "tests/fuzz/random_graph.hpp"

namespace armq::fuzz {
namespace {

using Tensors = std::vector<Tensor>;

/// Does the parts one by one, the last first.
struct Backwards final : Executor {
  void run(Index parts, Task task) override {
    while (parts > 0) task(--parts);
  }
};

/// Runs in an arena full of junk, on which no result may depend.
Tensors results_of(const Graph& graph, Isa isa, const PlanOptions& options, const Tensors& inputs) {
  const Result<Plan> plan = cli::plan_model(graph, isa, options);
  if (!plan) stop(print(graph), "planning failed: ", plan.error().message());
  Arena arena(plan->arena_bytes());
  std::ranges::fill(std::span<std::byte>(arena), std::byte{0xA5});
  require(plan->reset(arena), "a reset");
  for (std::size_t i = 0; i < inputs.size(); ++i)
    std::ranges::copy(inputs[i].bytes(), plan->inputs()[i].bytes(arena).begin());
  Backwards executor;
  require(plan->run(arena, &executor), "a run");

  for (std::size_t i = 0; options.keep_inputs && i < inputs.size(); ++i)
    if (!std::ranges::equal(inputs[i].bytes(), plan->inputs()[i].bytes(arena)))
      stop(print(graph), isa, " overwrites input ", i);
  Tensors results;
  for (const Plan::Port& output : plan->outputs()) {
    Tensor& result = results.emplace_back(output.type.dtype, output.type.shape);
    std::ranges::copy(output.bytes(arena), result.bytes().begin());
  }
  return results;
}

void compare(const Graph& graph, Isa isa, const Tensors& found, const Tensors& wanted) {
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (found[i] == wanted[i]) continue;
    Index at = 0;
    while (found[i].integer(at) == wanted[i].integer(at)) ++at;
    stop(print(graph), isa, " gives ", found[i].integer(at), " for element ", at, " of output ", i,
         ", not ", wanted[i].integer(at));
  }
}

}  // namespace
}  // namespace armq::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace armq;
  fuzz::Dice dice(fuzz::bytes_at(data, size));
  const PlanOptions options{.threads = dice.between(1, 4), .keep_inputs = dice.one_in(2)};
  const Graph graph = fuzz::random_graph(dice);
  fuzz::Tensors inputs;
  for (const ValueId input : graph.inputs())
    inputs.push_back(dice.tensor(graph.dtype(input), graph.shape(input)));

  const fuzz::Tensors wanted = fuzz::results_of(graph, Isa::reference, {.optimize = false}, inputs);
  for (const Isa isa : cli::machine_isas())
    fuzz::compare(graph, isa, fuzz::results_of(graph, isa, options, inputs), wanted);
  return 0;
}
