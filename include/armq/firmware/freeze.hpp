#pragma once

// From a program to a stored model, at run time and in the compiler alike.

#include <algorithm>
#include <boost/mp11/algorithm.hpp>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "armq/firmware/constants.hpp"
#include "armq/firmware/jobs.hpp"
#include "armq/graph/graph.hpp"
#include "armq/kernels/ops/chain/assembler.hpp"
#include "armq/planner/options.hpp"
#include "armq/planner/program.hpp"

namespace armq::detail::firmware {

template <class... Kinds>
constexpr std::uint8_t operation_of(std::uint8_t kind, chain::mp_list<Kinds...>) {
  using boost::mp11::mp_contains, boost::mp11::mp_find, compact::Operations;
  // Only the chains of a host get a weighed sum.
  static_assert(((mp_contains<Operations, typename chain::Traits<Kinds>::Operation>::value ||
                  std::is_same_v<Kinds, chain::WeighedSum>)&&...),
                "add a new operation to the end of compact::Operations");
  constexpr std::uint8_t positions[] = {
      mp_find<Operations, typename chain::Traits<Kinds>::Operation>::value...};
  return positions[kind];
}

/// The same chain without tiles or registers.
constexpr compact::Chain unrolled(const ChainJob& job) {
  compact::Chain chain{job.rank, job.input_count, job.instruction_count};
  const Index outer = job.rank - 2;
  std::copy_n(job.tiles, outer, chain.extents);
  chain.extents[outer] = job.rows;
  chain.extents[outer + 1] = job.columns;

  std::uint8_t value_in[ChainJob::max_slots] = {};
  for (Index i = 0; i < job.input_count; ++i) {
    std::copy_n(job.inputs[i].tile_strides, outer, chain.strides[i]);
    chain.strides[i][outer] = job.inputs[i].row_stride;
    chain.strides[i][outer + 1] = job.inputs[i].column_stride;
    value_in[i] = static_cast<std::uint8_t>(i);
  }
  for (Index i = 0; i < job.instruction_count; ++i) {
    const Instruction& from = job.instructions[i];
    const chain::KindInfo& kind = chain::kind_table[from.kind];
    chain.links[i] = {
        operation_of(from.kind, chain::Kinds{}), kind.in, kind.out, {}, from.arguments};
    for (Index n = 0; n < kind.operand_count; ++n)
      chain.links[i].operands[n] = value_in[from.operands[n]];
    value_in[from.result] = static_cast<std::uint8_t>(job.input_count + i);
  }
  return chain;
}

/// Writes the records of format.hpp.
class RecordWriter {
  /// The record of `Job`, after any other parts.
  template <class Job, class... Parts>
  constexpr void add(Parts... parts) {
    const std::size_t start = words_.size();
    words_.push_back(0);
    words_.push_back(boost::mp11::mp_find<Loaded, Job>::value);
    const auto append = [this](Word& word) { words_.push_back(word); };
    Words<decltype(append)> words{append};
    (words(parts), ...);
    words_[start] = static_cast<Word>(words_.size() - start);
  }

  template <class Job>
  constexpr void add_job(const record::Buffers& buffers, const Job& job) {
    using Record = boost::mp11::mp_at<record::Tagged, boost::mp11::mp_find<Loaded, Job>>;
    add<Job>(buffers, store<Record>(job));
  }

 public:
  constexpr explicit RecordWriter(const Constants& constants) : constants_(constants) {}

  constexpr std::vector<Word> write(const Program& program, const Graph& graph, Isa isa,
                                    const PlanOptions& options) && {
    const record::Summary summary{
        static_cast<Word>(isa),     program.arena_bytes - program.state_bytes,
        options.max_loop_trips,     static_cast<Word>(graph.recipe().quantize),
        std::ssize(program.inputs), std::ssize(program.outputs),
        std::ssize(program.reset),  std::ssize(program.steps)};
    if (const Index parts = graph.count(Op::part); parts != 0)
      add<record::Summary>(summary, record::Reproducible{program.reproducible ? 1 : 0},
                           record::State{program.state_bytes}, record::Parts{parts});
    else if (program.state_bytes != 0)
      add<record::Summary>(summary, record::Reproducible{program.reproducible ? 1 : 0},
                           record::State{program.state_bytes});
    else if (program.reproducible)
      add<record::Summary>(summary, record::Reproducible{1});
    else
      add<record::Summary>(summary);
    add_ports(graph, graph.inputs(), program.inputs);
    add_ports(graph, graph.outputs(), program.outputs);
    for (const ProgramStep& step : program.reset) add_step(program, step);
    for (const ProgramStep& step : program.steps) {
      if (step.bands == ProgramStep::no_bands)
        add_step(program, step);
      else
        add_chain(program, program.pieces.data() + step.bands);
    }
    return std::move(words_);
  }

