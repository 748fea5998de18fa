// The compact kernels and their plans, with the plain hooks, against the reference loops.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "armq/firmware/bands.hpp"
#include "armq/firmware/freeze.hpp"
#include "armq/firmware/rows/channels_last.hpp"
#include "armq/graph/print.hpp"
#include "armq/kernels/compact/conv.hpp"
#include "armq/kernels/compact/fold.hpp"
#include "armq/kernels/compact/plan.hpp"
#include "armq/kernels/compact/pool.hpp"
#include "armq/kernels/table/dispatch.hpp"
#include "tests/firmware/host.hpp"
#include "tests/firmware/random_chain.hpp"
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

/// Does what a `StaticModel` would, but for element-wise chains, which the compiler must see.
class Interpreter {
 public:
  Interpreter(Graph graph, Isa isa, const PlanOptions& options)
      : program(*cli::outline_firmware(graph, isa, options)),
        isa_(isa),
        constants_(program, graph),
        flash_(constants_.bytes()),
        arena_(round_up(program.arena_bytes, 8)) {
    constants_.copy_to(flash_.data());
    for (const ValueId output : graph.outputs())
      results_.emplace_back(graph.dtype(output), graph.shape(output));
  }

  const planner::Program program;

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    run(program.reset.span());
    const bool takes_rows =
        !program.steps.empty() && program.steps[0].kind == planner::job_kind<planner::Bands>;
    const Tensor frame = takes_rows ? as_taken(inputs[0]) : Tensor();
    unread_ = frame.bytes();
    for (std::size_t i = takes_rows ? 1 : 0; i < inputs.size(); ++i)
      std::ranges::copy(inputs[i].bytes(), arena_.data() + program.inputs[i]);
    run(program.steps.span());
    EXPECT_TRUE(unread_.empty());
    for (std::size_t i = 0; i < results_.size(); ++i)
      std::copy_n(arena_.data() + program.outputs[i], results_[i].bytes().size(),
                  results_[i].bytes().begin());
    return results_;
  }

 private:
  using Step = planner::ProgramStep;

  Tensor as_taken(const Tensor& given) const {
    Tensor taken = given;
    if (!program.channels_moved) return taken;
    const Shape order = rows::channels_to_last(given.shape().size());
    const CopyJob job = CopyJob::transpose(given.dtype(), given.shape(), order);
    const std::byte* const from = given.bytes().data();
    reference::copy(job, &from, taken.bytes().data(), 0, job.items());
    return taken;
  }

  const std::byte* input(const Step& step, std::size_t position) const {
    const planner::Address& at = program.addresses[step.first_input + position];
    if (at.constant) return flash_.data() + constants_.moved(at.offset);
    const bool slides = at.ring != planner::Address::no_ring;
    return arena_.data() + at.offset + (slides ? RingJob::cursor(arena_.data() + at.ring) : 0);
  }

  void compute(const Step& step, Inputs inputs, std::byte* output, Index scratch) const {
    if (step.kind == planner::job_kind<ConvJob>) {
      const ConvJob job =
          constants_.moved(program.job<ConvJob>(step), firmware::packing_of(program, step));
      convolve(isa_, job, inputs, output, arena_.data() + scratch);
    } else if (step.kind == planner::job_kind<PoolJob>) {
      const auto& job = program.job<PoolJob>(step);
      with_activation(job.dtype, [&]<class T>(T) {
        pool<Scalar>(job, sweep_of(job), reinterpret_cast<const T*>(inputs[0]),
                     reinterpret_cast<T*>(output));
      });
    } else if (step.kind == planner::job_kind<FoldJob>) {
      const auto& job = program.job<FoldJob>(step);
      const auto fold_as = [&]<class T>(T) { fold_band<Scalar, T>(job, inputs[0], output); };
      job.dtype == DType::int32 ? fold_as(std::int32_t{}) : with_activation(job.dtype, fold_as);
    } else {
      firmware::run_plainly(program, step, inputs, output);
    }
  }

  void run_script(const Step* head) {
    using Codes = firmware::record::Bands;
    const auto& job = program.job<planner::Bands>(*head);
    if (job.entry_bytes == 0) return;
    auto next = [&, script = input(*head, 0), at = Index{0}]() mutable -> Index {
      return job.entry_bytes == 2 ? reference::read<std::uint16_t>(script, at++)
                                  : reference::read<std::uint32_t>(script, at++);
    };
    for (Index code = next(); code != Codes::end; code = next()) {
      std::byte* const output = arena_.data() + next();
      if (code == Codes::copy || code == Codes::move) {
        const std::byte* const from = arena_.data() + next();
        firmware::copy_overlapping<Plain<Isa::portable>>(output, from, next());
      } else if (code == Codes::input) {
        const auto bytes = static_cast<std::size_t>(next() * job.row_bytes);
        std::ranges::copy(unread_.first(bytes), output);
        unread_ = unread_.subspan(bytes);
      } else {
        const Step& piece = head[1 + code - Codes::first_piece];
        const std::byte* inputs[Step::max_inputs] = {};
        for (std::size_t i = 0; i < piece.input_count; ++i)
          inputs[i] = program.addresses[piece.first_input + i].constant ? input(piece, i)
                                                                        : arena_.data() + next();
        compute(piece, inputs, output, piece.scratch != 0 ? next() : 0);
      }
    }
  }

  void run(std::span<const Step> steps) {
    for (std::size_t next = 0; next < steps.size();) {
      const Step& step = steps[next++];
      const std::byte* inputs[Step::max_inputs] = {};
      for (std::size_t i = 0; i < step.input_count; ++i) inputs[i] = input(step, i);
      if (step.bands != Step::no_bands)
        run_script(program.pieces.data() + step.bands);
      else if (step.kind != planner::job_kind<planner::Jump>)
        compute(step, inputs, arena_.data() + step.output, step.scratch);
      else if (step.input_count == 0 || *inputs[0] == std::byte{})
        next = static_cast<std::size_t>(program.job<planner::Jump>(step).target);
    }
  }

  Isa isa_;
  firmware::Constants constants_;
  FencedBytes flash_, arena_;
  std::span<const std::byte> unread_;  ///< Of an input that comes by rows.
  std::vector<Tensor> results_;
};

