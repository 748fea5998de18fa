#pragma once

// Plays a chain through, and notes all that it does. A band is made when a later layer first needs
// it, and has a block of its own until the last one has read it. A window that spans several is
// copied together for its kernel.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "armq/firmware/rows/block.hpp"
#include "armq/firmware/rows/network.hpp"

namespace armq::detail::rows {

/// The layers from `begin` up to `end`, whose results are each made in at most `bands` parts.
struct Chain {
  std::size_t begin = 0, end = 0;
  Index bands = 1;

  constexpr bool has_time(std::size_t time) const { return time > begin && time <= end; }
  constexpr bool operator==(const Chain&) const = default;
};

/// Some bytes of a block.
struct Operand {
  std::size_t block = 0;
  Index offset = 0;
  Range used{};
};

struct Action {
  static constexpr std::size_t copy = SIZE_MAX;

  std::size_t layer = copy;
  Cut cut{};
  std::size_t first_operand = 0, operand_count = 0;  ///< The output, the inputs, and any scratch.
};

/// The blocks' times are positions in `actions`.
struct Trace {
  Chain chain{};
  LeanVector<Block> blocks{};
  LeanVector<Action> actions{};
  LeanVector<Operand> operands{};
  std::int64_t extra_instructions = 0;
  Index peak = 0;  ///< If no byte were lost between blocks.

  /// A result can run into only one input, so only the largest of each counts as changing in size.
  constexpr const Block* largest(LeanVector<Block::Mark> Block::*marks) const {
    const Block* found = nullptr;
    for (const Block& block : blocks)
      if (!(block.*marks).empty() && (found == nullptr || block.bytes > found->bytes))
        found = &block;
    return found;
  }
};

class Tracer {
 public:
  constexpr explicit Tracer(const Network& network) : network_(&network) {}

  constexpr Trace trace(const Chain& chain) {
    trace_ = {chain};
    prepare();
    // The results keep pace with each other, or bands would wait for the slower one.
    for (BufferId next{}; (next = hindmost_result()) != BufferId::none;) make_band(next);
    if (const Layer& first = layer(chain.begin); first.is_input)
      demand(first.output, store(first.output).bytes);

    for (Block& block : trace_.blocks)
      if (!block.tops.empty()) block.tops.push_back({now(), block.bytes});
    trace_.peak = peak();
    return std::move(trace_);
  }

 private:
  struct Progress {
    bool is_known = false;
    bool is_whole = false;  ///< Or else each band has a block, from `block` on.
    bool is_folded = false;
    std::size_t block = 0, totals = 0;
    std::size_t first_writer = 0, end_of_writers = 0;
    Index band_bytes = 0;  ///< For a fold, the rows in a band of its input.
    Index bands = 0, made = 0;
  };

  constexpr const Layer& layer(std::size_t at) const { return network_->layers[at]; }
  constexpr const Store& store(BufferId buffer) const { return network_->stores[buffer]; }
  constexpr Index now() const { return std::ssize(trace_.actions); }
  constexpr bool starts_here(BufferId id) const { return trace_.chain.has_time(store(id).first); }
  constexpr bool ends_here(BufferId id) const { return trace_.chain.has_time(store(id).last); }

  constexpr std::size_t add_block(Index bytes) {
    trace_.blocks.push_back(Block::unused(bytes));
    return trace_.blocks.size() - 1;
  }

  // Before the first action

  constexpr Progress& meet(BufferId buffer) {
    Progress& state = progress_[buffer];
    if (!state.is_known) {
      state = {true, !starts_here(buffer) || !ends_here(buffer)};
      buffers_.push_back(buffer);
    }
    return state;
  }

  constexpr void add_writer(std::size_t at) {
    const Layer& writer = layer(at);
    Progress& state = meet(writer.output);
    if (state.end_of_writers == 0) state.first_writer = at;
    state.end_of_writers = at + 1;
    state.band_bytes = store(writer.output).band_bytes(trace_.chain.bands);
    state.bands = ceil_div(store(writer.output).bytes, state.band_bytes);
    if (writer.total_bytes == 0) return;
    const auto& [terms, reach] = writer.reads[0];
    state.is_whole = state.is_folded = true;
    state.totals = add_block(writer.total_bytes);
    state.band_bytes = ceil_div(store(terms).band_bytes(trace_.chain.bands), reach.rows.stride);
    state.bands = ceil_div(writer.rows.count, state.band_bytes);
  }

