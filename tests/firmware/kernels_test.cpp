// The compact kernels and their plans, with the plain hooks, against the reference loops.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "armq/firmware/freeze.hpp"
#include "armq/graph/print.hpp"
#include "armq/kernels/compact/conv.hpp"
#include "armq/kernels/compact/plan.hpp"
#include "armq/kernels/compact/pool.hpp"
#include "armq/kernels/table/dispatch.hpp"
#include "tests/firmware/host.hpp"
#include "tests/fuzz/random_graph.hpp"
#include "tests/kernels/conv_problem.hpp"

namespace armq::detail::compact {
namespace {

using conv_testing::FencedBytes;
using Inputs = const std::byte* const*;

constexpr Isa layouts[] = {Isa::portable, Isa::helium};

template <class Input, class Output>
[[gnu::noinline]] void convolve_as(Isa isa, const ConvJob& job, Inputs inputs, std::byte* output,
                                   std::byte* scratch) {
  if (isa == Isa::helium)
    Convolution<Plain<Isa::helium>, Input, Output>(job.form, job, inputs, output, scratch).run();
  else
    Convolution<Plain<Isa::portable>, Input, Output>(job.form, job, inputs, output, scratch).run();
}

void convolve(Isa isa, const ConvJob& job, Inputs inputs, std::byte* output, std::byte* scratch) {
  with_activation(job.form.input, [&]<class Input>(Input) {
    with_storage(job.form.output, [&]<class Output>(Output) {
      if constexpr (std::is_integral_v<Input> == std::is_integral_v<Output> &&
                    std::is_signed_v<Output> && sizeof(Output) <= 4 * sizeof(Input))
        convolve_as<Input, Output>(isa, job, inputs, output, scratch);
    });
  });
}

/// The output starts as near before the input as `lead_of` allows, unless it is the residual.
Tensor run_overlapped(const conv_testing::Problem& problem, Isa isa) {
  const ConvLayer layer = problem.layer();
  ConvLayer known = layer;
  if (problem.plan_without_weights) known.weights = {};
  const auto [packing, scratch_bytes] = *compact::plan_conv(known, isa);
  const FencedBytes packed(packing.bytes), scratch(round_up(scratch_bytes, 4));
  const std::byte* constants[] = {layer.weights.data(), layer.bias.data(),
                                  std::as_bytes(layer.stage.factors).data(),
                                  problem.table.bytes().data()};
  pack(packing, constants, packed.data());

  Tensor result(output_type(layer), {problem.output_elements()});
  const Index input_bytes = std::ssize(problem.input.bytes()),
              output_bytes = std::ssize(result.bytes());
  const bool overlaps = layer.output_strides.empty() && !problem.residual_in_place;
  const Index lead =
      round_up(overlaps ? std::min(lead_of(packing.conv), output_bytes) : output_bytes, 8);
  const FencedBytes memory(round_up(std::max(lead + input_bytes, output_bytes), 8));
  std::ranges::copy((problem.residual_in_place ? problem.residual : result).bytes(), memory.data());
  std::ranges::copy(problem.input.bytes(), memory.data() + lead);
  const std::byte* inputs[] = {
      memory.data() + lead, packed.data(),
      problem.residual_in_place ? memory.data() : problem.residual.bytes().data()};
  convolve(isa, packing.conv, inputs, memory.data(), scratch.data());
  std::copy_n(memory.data(), output_bytes, result.bytes().begin());
  return result;
}

TEST(CompactConv, MatchesTheReferenceAsItsOutputRunsIntoItsInput) {
  conv_testing::Dice dice(5);
  for (int round = 0; round < 900; ++round) {
    const DType type = round % 9 == 0 ? DType::float32 : round % 2 ? DType::int8 : DType::int16;
    const auto shapes = dice.one_in(3) ? ConvAlgorithm::depthwise : ConvAlgorithm::direct;
    conv_testing::Problem problem(dice, type, conv_testing::random_geometry(dice, shapes, 200'000));
    add_random_options(dice, problem);
    problem.plan_without_weights = dice.one_in(4);
    const Tensor wanted = problem.run(*find_kernels(Isa::reference), *problem.plan(Isa::reference));
    for (const Isa isa : layouts) {
      const Tensor found = run_overlapped(problem, isa);
      if (type != DType::float32) {
        ASSERT_TRUE(found == wanted) << name_of(isa) << ": " << problem.describe();
        continue;
      }
      for (Index at = 0; at < found.size(); ++at)
        ASSERT_NEAR(found.real(at), wanted.real(at), 1e-3) << problem.describe();
    }
  }
}

/// Does what a `StaticModel` would, but for chains, which the compiler must see.
void interpret(const planner::Program& program, std::span<const planner::ProgramStep> steps,
               Isa isa, const firmware::Constants& constants, std::byte* arena) {
  std::vector<std::byte> flash(static_cast<std::size_t>(constants.bytes()));
  constants.copy_to(flash.data());
  for (std::size_t next = 0; next < steps.size();) {
    const planner::ProgramStep& step = steps[next++];
    const std::byte* inputs[planner::ProgramStep::max_inputs] = {};
    for (std::size_t i = 0; i < step.input_count; ++i) {
      const planner::Address& at = program.addresses[step.first_input + i];
      inputs[i] = at.constant ? flash.data() + constants.moved(at.offset) : arena + at.offset;
      if (at.ring != planner::Address::no_ring) inputs[i] += RingJob::cursor(arena + at.ring);
    }
    std::byte* const output = arena + step.output;
    if (step.kind == planner::job_kind<planner::Jump>) {
      if (step.input_count == 0 || *inputs[0] == std::byte{})
        next = static_cast<std::size_t>(program.job<planner::Jump>(step).target);
    } else if (step.kind == planner::job_kind<ConvJob>) {
      const ConvJob job =
          constants.moved(program.job<ConvJob>(step), firmware::packing_of(program, step));
      convolve(isa, job, inputs, output, arena + step.scratch);
    } else if (step.kind == planner::job_kind<PoolJob>) {
      const auto& job = program.job<PoolJob>(step);
      with_activation(job.dtype, [&]<class T>(T) {
        pool<Scalar>(job, sweep_of(job), reinterpret_cast<const T*>(inputs[0]),
                     reinterpret_cast<T*>(output));
      });
    } else {
      firmware::run_plainly(program, step, inputs, output);
    }
  }
}

TEST(CompactPlan, GivesTheResultsOfRandomGraphs) {
  for (std::uint32_t seed = 0; seed < 600; ++seed) {
    const std::uint32_t mixed = seed * 2654435761U;
    fuzz::Dice dice(std::as_bytes(std::span(&mixed, 1)));
    const Graph source = fuzz::random_graph(dice);
    Graph graph = source;
    const Isa isa = layouts[seed % 2];
    const Result<planner::Program> program = cli::outline_firmware(graph, isa, {});
    ASSERT_TRUE(program) << program.error().message();
    std::vector<Tensor> inputs;
    for (const ValueId input : graph.inputs())
      inputs.push_back(dice.tensor(graph.dtype(input), graph.shape(input)));

    const firmware::Constants constants(*program, graph);
    const FencedBytes arena(round_up(program->arena_bytes, 8));
    interpret(*program, program->reset, isa, constants, arena.data());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      std::ranges::copy(inputs[i].bytes(), arena.data() + program->inputs[i]);
    interpret(*program, program->steps, isa, constants, arena.data());

    const std::vector<Tensor> wanted = test::host_results(source, inputs);
    for (std::size_t i = 0; i < wanted.size(); ++i)
      ASSERT_TRUE(std::equal(wanted[i].bytes().begin(), wanted[i].bytes().end(),
                             arena.data() + program->outputs[i]))
          << "seed " << seed << ", output " << i << '\n'
          << print(source).view();
  }
}

}  // namespace
}  // namespace armq::detail::compact