fuzz::Dice dice_for(const std::uint32_t& seed) {
  return fuzz::Dice(std::as_bytes(std::span(&seed, 1)));
}

std::vector<Tensor> random_inputs(fuzz::Dice& dice, const Graph& graph) {
  std::vector<Tensor> inputs;
  for (const ValueId input : graph.inputs())
    inputs.push_back(dice.tensor(graph.dtype(input), graph.shape(input)));
  return inputs;
}

TEST(CompactPlan, GivesTheResultsOfRandomGraphs) {
  for (std::uint32_t seed = 0; seed < 600; ++seed) {
    const std::uint32_t mixed = seed * 2654435761U;
    fuzz::Dice dice = dice_for(mixed);
    const Graph graph = fuzz::random_graph(dice);
    const std::vector<Tensor> inputs = random_inputs(dice, graph);
    const PlanOptions options{.save_memory = seed % 3 == 0, .overhead_percent = 100'000};
    ASSERT_TRUE(Interpreter(graph, layouts[seed % 2], options).run(inputs) ==
                test::host_results(graph, inputs))
        << "seed " << seed << '\n'
        << print(graph).view();
  }
}

TEST(SaveMemory, GivesTheBytesOfThePlainPlanInNoMoreRoom) {
  constexpr std::uint32_t rounds = 300;
  std::uint32_t smaller = 0;
  for (std::uint32_t seed = 0; seed < rounds; ++seed) {
    const std::uint32_t mixed = seed * 2654435761U;
    fuzz::Dice dice = dice_for(mixed);
    const Graph graph = fuzz::random_chain(dice);
    const std::vector<Tensor> inputs = random_inputs(dice, graph);
    Interpreter plain(graph, layouts[seed % 2], {});
    Interpreter banded(graph, layouts[seed % 2],
                       {.save_memory = true,
                        .input_rows = dice.one_in(2),
                        .overhead_percent = dice.among<Index>({30, 200, 100'000})});
    ASSERT_TRUE(banded.run(inputs) == plain.run(inputs)) << "seed " << seed << '\n'
                                                         << print(graph).view();
    ASSERT_LE(banded.program.arena_bytes, plain.program.arena_bytes) << "seed " << seed;
    if (banded.program.arena_bytes < plain.program.arena_bytes) ++smaller;
  }
  EXPECT_GT(smaller, rounds / 2);
}

}  // namespace
}  // namespace armq::detail::compact
