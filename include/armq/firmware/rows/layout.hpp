#pragma once

// Gives an offset to each band of some chains, and to each tensor that stays whole.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "armq/firmware/rows/search.hpp"
#include "armq/planner/placement.hpp"

namespace armq::detail::rows {

/// Takes a whole tensor from one place in the arena to another, which may overlap it.
struct Move {
  Index to = 0, from = 0, bytes = 0;
};

struct PlacedChain {
  Trace trace{};
  LeanVector<Index> offsets{};  ///< Of its blocks.
  Move before{}, after{};
};

struct Layout {
  LeanVector<PlacedChain> chains{};
  planner::Placement buffers{};  ///< By their ids.

  constexpr std::int64_t extra_instructions() const {
    std::int64_t sum = 0;
    for (const PlacedChain& chain : chains) sum += chain.trace.extra_instructions;
    return sum;
  }
};

/// A result that runs into its input starts below it, so a run of layers and chains descends
/// through the arena. With `moves`, each chain starts and ends with one, which lets the descent
/// begin anew.
class LayoutMaker {
 public:
  constexpr LayoutMaker(const Network& network, bool moves) : network_(&network), moves_(moves) {}

  constexpr Layout make(const Chains& chains) && {
    Tracer tracer(*network_);
    for (const Chain& chain : chains) layout_.chains.push_back({tracer.trace(chain)});
    add_tensors();
    LeanVector<LeanVector<std::size_t>> items;
    for (const PlacedChain& chain : layout_.chains) items.push_back(add_chain(chain.trace));
    work_in_place();

    const planner::Placement placement = place();
    layout_.buffers.bytes = placement.bytes;
    for (const std::size_t item : item_of_)
      layout_.buffers.offsets.push_back(placement.offsets[item]);
    for (std::size_t at = 0; at < items.size(); ++at)
      note_offsets(layout_.chains[at], items[at], placement);
    return std::move(layout_);
  }

 private:
  /// The times by which a block may take its turn. By either, a chain's results come after its
  /// bands, and its inputs before them.
  struct Turns {
    Index made = 0, consumed = 0;
  };

  /// Each action of a chain is a tick. There are so many more on either side, for a move.
  static constexpr Index margin = 2;
  static constexpr std::size_t no_item = SIZE_MAX;

  static constexpr std::size_t index(BufferId id) { return static_cast<std::size_t>(id); }

  constexpr void add_tensors() {
    std::size_t next = 0;
    for (Index tick = 0; ticks_.size() < network_->layers.size() + 2; ++tick) {
      const bool is_left = next < layout_.chains.size();
      if (!is_left || !layout_.chains[next].trace.chain.has_time(ticks_.size())) {
        ticks_.push_back(tick);
        is_chained_.push_back(false);
        continue;
      }
      const Trace& trace = layout_.chains[next++].trace;
      while (trace.chain.has_time(ticks_.size())) {
        ticks_.push_back(tick);
        is_chained_.push_back(true);
      }
      tick += std::ssize(trace.actions) + 2 * margin - 1;
    }
    for (BufferId id{}; id != network_->stores.next_id(); id = offset(id, 1)) {
      const Store& store = network_->stores[id];
      const Index first = ticks_[store.first], last = ticks_[store.last];
      const bool is_within_chain = is_chained_[store.first] && first == last;
      item_of_.push_back(add({{is_within_chain ? 0 : store.bytes, first, last}}, {first, last}));
    }
  }

  constexpr std::size_t add(Block block, Turns turns) {
    blocks_.push_back(std::move(block));
    turns_.push_back(turns);
    return blocks_.size() - 1;
  }

  /// Gives the item of each of its blocks that is not simply a buffer.
  constexpr LeanVector<std::size_t> add_chain(const Trace& trace) {
    const Index start = ticks_[trace.chain.end] + margin, end = start + std::ssize(trace.actions);
    const bool is_first = trace.chain.begin == 0;
    const bool is_last = trace.chain.end == network_->layers.size();
    const Block* const moves_in = moves_ && !is_first ? trace.largest(&Block::bottoms) : nullptr;
    const Block* const moves_out = moves_ && !is_last ? trace.largest(&Block::tops) : nullptr;
    LeanVector<std::size_t> items;
    for (const Block& traced : trace.blocks) {
      items.push_back(no_item);
      if (!traced.is_used()) continue;
      Block block = traced.delayed(start);
      const std::size_t whole = item_of_[index(block.buffer)];
      if (block.buffer == BufferId::none) {
        items.back() = add(block, {start, start});
      } else if (&traced == moves_in) {
        block.first = start - 1;
        items.back() = add(block, {start - 1, start - 1});
      } else if (&traced == moves_out) {
        block.last = end;
        items.back() = add(block, {end, end});
        blocks_[whole].first = turns_[whole].made = end + 1;
      } else {
        narrow(whole, block, trace.chain, end);
      }
    }
    return items;
  }

