#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "armq/core/lean/algorithm.hpp"
#include "armq/core/lean/optional.hpp"
#include "armq/core/lean/vector.hpp"
#include "armq/graph/graph.hpp"
#include "armq/planner/buffers.hpp"
#include "armq/planner/family.hpp"
#include "armq/planner/options.hpp"
#include "armq/planner/program.hpp"
#include "armq/planner/reproducible.hpp"

namespace armq::detail::planner {

constexpr Index bytes_of(const Graph& graph, ValueId value) {
  return element_count(graph.shape(value)) * size_of(graph.dtype(value));
}

/// All of a step but its job.
struct Launch {
  using Inputs = InlineVector<Place, ProgramStep::max_inputs>;

  std::string_view kernel;
  Inputs inputs{};
  Place output{};
  Index work = 0;  ///< In the units of `PlanOptions::max_work`.
  Index items = 1;
  Index scratch_bytes = 0;    ///< For each thread.
  unsigned overwritable = 0;  ///< A bit for each input that the output may replace.
  std::int64_t macs = 0;
  DType input_type = DType::float32;
  /// The output may run into the first input, if it starts this many bytes before it.
  LeanOptional<Index> lead{};
};

/// Collects the steps of a program in order, with the memory that they use.
class Schedule {
  // Clang 16 needs a constexpr template defined above its first use.
  template <class Job>
  constexpr ProgramStep make_step(const Job& job, const Launch& launch) {
    // Twice, as pools grow by doubling.
    overhead_bytes_ += 2 * Index{sizeof(Job) + sizeof(ProgramStep) + sizeof(StepNote)};
    const ProgramStep step{.kind = job_kind<Job>,
                           .input_count = static_cast<std::uint8_t>(launch.inputs.size()),
                           .job = program_.jobs.add(job),
                           .first_input = static_cast<std::uint32_t>(inputs_.size()),
                           .items = launch.items,
                           .part_scratch = round_up(launch.scratch_bytes, alignment())};
    for (const Place input : launch.inputs) inputs_.push_back(input);
    return step;
  }

 public:
  constexpr Schedule(Graph& graph, Isa isa, const Family& family, const PlanOptions& options)
      : graph_(&graph),
        isa_(isa),
        family_(family),
        options_(options),
        most_packing_surplus_(std::max(least_packing_surplus, graph.constant_bytes() / 4 * 5)) {
    program_.demand.stake = Stake::of(graph);
    program_.reproducible = mixes_floats_and_codes(graph);
  }

  constexpr Graph& graph() const { return *graph_; }
  constexpr Isa isa() const { return isa_; }
  constexpr Index threads() const { return options_.threads; }
  constexpr const Family& family() const { return family_; }
  constexpr bool is_reproducible() const { return program_.reproducible; }
  constexpr Buffers& buffers() { return buffers_; }

  // Values

  constexpr Place place(ValueId value) {
    if (value != ValueId::none && places_.get(value) == Place{}) {
      ARMQ_ASSERT(graph_->is_constant(value));
      bind(value, buffers_.add_constant(bytes_of(*graph_, value), value));
      overhead_bytes_ -= packing_growth * bytes_of(*graph_, value);
    }
    return places_.get(value);
  }

  constexpr void bind(ValueId value, Place place) { places_[value] = place; }

  /// Room for what a step makes. It is a constant, made only once, if all that the step reads is.
  constexpr Place reserve(Index bytes, ValueSpan reads) {
    const auto is_constant = [&](ValueId read) { return buffers_.is_constant(place(read)); };
    if (!holds_for_all(reads, is_constant)) return buffers_.add(bytes);
    derived_bytes_ += bytes;
    return buffers_.add_constant(bytes);
  }

  /// The bytes of a value, if they are those of a constant of the graph.
  constexpr const std::byte* known_bytes(ValueId value) {
    const Place at = place(value);
    if (buffers_.source(at) == ValueId::none) return nullptr;
    return graph_->constant(buffers_.source(at)).bytes().data() + at.offset;
  }

  // Steps

