#pragma once

// Runs chains of a schedule's layers in bands, where that makes its arena smaller. The steps stay
// as they are. Each chain adds the jobs of its bands, and a script that says where each one runs.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "armq/firmware/format.hpp"
#include "armq/firmware/rows/layout.hpp"

namespace armq::detail::rows {

class ScriptWriter {
  using Code = firmware::record::Bands::Code;

  template <class Job>
  constexpr void add_piece(const Job& whole, const Cut& band, planner::Launch launch) {
    if constexpr (requires { cut(whole, band); }) {
      const Job job = cut(whole, band);
      if constexpr (requires { job.items(); }) launch.items = job.items();
      schedule_->add_piece(job, launch);
    }
  }

 public:
  constexpr ScriptWriter(planner::Schedule& schedule, const Network& network,
                         const PlacedChain& chain)
      : schedule_(&schedule), network_(&network), chain_(&chain) {}

  constexpr void write() {
    const Trace& trace = chain_->trace;
    planner::Program& program = schedule_->program();
    add_to_script(chain_->before);
    for (const Action& action : trace.actions) add_to_script(action);
    add_to_script(chain_->after);
    script_.push_back(Code::end);

    planner::Bands job;
    if (network_->layers[trace.chain.begin].is_input)
      job = program.job<planner::Bands>(program.steps[trace.chain.begin]);
    job.pieces = std::ssize(pieces_);
    job.entry_bytes = holds_for_all(script_, [](Index entry) { return entry <= 0xFFFF; }) ? 2 : 4;
    const auto head = static_cast<std::int32_t>(program.pieces.size());
    schedule_->add_piece(job, {"bands", {stored_script(job.entry_bytes)}});
    for (const Action* action : pieces_) add_piece(*action);

    const auto idle = static_cast<std::int32_t>(program.pieces.size());
    schedule_->add_piece(planner::Bands{}, {"bands"});
    for (std::size_t at = trace.chain.begin; at < trace.chain.end; ++at) {
      program.steps[at].bands = at == trace.chain.begin ? head : idle;
      const Store& result = network_->stores[network_->layers[at].output];
      program.notes[at].live_bytes = trace.peak;
      program.notes[at].is_stored = !trace.chain.has_time(result.last);
    }
    program.notes[trace.chain.begin].extra_instructions = trace.extra_instructions;
  }

 private:
  constexpr void add_to_script(const Move& move) {
    if (move.bytes == 0) return;
    for (const Index entry : {Index{Code::move}, move.to, move.from, move.bytes})
      script_.push_back(entry);
  }

  /// Bands that are cut alike share a job.
  constexpr Index piece_for(const Action& action) {
    for (std::size_t at = 0; at < pieces_.size(); ++at)
      if (pieces_[at]->layer == action.layer && pieces_[at]->cut == action.cut)
        return static_cast<Index>(at);
    pieces_.push_back(&action);
    return std::ssize(pieces_) - 1;
  }

  constexpr void add_to_script(const Action& action) {
    const bool is_copy = action.layer == Action::copy;
    const bool is_input = !is_copy && network_->layers[action.layer].is_input;
    const Operand* operands = &chain_->trace.operands[action.first_operand];
    script_.push_back(is_copy    ? Index{Code::copy}
                      : is_input ? Index{Code::input}
                                 : Code::first_piece + piece_for(action));
    for (std::size_t i = 0; i < action.operand_count; ++i)
      script_.push_back(chain_->offsets[operands[i].block] + operands[i].offset);
    if (is_copy || is_input) script_.push_back(is_copy ? operands[0].used.size() : action.cut.rows);
    if (!is_copy && action.cut.rows != 0) ++schedule_->program().notes[action.layer].bands;
  }

  constexpr planner::Place stored_script(Index entry_bytes) {
    Tensor bytes(DType::uint8, {std::ssize(script_) * entry_bytes});
    std::byte* next = bytes.bytes().data();
    for (const Index entry : script_)
      for (Index i = 0; i < entry_bytes; ++i) *next++ = static_cast<std::byte>(entry >> 8 * i);
    const planner::Place place =
        schedule_->place(schedule_->graph().add_constant(std::move(bytes)));
    schedule_->buffers().use(place, 0);
    return place;
  }