 private:
  constexpr void add_ports(const Graph& graph, const Values& ends,
                           const LeanVector<Index>& offsets) {
    for (std::size_t i = 0; i < ends.size(); ++i) {
      const auto [dtype, shape, codes] = graph.type(ends[i]);
      add<StaticPort>(store<record::Port>(
          StaticPort{dtype, shape, codes.by_channel() ? Quantization{} : codes, offsets[i]}));
    }
  }

  constexpr void add_call(const Program& program, const record::Buffers& buffers,
                          const planner::Callout& job) {
    const std::size_t start = words_.size();
    add_job(buffers, record::Call{job.part, static_cast<Word>(job.input_count),
                                  static_cast<Word>(job.output_count), job.scratch_bytes});
    for (std::size_t i = 0; i < job.input_count + job.output_count; ++i) {
      const planner::CalloutOperand& tensor = program.operands[job.first_operand + i];
      words_.push_back(tensor.address.offset);
      words_.push_back(element_count(tensor.type.shape) * size_of(tensor.type.dtype));
    }
    words_[start] = static_cast<Word>(words_.size() - start);
  }

  /// The records of its pieces lie within that of `head`.
  constexpr void add_chain(const Program& program, const ProgramStep* head) {
    const std::size_t start = words_.size();
    for (Index i = 0; i <= program.job<planner::Bands>(*head).pieces; ++i)
      add_step(program, head[i]);
    words_[start] = static_cast<Word>(words_.size() - start);
  }

  constexpr void add_step(const Program& program, const ProgramStep& step) {
    record::Buffers buffers{step.output, step.scratch, step.input_count, {}};
    for (std::size_t i = 0; i < step.input_count; ++i) {
      const planner::Address& at = program.addresses[step.first_input + i];
      buffers.inputs[i] = at.constant ? ~constants_.moved(at.offset) : at.offset;
      buffers.inputs[i] += Word{at.ring + 1} << record::Buffers::ring_shift;
    }
    with_job(program, step, [&]<class Job>(const Job& job) {
      if constexpr (std::is_same_v<Job, planner::Jump>)
        add_job(buffers, record::Branch{job.target});
      else if constexpr (std::is_same_v<Job, planner::Guard>)
        add_job<GuardJob>(buffers, job);
      else if constexpr (std::is_same_v<Job, planner::RoutineCall>)
        add_job<RoutineJob>(buffers, job);
      else if constexpr (std::is_same_v<Job, planner::Callout>)
        add_call(program, buffers, job);
      else if constexpr (std::is_same_v<Job, planner::Bands>)
        add_job(buffers, record::Bands{job.pieces, job.entry_bytes, job.input_rows, job.row_bytes});
      else if constexpr (std::is_same_v<Job, ChainJob>)
        add_job(buffers, unrolled(job));
      else if constexpr (std::is_same_v<Job, planner::Product>)
        add_job(buffers, Product{job.job, unrolled(job.finish)});
      else if constexpr (std::is_same_v<Job, planner::Blend>)
        add_job(buffers, Blend{job.job, unrolled(job.finish)});
      else if constexpr (std::is_same_v<Job, compact::ConvJob>)
        add_job(buffers, constants_.moved(job, packing_of(program, step)));
      else if constexpr (boost::mp11::mp_contains<Loaded, Job>::value)
        add_job(buffers, job);
      else
        ARMQ_ASSERT(false);  // Only the fast kernels have this job.
    });
  }

  const Constants& constants_;
  std::vector<Word> words_;
};

/// What a `StaticModel` reads.
struct Frozen {
  std::vector<Word> program;
  Constants constants;
};

/// `program` and `graph` are as `plan` left them.
constexpr Frozen freeze(const Program& program, const Graph& graph, Isa isa,
                        const PlanOptions& options) {
  Constants constants(program, graph);
  return {RecordWriter(constants).write(program, graph, isa, options), std::move(constants)};
}

}  // namespace armq::detail::firmware