  /// Inputs arrive at time 0, and step `i` runs at time `i + 1`. This is the latest step's time.
  constexpr Index now() const { return std::ssize(program_.steps); }
  constexpr Index work() const { return work_; }
  constexpr void set_layer(NameId layer) { layer_ = layer; }

  template <class Job>
  constexpr void add(const Job& job, const Launch& launch) {
    constexpr Index call_work = 20, most_work = PTRDIFF_MAX / 4;
    work_ = std::min(work_ + call_work + std::min(launch.work, most_work), most_work);
    if (launch.work > most_step_work_) {
      most_step_work_ = launch.work;
      program_.demand.busiest = layer_;
    }
    if (buffers_.is_constant(launch.output))
      add_setup(make_step(job, launch), launch);
    else
      add_to_run(make_step(job, launch), launch);
  }

  constexpr void copy(Place from, Place to, Index bytes) {
    if (bytes != 0) add(plain_copy(bytes), {"copy", {from}, to, bytes / 8});
  }

  /// `operands` and `types` are those of the inputs and then of the outputs.
  constexpr void call_out(Callout job, std::string_view name, const Places& operands,
                          const LeanVector<Type>& types) {
    job.first_operand = program_.operands.size();
    if (!family_.aligns_parts)
      job.list_bytes = round_up(std::ssize(operands) * Index{sizeof(InputTensor)}, alignment());
    Launch launch{.kernel = name, .scratch_bytes = job.list_bytes + job.scratch_bytes};
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Quantization& codes = types[i].quantization;
      program_.operands.push_back({types[i], program_.channels.size()});
      for (Index c = 0; codes.by_channel() && c < graph_->channel_count(codes); ++c)
        program_.channels.push_back(graph_->channel(codes, c));
      operand_places_.push_back(operands[i]);
      buffers_.use(operand_places_.back(), now() + 1);
      launch.work += element_count(types[i].shape) * size_of(types[i].dtype) / 8;
    }
    add(job, launch);
  }

  /// Says that the latest step completes `value`.
  constexpr void complete(ValueId value) {
    if (buffers_.is_constant(place(value))) return;
    program_.notes.back().result = value;
    run_places_.back().result = place(value);
  }

  /// The jump that is the step at `time`.
  constexpr Jump& jump_at(Index time) {
    const ProgramStep& step = program_.steps[static_cast<std::size_t>(time - 1)];
    return program_.jobs.at<Jump>(step.job);
  }

  /// The place of a new variable. `initial` is a constant, or none for zeros.
  constexpr Place add_variable(Index bytes, ValueId initial) {
    const Place state = buffers_.add_state(bytes);
    if (initial == ValueId::none)
      add_reset(make_step(FillJob{.run = bytes}, {"fill"}), state);
    else
      reset_to(initial, state, 1, bytes);
    return state;
  }

  /// The memory of a ring, whose variable is the end of each row of its window.
  constexpr Place add_ring(const RingJob& ring, Index bytes, ValueId initial) {
    const Place state = buffers_.add_state(ring.bytes());
    add_reset(make_step(FillJob{.run = RingJob::header + ring.window_bytes()}, {"fill"}), state);
    if (initial != ValueId::none)
      reset_to(initial, state + (RingJob::header + ring.row_bytes - bytes / ring.rows), ring.rows,
               ring.row_bytes);
    return state;
  }

  constexpr void hold_to_end(Place place) { buffers_.use(place, PTRDIFF_MAX - 1); }

  // For `Family::lay_out`

  constexpr const PlanOptions& options() const { return options_; }
  constexpr Program& program() { return program_; }
  constexpr Place output_of(std::size_t step) const { return run_places_[step].output; }
  constexpr Place input_of(const ProgramStep& step, std::size_t position) const {
    return inputs_[step.first_input + position];
  }

  template <class Job>
  constexpr void add_piece(const Job& job, const Launch& launch) {
    program_.pieces.push_back(make_step(job, launch));
  }

  // Limits

  /// Whether weights may be packed into a larger form. While they are, both forms exist.
  constexpr bool affords_packing(Index packed_bytes) const {
    return packing_surplus_ + packed_bytes <= most_packing_surplus_;
  }

