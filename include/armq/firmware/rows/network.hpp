#pragma once

// A schedule as the search for chains sees it: layers that read and write rows of bytes.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include "armq/firmware/estimate.hpp"
#include "armq/firmware/rows/costs.hpp"
#include "armq/firmware/rows/cut.hpp"
#include "armq/planner/schedule.hpp"

namespace armq::detail::rows {

using planner::BufferId;

/// A buffer in the arena. Inputs arrive at time 0, and layer `i` runs at time `i + 1`.
struct Store {
  Index bytes = 0;  ///< Zero if the buffer is not in the arena.
  std::size_t first = 0, last = 0;
  Index line = 1;  ///< Its bands are multiples of this many bytes.
  /// What its layer, if that runs whole, may replace, or run into from `lead` bytes before it.
  BufferId overwrites{}, follows{};
  Index lead = 0;

  /// To make at most `bands` of it.
  constexpr Index band_bytes(Index bands) const {
    return line * ceil_div(ceil_div(bytes, line), bands);
  }
};

/// A step. Its rows are counted from the starts of the buffers.
struct Layer {
  struct Read {
    BufferId buffer{};
    Reach reach{};
  };

  bool can_be_cut = false;
  BufferId output{};
  Rows rows{};
  LeanVector<Read> reads{};  ///< Those in the arena, in the kernel's order.
  Index total_bytes = 0;     ///< As in `Banding`.
  Index scratch_bytes = 0;
  Index call_cost = 0;    ///< Of each band.
  bool is_input = false;  ///< It asks the caller for the rows of an input.
};

class Network {
 public:
  constexpr explicit Network(planner::Schedule& schedule) : costs(schedule.isa()) {
    add_stores(schedule);
    const LeanVector<Index> jumps = jumps_over(schedule.program());
    for (std::size_t at = 0; at < schedule.program().steps.size(); ++at)
      add_layer(schedule, at, jumps[at] == 0);
    keep_whole_what_is_read_unfinished();
    choose_lines();
    count_live_bytes();
  }

  Costs costs;
  Pool<BufferId, Store> stores;
  LeanVector<Layer> layers;
  LeanVector<Index> held;   ///< The bytes in use before each layer, and after the last.
  LeanVector<Index> peaks;  ///< Those in use while each layer runs whole.
  firmware::Tally work;     ///< Of the layers that every run does.

 private:
  constexpr void add_stores(planner::Schedule& schedule) {
    const planner::Buffers& buffers = schedule.buffers();
    const Index end = schedule.now() + 1;
    IdMap<BufferId, BufferId> tenant;  // The latest buffer to have taken over a host's memory.
    stores.add({});
    for (BufferId id{1}; id != buffers.next_id(); id = offset(id, 1)) {
      const planner::Buffers::Buffer& buffer = buffers[id];
      stores.add({});
      if (!buffer.is_in_arena() || !buffers.is_used({id})) continue;
      stores[id] = {.bytes = buffer.bytes,
                    .first = static_cast<std::size_t>(std::min(buffer.first, end)),
                    .last = static_cast<std::size_t>(std::min(buffer.last, end)),
                    .overwrites = tenant.get(buffer.host),
                    .follows = buffer.follows,
                    .lead = buffer.lead};
      tenant[buffer.host == BufferId::none ? id : buffer.host] = id;
    }
  }

  /// How many jumps may skip or repeat each step.
  static constexpr LeanVector<Index> jumps_over(const planner::Program& program) {
    auto counts = LeanVector<Index>::filled(program.steps.size() + 1, 0);
    for (std::size_t at = 0; at < program.steps.size(); ++at) {
      if (program.steps[at].kind != planner::job_kind<planner::Jump>) continue;
      const auto target =
          static_cast<std::size_t>(program.job<planner::Jump>(program.steps[at]).target);
      ++counts[std::min(at, target)];
      --counts[std::max(at, target)];
    }
    for (std::size_t at = 1; at < counts.size(); ++at) counts[at] += counts[at - 1];
    return counts;
  }