  /// Takes what a chain knows of a whole tensor's beginning or end.
  constexpr void narrow(std::size_t item, const Block& traced, const Chain& chain, Index end) {
    Block& whole = blocks_[item];
    const Store& store = network_->stores[traced.buffer];
    whole.bytes = traced.bytes;
    if (chain.has_time(store.first)) {
      whole.first = traced.first;
      whole.tops = traced.tops;
      turns_[item].made = end;
    }
    if (chain.has_time(store.last)) {
      whole.last = traced.last;
      whole.bottoms = traced.bottoms;
    }
  }

  constexpr void note_offsets(PlacedChain& chain, const LeanVector<std::size_t>& items,
                              const planner::Placement& placement) const {
    for (std::size_t at = 0; at < items.size(); ++at) {
      const Block& block = chain.trace.blocks[at];
      const Index home = layout_.buffers.offsets[index(block.buffer)];
      const Index here = items[at] == no_item ? home : placement.offsets[items[at]];
      chain.offsets.push_back(here);
      if (block.buffer == BufferId::none || here == home) continue;
      if (block.tops.empty())
        chain.before = {here, home, block.bytes};
      else
        chain.after = {home, here, block.bytes};
      chain.trace.extra_instructions +=
          network_->costs.move(block.bytes, std::max(here - home, home - here));
    }
  }

  /// A layer that runs whole keeps what the plain plan allows it.
  constexpr void work_in_place() {
    for (BufferId id{1}; id != network_->stores.next_id(); id = offset(id, 1)) {
      const Store& store = network_->stores[id];
      std::size_t& item = item_of_[index(id)];
      if (is_chained_[store.first]) continue;
      if (store.follows != BufferId::none) {
        blocks_[item].follows = static_cast<Index>(item_of_[index(store.follows)]);
        blocks_[item].lead = store.lead;
      } else if (store.overwrites != BufferId::none) {
        const std::size_t host = item_of_[index(store.overwrites)];
        blocks_[host].last = blocks_[item].last;
        blocks_[host].bottoms = blocks_[item].bottoms;
        turns_[host].consumed = turns_[item].consumed;
        blocks_[item] = {};
        item = host;
      }
    }
  }

  /// What is made later lies lower, where it can run into its inputs, so it mostly goes first.
  constexpr planner::Placement place() {
    constexpr std::size_t crowd = 1024;
    for (std::size_t at = 0; at < blocks_.size(); ++at) {
      // Those of no size are each given a time of their own, or they would crowd the others.
      if (blocks_[at].bytes == 0)
        blocks_[at].first = blocks_[at].last = -1 - static_cast<Index>(at);
    }
    planner::Placer<void, Block> placer(blocks_, compact::alignment, crowd);
    planner::Placement best = placer.place_in_order(order_by(nullptr, true));
    for (Index Turns::*const turn : {&Turns::made, &Turns::consumed}) {
      for (const bool by_size : {false, true}) {
        planner::Placement other = placer.place_in_order(order_by(turn, by_size));
        if (other.bytes < best.bytes) best = std::move(other);
      }
    }
    return best;
  }

  constexpr LeanVector<std::uint32_t> order_by(Index Turns::*turn, bool by_size) const {
    LeanVector<std::uint32_t> order;
    for (std::uint32_t at = 0; at < blocks_.size(); ++at) order.push_back(at);
    std::sort(order.begin(), order.end(), [&](std::uint32_t a, std::uint32_t b) {
      if (turn != nullptr && turns_[a].*turn != turns_[b].*turn)
        return turns_[a].*turn > turns_[b].*turn;
      const Block &one = blocks_[a], &other = blocks_[b];
      if (by_size && one.bytes != other.bytes) return one.bytes > other.bytes;
      return one.last != other.last ? one.last > other.last : a > b;
    });
    return order;
  }

  const Network* network_;
  bool moves_;
  Layout layout_;
  LeanVector<Index> ticks_;  ///< For each of the network's times. A chain's all have its first.
  LeanVector<bool> is_chained_;
  LeanVector<Block> blocks_;
  LeanVector<Turns> turns_;
  LeanVector<std::size_t> item_of_;  ///< The position in `blocks_` for each buffer.
};

}  // namespace armq::detail::rows