  constexpr void count_packing(Index packed_bytes, Index weight_bytes) {
    packing_surplus_ += packed_bytes - weight_bytes;
  }

  /// Only what planning itself could not bear. All else goes into the program's `Demand`.
  constexpr Status check_limits() const {
    const std::int64_t limit = program_.demand.stake.without_inputs().allows(options_).arena_bytes;
    if (overhead_bytes_ - small_plan > limit)
      return Error(Errc::limit, "the steps up to here pass the arena limit of ", limit, " bytes");
    if (std::cmp_less_equal(work_, endless_work)) return {};
    return Error(Errc::limit, "a run would never end: it has over ", endless_work,
                 " units of work");
  }

  /// Lays out the memory. The ends are in the arena, or external.
  template <class Lazy>
  constexpr Result<Program> finish(const Places& inputs, const Places& outputs) {
    if (options_.optimize) work_in_place();
    family_.lay_out(*this);
    for (const Place constant : buffers_.used_sources()) {
      const Index bytes = bytes_of(*graph_, buffers_.source(constant));
      add_setup(make_step(plain_copy(bytes), {"copy", {constant}}), {"copy", {}, constant});
    }
    buffers_.place<Lazy>(alignment());
    resolve_addresses();
    sum_up_demand();
    for (const Place input : inputs) program_.inputs.push_back(offset_of(input));
    for (const Place output : outputs) program_.outputs.push_back(offset_of(output));
    program_.arena_bytes = buffers_.arena_bytes();
    program_.state_bytes = buffers_.state_bytes();
    program_.constant_bytes = buffers_.constant_bytes();
    program_.constant_starts = buffers_.constant_starts();
    return std::move(program_);
  }

 private:
  /// Memory besides the arena counts against its limit, but for this much, and for this multiple
  /// of the model's own constants.
  static constexpr Index small_plan = Index{32} << 20;
  static constexpr Index packing_growth = 16;
  static constexpr std::int64_t least_packing_surplus = std::int64_t{64} << 20;
  /// Weeks. Sums of multiply-adds and of instructions cannot overflow below it.
  static constexpr std::int64_t endless_work = std::int64_t{1} << 51;

  struct StepPlaces {
    Place output{}, scratch{}, result{};
    unsigned overwritable = 0;
    LeanOptional<Index> lead{};
  };

  constexpr Index alignment() const { return family_.alignment; }

  static constexpr CopyJob plain_copy(Index bytes) {
    return CopyJob::strided(DType::int8, {{bytes, 1, 1}});
  }

  constexpr void add_reset(const ProgramStep& step, Place output) {
    program_.reset.push_back(step);
    reset_outputs_.push_back(output);
  }

  constexpr void reset_to(ValueId initial, Place output, Index rows, Index stride) {
    const Index run = bytes_of(*graph_, initial) / rows;
    const CopyJob job = CopyJob::strided(DType::int8, {{rows, run, stride}, {run, 1, 1}});
    buffers_.use(place(initial), 0);
    add_reset(make_step(job, {.kernel = "copy", .inputs = {place(initial)}, .items = job.items()}),
              output);
  }

  constexpr void add_setup(const ProgramStep& step, const Launch& launch) {
    program_.demand.setup_work = std::min<std::int64_t>(
        program_.demand.setup_work + std::min<std::int64_t>(launch.work, work_), work_);
    derived_bytes_ += std::max<Index>(step.part_scratch - setup_scratch_, 0);
    setup_scratch_ = std::max(setup_scratch_, step.part_scratch);
    buffers_.use(launch.output, 0);
    program_.setup.push_back(step);
    setup_outputs_.push_back(launch.output);
  }

  constexpr void add_to_run(ProgramStep step, const Launch& launch) {
    // Less than this is not worth the wait for another core.
    constexpr Index part_work = 1000;
    const Index parts = std::min({launch.work / part_work, launch.items, options_.threads});
    step.parts = static_cast<std::uint32_t>(std::max<Index>(parts, 1));
    const Place scratch =
        step.part_scratch == 0 ? Place{} : buffers_.add(step.part_scratch * step.parts);

    program_.steps.push_back(step);
    program_.notes.push_back({layer_, launch.kernel, launch.macs, launch.input_type});
    run_places_.push_back({launch.output, scratch, {}, launch.overwritable, launch.lead});
    for (const Place used : launch.inputs) buffers_.use(used, now());
    for (const Place used : {launch.output, scratch}) buffers_.use(used, now());
  }