  constexpr void prepare() {
    for (const BufferId buffer : buffers_) progress_[buffer] = {};
    buffers_ = {};
    for (std::size_t at = trace_.chain.begin; at < trace_.chain.end; ++at) {
      for (const auto& [buffer, reach] : layer(at).reads) meet(buffer).is_whole |= reach.is_whole();
      add_writer(at);
    }
    for (const BufferId buffer : buffers_) {
      Progress& state = progress_[buffer];
      const Index bytes = store(buffer).bytes;
      state.block = trace_.blocks.size();
      if (state.is_whole) {
        Block& block = trace_.blocks[add_block(bytes)];
        block.buffer = buffer;
        if (!starts_here(buffer) && ends_here(buffer)) block.bottoms.push_back({-1, 0});
      } else {
        for (Index done = 0; done < bytes; done += state.band_bytes)
          add_block(std::min(state.band_bytes, bytes - done));
      }
    }
  }

  // The order of the bands

  constexpr BufferId hindmost_result() {
    BufferId found{};
    for (const BufferId buffer : buffers_) {
      const Progress &state = progress_[buffer], &other = progress_[found];
      if (ends_here(buffer) || state.made == state.bands) continue;
      if (found == BufferId::none || state.made * other.bands < other.made * state.bands)
        found = buffer;
    }
    return found;
  }

  /// Has the first `bytes` of a buffer made.
  constexpr void demand(BufferId buffer, Index bytes) {
    const Progress& state = progress_[buffer];
    if (state.bands == 0) return;
    const Index bands = state.is_folded ? state.bands : ceil_div(bytes, state.band_bytes);
    while (state.made < std::min(bands, state.bands)) make_band(buffer);
  }

  /// Those that a layer has in the next band of a buffer.
  constexpr Range next_rows(const Layer& writer, BufferId buffer) {
    if (writer.output != buffer) return {};
    const Progress& state = progress_[buffer];
    const Rows& rows = writer.rows;
    const auto row_at = [&](Index band) {
      const Index at = band * state.band_bytes;
      return std::min(rows.count, state.is_folded
                                      ? at
                                      : ceil_div(std::max<Index>(at - rows.start, 0), rows.stride));
    };
    return {row_at(state.made), row_at(state.made + 1)};
  }

  constexpr void make_band(BufferId buffer) {
    Progress& state = progress_[buffer];
    for (std::size_t at = state.first_writer; at < state.end_of_writers; ++at) {
      const Range rows = next_rows(layer(at), buffer);
      if (rows.size() == 0) continue;
      for (const auto& [input, reach] : layer(at).reads)
        demand(input,
               reach.is_whole() ? store(input).bytes : reach.rows.bytes(reach.rows_for(rows)).end);
    }
    for (std::size_t at = state.first_writer; at < state.end_of_writers; ++at)
      if (const Range rows = next_rows(layer(at), buffer); rows.size() != 0) run(at, rows);
    ++state.made;
  }

  // Actions

  using Operands = InlineVector<Operand, planner::ProgramStep::max_inputs + 2>;

  constexpr void touch(const Operand& operand) {
    Block& block = trace_.blocks[operand.block];
    block.first = std::min(block.first, now());
    block.last = now();
    if (!block.bottoms.empty()) {
      while (block.bottoms.size() > 1 && block.bottoms.back().offset >= operand.used.begin)
        block.bottoms.pop_back();
      block.bottoms.push_back({now(), operand.used.begin});
    } else if (block.buffer != BufferId::none && starts_here(block.buffer) &&
               !ends_here(block.buffer)) {
      if (block.tops.empty() || block.tops.back().offset < operand.used.end)
        block.tops.push_back({now(), operand.used.end});
    }
  }

  constexpr void act(std::size_t at, const Cut& cut, const Operand* operands, Index count) {
    const std::size_t first = trace_.operands.size();
    for (Index i = 0; i < count; ++i) {
      touch(operands[i]);
      trace_.operands.push_back(operands[i]);
    }
    trace_.actions.push_back({at, cut, first, static_cast<std::size_t>(count)});
  }

  static constexpr Operand part_of(std::size_t block, Range bytes) {
    return {block, bytes.begin, bytes};
  }

  /// As many of these bytes as lie in one block with the first.
  constexpr Operand locate(BufferId buffer, Range bytes) {
    const Progress& state = progress_[buffer];
    if (state.is_whole) return part_of(state.block, bytes);
    const Index band = bytes.begin / state.band_bytes, start = band * state.band_bytes;
    return part_of(state.block + static_cast<std::size_t>(band),
                   {bytes.begin - start, std::min(bytes.end - start, state.band_bytes)});
  }

  /// Copies some bytes of a buffer to the end of a window.
  constexpr void append(std::size_t window, BufferId buffer, Range bytes) {
    while (bytes.size() > 0) {
      const Operand from = locate(buffer, bytes);
      const Index size = from.used.size(), start = trace_.blocks[window].bytes;
      trace_.blocks[window].bytes += size;
      const Operand ends[] = {part_of(window, {start, start + size}), from};
      act(Action::copy, {}, ends, 2);
      trace_.extra_instructions += network_->costs.copy(size);
      bytes.begin += size;
    }
  }