  constexpr void add_layer(planner::Schedule& schedule, std::size_t at, bool always_runs) {
    const planner::Program& program = schedule.program();
    const planner::ProgramStep& step = program.steps[at];
    const planner::Place output = schedule.output_of(at);
    const ValueId result = program.notes[at].result;
    Layer layer{.output = output.buffer,
                .is_input = step.kind == planner::job_kind<planner::Bands>};
    if (layer.is_input) stores[layer.output].first = at + 1;
    const Index bytes = result == ValueId::none ? 0 : planner::bytes_of(schedule.graph(), result);
    if (bytes != 0) require_line(layer.output, size_of(schedule.graph().dtype(result)));

    Banding banding;
    firmware::with_job(program, step, [&](const auto& job) {
      if (stores[layer.output].bytes == 0) return;
      const LeanOptional<FoldJob> fold = fold_of(job);
      banding = fold ? banding_of(*fold, bytes) : banding_of(job, bytes);
      layer.call_cost = costs.call(job);
      if (always_runs) firmware::tally_job(work, job, schedule.isa());
    });
    layer.rows = banding.output;
    layer.rows.start += output.offset;
    layer.total_bytes = banding.total_bytes;
    layer.scratch_bytes = banding.total_bytes == 0 ? step.part_scratch : 0;
    layer.can_be_cut = always_runs && stores[layer.output].bytes != 0 && has_rows(layer);

    for (std::size_t i = 0; i < step.input_count; ++i) {
      const planner::Place input = schedule.input_of(step, i);
      Reach reach = banding.inputs[i];
      reach.rows.start += input.offset;
      if (stores[input.buffer].bytes != 0)
        layer.reads.push_back({input.buffer, reach});
      else if (!schedule.buffers().is_constant(input) || reach.rows.stride != 0)
        layer.can_be_cut = false;  // Only addresses in the arena change from band to band.
    }
    layers.push_back(std::move(layer));
  }

  /// Whether it has several, of which none would lie in two bands.
  static constexpr bool has_rows(const Layer& layer) {
    const auto [count, stride, span, start] = layer.rows;
    if (count < (layer.is_input ? 1 : 2) || span == 0) return false;
    return layer.total_bytes != 0 || start % stride + span <= stride;
  }

  /// A band is made by all of its buffer's writers at once, so none may wait for a reader.
  constexpr void keep_whole_what_is_read_unfinished() {
    IdMap<BufferId, std::size_t> first_read, last_write;
    for (std::size_t time = layers.size(); time > 0; --time) {
      const Layer& layer = layers[time - 1];
      for (const Layer::Read& read : layer.reads) first_read[read.buffer] = time;
      last_write[layer.output] = std::max(last_write.get(layer.output), time);
    }
    for (Layer& layer : layers) {
      const std::size_t read = first_read.get(layer.output), write = last_write.get(layer.output);
      const bool is_shared_fold = layer.total_bytes != 0 && stores[layer.output].first != write;
      if ((read != 0 && read <= write) || is_shared_fold) layer.can_be_cut = false;
    }
  }

  constexpr void require_line(BufferId buffer, Index bytes) {
    Store& store = stores[buffer];
    if (store.line >= store.bytes) return;
    store.line = static_cast<Index>(
        std::min<std::int64_t>(std::lcm<std::int64_t>(store.line, bytes), store.bytes));
  }

  constexpr void prefer_line(BufferId buffer, Index bytes) {
    const std::int64_t line = std::lcm<std::int64_t>(stores[buffer].line, bytes);
    if (line < stores[buffer].bytes && stores[buffer].bytes % line == 0)
      require_line(buffer, bytes);
  }

  /// Where a row is made from one row, both should be cut alike. Then nothing is copied.
  constexpr void match_lines(const Layer& layer) {
    if (!layer.can_be_cut || layer.total_bytes != 0) return;
    for (const auto& [buffer, reach] : layer.reads) {
      if (!reach.is_row_for_row()) continue;
      const Index from = reach.rows.stride, to = layer.rows.stride;
      if (const Index line = stores[buffer].line; line % from == 0)
        prefer_line(layer.output, line / from * to);
      if (const Index line = stores[layer.output].line; line % to == 0)
        prefer_line(buffer, line / to * from);
    }
  }

  constexpr void choose_lines() {
    for (const Layer& layer : layers)
      if (layer.can_be_cut && layer.total_bytes == 0) require_line(layer.output, layer.rows.stride);
    for (const Layer& layer : layers)
      for (const auto& [buffer, reach] : layer.reads)
        if (layer.can_be_cut && !reach.is_whole()) prefer_line(buffer, reach.rows.stride);
    for (std::size_t at = layers.size(); at-- > 0;) match_lines(layers[at]);
    for (const Layer& layer : layers) match_lines(layer);
  }

  constexpr void count_live_bytes() {
    held = LeanVector<Index>::filled(layers.size() + 2, 0);
    peaks = LeanVector<Index>::filled(layers.size(), 0);
    for (BufferId id{1}; id != stores.next_id(); id = offset(id, 1)) {
      const Store& store = stores[id];
      held[store.first] += store.bytes;
      held[store.last] -= store.bytes;
      if (store.first == 0 || store.first > layers.size()) continue;
      Index fresh = store.overwrites == BufferId::none ? store.bytes : 0;
      if (store.follows != BufferId::none)
        fresh = std::min(fresh, std::max(store.lead, store.bytes - stores[store.follows].bytes));
      peaks[store.first - 1] += fresh;
    }
    for (std::size_t at = 0; at < layers.size(); ++at) {
      peaks[at] += held[at];
      held[at + 1] += held[at];
    }
  }
};

}  // namespace armq::detail::rows