  constexpr void work_in_place() {
    for (std::size_t at = 0; at < run_places_.size(); ++at) {
      const StepPlaces& places = run_places_[at];
      const ProgramStep& step = program_.steps[at];
      const Place* inputs = inputs_.data() + step.first_input;
      const auto is_free = [&](BufferId buffer) {
        for (unsigned i = 0; i < step.input_count; ++i)
          if (inputs[i].buffer == buffer && (places.overwritable >> i & 1) == 0) return false;
        return true;
      };
      const auto time = static_cast<Index>(at + 1);
      const auto overwrites = [&](Place input) {
        return is_free(input.buffer) && buffers_.overwrite(input, places.output, time);
      };
      const auto shares_first = [&](Place input) { return input.buffer == inputs[0].buffer; };
      const Place* end = inputs + step.input_count;
      if (std::none_of(inputs, end, overwrites) && places.lead &&
          std::none_of(inputs + 1, end, shares_first))
        buffers_.overlap(inputs[0], places.output, *places.lead, time);
    }
  }

  constexpr void sum_up_demand() {
    Demand& demand = program_.demand;
    demand.arena_bytes = buffers_.arena_bytes();
    demand.plan_bytes = std::max<std::int64_t>(overhead_bytes_ + derived_bytes_ - small_plan, 0);
    demand.work = work_;
    Index most_live = 0;
    for (const StepNote& note : program_.notes) {
      if (note.live_bytes > most_live) demand.fullest = note.layer;
      most_live = std::max(most_live, note.live_bytes);
    }
  }

  constexpr Index offset_of(Place place) const { return buffers_.address(place).offset; }

  constexpr void resolve_addresses() {
    for (const Place input : inputs_) program_.addresses.push_back(buffers_.address(input));
    for (std::size_t at = 0; at < program_.steps.size(); ++at) {
      program_.steps[at].output = offset_of(run_places_[at].output);
      program_.steps[at].output_end = buffers_.address(run_places_[at].output).end;
      program_.steps[at].scratch = offset_of(run_places_[at].scratch);
      const Address result = buffers_.address(run_places_[at].result);
      program_.notes[at].offset = result.offset;
      if (!buffers_.is_imposed())
        program_.notes[at].live_bytes = buffers_.live_bytes(static_cast<Index>(at + 1));
      if (result.end != Address::no_end || result.ring != Address::no_ring)
        program_.notes[at].result = ValueId::none;
    }
    for (std::size_t at = 0; at < operand_places_.size(); ++at)
      program_.operands[at].address = buffers_.address(operand_places_[at]);
    for (std::size_t at = 0; at < program_.reset.size(); ++at)
      program_.reset[at].output = offset_of(reset_outputs_[at]);
    for (std::size_t at = 0; at < program_.setup.size(); ++at) {
      ProgramStep& step = program_.setup[at];
      step.output = offset_of(setup_outputs_[at]);
      for (std::size_t i = step.first_input; i < step.first_input + step.input_count; ++i)
        if (const ValueId source = buffers_.source(inputs_[i]); source != ValueId::none)
          program_.addresses[i] = {inputs_[i].offset, true, source};
    }
  }

  Graph* graph_;
  Isa isa_;
  Family family_;
  PlanOptions options_;
  Program program_;
  Buffers buffers_;
  IdMap<ValueId, Place> places_;
  Places inputs_, operand_places_;
  LeanVector<StepPlaces> run_places_;
  Places setup_outputs_, reset_outputs_;
  NameId layer_{};
  Index work_ = 0, most_step_work_ = 0;
  Index overhead_bytes_ = 0;  ///< Of the steps, less what the model's own constants allow for.
  std::int64_t derived_bytes_ = 0;
  std::int64_t packing_surplus_ = 0, most_packing_surplus_;
  Index setup_scratch_ = 0;
};

}  // namespace armq::detail::planner