  /// Gathers only the rows that the taps of a dilated window meet, and closes the gaps.
  constexpr void append_taps(std::size_t window, const Layer::Read& read, Range outputs, Cut& cut) {
    const Reach& reach = read.reach;
    const Index each = (outputs.size() - 1) * reach.step + 1;
    Cut closed{cut.rows, cut.phase, 0, 0, each};
    for (Index tap = 0; tap < reach.size; ++tap) {
      const Index start = reach.first_row(outputs.begin) + tap * reach.dilation;
      const Range rows{std::max<Index>(start, 0), std::min(start + each, reach.rows.count)};
      if (rows.size() <= 0) continue;
      if (closed.input_rows == 0) closed.before = tap * each + rows.begin - start;
      closed.input_rows += rows.size();
      append(window, read.buffer, reach.rows.bytes(rows));
    }
    if (closed.input_rows != 0) cut = closed;
  }

  /// Gives the input for some rows of the output, and says in `cut` which rows that has.
  constexpr Operand input_for(const Layer::Read& read, Range outputs, Cut& cut) {
    const auto& [buffer, reach] = read;
    if (reach.is_whole())
      return {progress_[buffer].block, reach.rows.bytes(outputs).begin, {0, store(buffer).bytes}};
    const Range rows = reach.rows_for(outputs), bytes = reach.rows.bytes(rows);
    cut.input_rows = rows.size();
    cut.before = reach.before - outputs.begin * reach.step + rows.begin * reach.divisor;
    cut.dilation = reach.dilation;
    if (const Operand found = locate(buffer, bytes); found.used.size() == bytes.size())
      return found;

    const std::size_t window = add_block(0);
    if (reach.dilation > (outputs.size() - 1) * reach.step + 1)
      append_taps(window, read, outputs, cut);
    if (trace_.blocks[window].bytes == 0) append(window, buffer, bytes);
    return part_of(window, {0, trace_.blocks[window].bytes});
  }

  constexpr void run(std::size_t at, Range rows) {
    const Layer& writer = layer(at);
    const Progress& state = progress_[writer.output];
    Operands operands{state.is_folded ? part_of(state.totals, {0, writer.total_bytes})
                                      : locate(writer.output, writer.rows.bytes(rows))};
    Cut cut{rows.size()}, unused;
    for (const Layer::Read& read : writer.reads)
      operands.push_back(input_for(read, rows, operands.size() == 1 ? cut : unused));
    if (writer.scratch_bytes != 0)
      operands.push_back(part_of(add_block(writer.scratch_bytes), {0, writer.scratch_bytes}));
    if (state.is_folded && rows.begin != 0) cut.phase = FoldJob::Phase::continues;
    act(at, cut, operands.begin(), operands.size());
    trace_.extra_instructions += writer.call_cost;
    if (!state.is_folded) return;

    trace_.extra_instructions += network_->costs.copy(writer.total_bytes + operands[1].used.size());
    const Operand ends[] = {locate(writer.output, writer.rows.bytes(rows)), operands[0]};
    if (rows.end == writer.rows.count) act(at, {.phase = FoldJob::Phase::ends}, ends, 2);
  }

  // Memory

  constexpr Index peak() const {
    auto changes = LeanVector<Index>::filled(trace_.actions.size() + 2, 0);
    const auto change = [&](Index time, Index by) {
      changes[static_cast<std::size_t>(time)] += by;
    };
    const Block *grows = trace_.largest(&Block::tops), *shrinks = trace_.largest(&Block::bottoms);
    for (const Block& block : trace_.blocks) {
      if (!block.is_used()) continue;
      Block::Mark latest{-1, 0};
      if (&block == grows) {
        for (const Block::Mark& mark : block.tops)
          change(mark.time, mark.offset - std::exchange(latest, mark).offset);
      } else if (&block == shrinks) {
        for (const Block::Mark& mark : block.bottoms) {
          change(latest.time + 1, latest.offset - mark.offset);
          latest = mark;
        }
        change(block.last + 1, latest.offset - block.bytes);
      } else {
        const bool is_part = block.buffer == BufferId::none;
        const Index bytes = is_part ? round_up(block.bytes, compact::alignment) : block.bytes;
        if (is_part || starts_here(block.buffer)) change(block.first, bytes);
        if (is_part || ends_here(block.buffer)) change(block.last + 1, -bytes);
      }
    }
    Index live = network_->held[trace_.chain.begin], most = live;
    for (const Index by : changes) most = std::max(most, live += by);
    return most;
  }

  const Network* network_;
  Trace trace_;
  IdMap<BufferId, Progress> progress_;
  LeanVector<BufferId> buffers_;  ///< Those that the chain uses.
};

}  // namespace armq::detail::rows