  constexpr void add_piece(const Action& action) {
    planner::Program& program = schedule_->program();
    const planner::ProgramStep& step = program.steps[action.layer];
    planner::Launch launch{program.notes[action.layer].kernel};
    for (std::size_t i = 0; i < step.input_count; ++i) {
      const planner::Place input = schedule_->input_of(step, i);
      launch.inputs.push_back(schedule_->buffers().is_constant(input) ? input : planner::Place{});
    }
    firmware::with_job(program, step, [&](const auto& job) {
      if (const LeanOptional<FoldJob> fold = fold_of(job))
        add_piece(*fold, action.cut, launch);
      else
        add_piece(job, action.cut, launch);
    });
    program.pieces.back().scratch = network_->layers[action.layer].scratch_bytes;
  }

  planner::Schedule* schedule_;
  const Network* network_;
  const PlacedChain* chain_;
  LeanVector<Index> script_;
  LeanVector<const Action*> pieces_;  ///< The first that needs each.
};

/// Only a script can ask for the rows of an input.
constexpr Chains with_input(const Network& network, const Chains& chains) {
  const bool lacks_input = network.layers[0].is_input && (chains.empty() || chains[0].begin != 0);
  if (!lacks_input) return chains;
  Chains all{{0, 1}};
  for (const Chain& chain : chains) all.push_back(chain);
  return all;
}

constexpr Layout plain_layout(planner::Buffers buffers, const Network& network) {
  buffers.place<void>(compact::alignment);
  Layout layout{.buffers = {{}, buffers.arena_bytes() - buffers.state_bytes()}};
  for (BufferId id{}; id != buffers.next_id(); id = offset(id, 1))
    layout.buffers.offsets.push_back(buffers.address({id}).offset);
  for (const Chain& chain : with_input(network, {})) {
    PlacedChain input{Tracer(network).trace(chain)};
    for (const Block& block : input.trace.blocks)
      input.offsets.push_back(buffers.address({block.buffer}).offset);
    layout.chains.push_back(std::move(input));
  }
  return layout;
}

/// It keeps to the caller's share even if the estimate is a fifth too high.
constexpr std::int64_t allowance_for(const Network& network, const planner::Schedule& schedule) {
  const std::int64_t whole = network.work.instructions(schedule.isa());
  return std::min(whole / 120, std::int64_t{1} << 30) *
         std::clamp<Index>(schedule.options().overhead_percent, 0, INT32_MAX);
}

/// The search does not see the gaps between blocks, which are larger between large ones. So this
/// also lays out what it finds for nearby limits, and with less room for coarse bands.
constexpr void improve(Layout& best, const Network& network, std::int64_t allowance) {
  struct Sixteenths {
    Index limit, coarse_limit;
  };
  constexpr Sixteenths tries[] = {{16, 16}, {16, 12}, {16, 0}, {17, 14}, {19, 15}, {14, 12}};
  Search search(network, allowance);
  const Index least = search.least_limit();
  const auto share = [least](Index n) { return static_cast<Index>(std::int64_t{least} * n / 16); };
  for (const Sixteenths& next : tries) {
    const Index limit = share(next.limit), enough = std::max(limit, least + least / 64);
    if (best.buffers.bytes <= enough) continue;
    LeanOptional<Chains> chains = search.chains_within(limit, share(next.coarse_limit));
    for (const bool moves : {false, true}) {
      if (!chains || best.buffers.bytes <= enough) break;
      if (moves) *chains = search.with_fresh_starts(*chains);
      if (chains->empty()) continue;
      Layout layout = LayoutMaker(network, moves).make(with_input(network, *chains));
      if (layout.buffers.bytes < best.buffers.bytes &&
          (!moves || layout.extra_instructions() <= allowance))
        best = std::move(layout);
    }
  }
}

constexpr void save_memory(planner::Schedule& schedule) {
  if (schedule.now() == 0) return;
  const Network network(schedule);
  Layout best = plain_layout(schedule.buffers(), network);
  improve(best, network, allowance_for(network, schedule));
  if (best.chains.empty()) return;
  for (std::size_t at = 0; at < network.peaks.size(); ++at)
    schedule.program().notes[at].live_bytes = network.peaks[at];
  for (const PlacedChain& chain : best.chains) ScriptWriter(schedule, network, chain).write();
  schedule.buffers().impose(std::move(best.buffers));
}

}  // namespace armq::detail::rows
