#pragma once

// Fits direct.hpp to a layer with the tile of isa/picked_tile.hpp, and packs the steps for that.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "armq/kernels/conv/direct_planning.hpp"
#include "armq/kernels/conv/pick_order.hpp"

namespace armq::detail::conv_planning {

/// What all the lanes of a panel pick from one window.
class WindowPicks {
 public:
  static constexpr Index lanes = 8, vector_bytes = 4 * lanes;

  /// For so many `inputs`, whose weights are from the `first` on in the filters of the `channels`.
  constexpr void choose(const ConvLayer& layer, ChannelRange channels, Index first, Index inputs) {
    const Index size = std::ssize(layer.weights) / layer.geometry.output_channels;
    const std::byte* weights = layer.weights.data() + first;
    const std::int32_t zero_point = layer.geometry.weight_zero_point;
    vectors_ = ceil_div(channels.last - channels.first, lanes);
    count_ = 0;
    for (Index lane = 0; lane < lanes; ++lane) {
      // A lane that lacks a channel takes zeros for it.
      const Index own = channels.first + lane, other = own + lanes;
      const std::int32_t present[] = {own < channels.last ? -1 : 0, other < channels.last ? -1 : 0};
      const std::byte* filters[] = {weights + (own & present[0]) * size,
                                    weights + (other & present[1]) * size};
      const auto weight = [&](Index channel, Index at) {
        return (static_cast<std::int8_t>(filters[channel][at]) - zero_point) & present[channel];
      };
      PickOrder& order = orders_[lane];
      order.clear();
      if (zero_point == 0) order.add(inputs, weight);
      for (std::int32_t pass = 0; zero_point != 0 && pass < most_passes(zero_point); ++pass)
        order.add(inputs,
                  [&](Index channel, Index at) { return piece_of(weight(channel, at), pass); });
      order.fill_up(count_);
      order.make_safe();
      count_ = order.picks();
    }
  }

  constexpr Index count() const { return count_; }

  /// Joins as many picks into double steps as every lane can, and returns the number of those.
  constexpr Index join() {
    Index fours[lanes] = {}, fewest = count_;
    for (Index lane = 0; lane < lanes; ++lane) {
      orders_[lane].fill_up(count_);
      fewest = std::min(fewest, fours[lane] = orders_[lane].gather());
    }
    // Swaps seldom make up for more than two cells. A lane stays safe if there are fewer.
    doubles_ = std::min(count_, fewest + 2) / 2;
    for (Index lane = 0; lane < lanes; ++lane)
      while (fours[lane] < 2 * doubles_ && !orders_[lane].make_safe_with(2 * doubles_)) --doubles_;
    return doubles_;
  }

  constexpr void write_pick(Index pick, std::byte* to) const {
    for (Index lane = 0; lane < lanes; ++lane) {
      for (Index i = 0; i < 4; ++i) {
        // The picks of a double step each take half of both its cells.
        const Index slot =
            pick < 2 * doubles_ ? pick / 2 * 8 + i / 2 * 4 + pick % 2 * 2 + i % 2 : 4 * pick + i;
        to[4 * lane + i] = static_cast<std::byte>(orders_[lane].input(slot));
        for (Index v = 0; v < vectors_; ++v)
          to[(v + 1) * vector_bytes + 4 * lane + i] =
              static_cast<std::byte>(orders_[lane].weight(slot, v));
      }
    }
  }

 private:
  PickOrder orders_[lanes] = {};
  Index vectors_ = 0, count_ = 0, doubles_ = 0;
};

/// Calls `visit(channels, first of the padded channels)`.
template <class Visitor>
constexpr void for_each_panel(const ConvPlan& plan, Visitor visit) {
  const Index own = plan.panels.group_channels;
  for_each_channel(plan, [&](Index channel, Index padded, Index lane, Index width) {
    if (lane == 0) visit({channel, channel + std::min(width, own - channel % own)}, padded);
  });
}

/// Cuts each row of the sum into even windows, as a few inputs leave little choice. Calls
/// `visit(start)` with the picks of each chosen.
template <class Visitor>
constexpr void for_each_window(const ConvPlan& plan, const ConvLayer& layer, ChannelRange channels,
                               WindowPicks& picks, Visitor visit) {
  const Index rows = plan.sum.rows, steps = plan.sum.row_steps;
  const Index length = std::ssize(layer.weights) / plan.layer.output_channels / rows;
  const Index windows = ceil_div(length, pick_window);
  for (Index row = 0; row < rows; ++row) {
    const Index start = row_lattice(plan).offset(row);
    for (Index window = 0; window < windows; ++window) {
      const Index begin = 4 * (window * steps / windows);
      const Index end = std::min(4 * ((window + 1) * steps / windows), length);
      picks.choose(layer, channels, row * length + begin, end - begin);
      visit(start + begin);
    }
  }
}

template <>
struct AlgorithmPlanner<ConvAlgorithm::picked> {
  static constexpr bool applies(const ConvPlan& plan, const WeightBounds& bounds) {
    Index products = plan.layer.input_channels / plan.layer.groups;
    for (const ConvAxis& axis : plan.axes) products *= axis.size;
    return bounds.known && products <= longest_sum;
  }

  [[gnu::cold]] static constexpr double fit(ConvPlan& plan, const WeightBounds& bounds) {
    const ConvShape& layer = plan.layer;
    fit_direct_blocks(plan);
    set_panels(plan, layer.groups, 2);
    set_rows(plan, layer.input_channels / layer.groups);
    fit_caches(plan);
    set_segments(plan.sum, plan.sum.rows * plan.sum.row_steps);
    fuse_if_simple(plan);

    // Large weights find no partners. These are the mean magnitudes from which that shows.
    const double crowding = std::max(bounds.mean_load / 58, 1.0);
    // As steps of pairs. The last vector of an odd number shares its picks with no other.
    const Index vectors = ceil_div(plan.panels.group_channels, lanes);
    const double per_pick = (1.6 + 0.3 * real(vectors % 2) / real(vectors)) * crowding;
    const double picks = real(plan.sum.rows * plan.sum.row_steps);
    const double products = sum_vectors(plan) * describe(plan.isa).multiply_cycles *
                            (picks * per_pick + real(steps_to_spill));
    // A few pixels wait for their weights, which the places make half as large again.
    const double waiting = block_stops(plan) < 4 ? 2 : 1;
    return total_cycles(plan, products * waiting, staging_operations(plan, pixel_vectors(plan)),
                        weight_bytes(plan) * 3 / 2);
  }

  static constexpr void place(ConvPlan& plan, const ConvLayer& layer, const WeightBounds&) {
    WindowPicks picks;
    Index bytes = 0, entries = 0;
    for_each_panel(plan, [&](ChannelRange channels, Index) {
      entries += 2;
      for_each_window(plan, layer, channels, picks, [&](Index) {
        bytes += picks.count() * pick_bytes(channels);
        entries += picks.count();
      });
    });
    place_sum(plan, bytes, staged_bytes(plan));
    plan.picked.panels =
        reserve(plan.packed_bytes, padded_channels(plan) / lanes * Index{sizeof(PickedPanel)});
    plan.picked.windows = reserve(plan.packed_bytes, 4 * entries);
  }

  template <DotKind Dot>
  static constexpr void pack(const ConvLayer& layer, const ConvPlan& plan, std::byte* packed) {
    pack_tables(plan, stop_lattice(plan), row_lattice(plan), 4, packed);
    WindowPicks picks;
    Shelf weights{packed, plan.packed.weights, plan.packed.runs};
    Shelf windows{packed, plan.picked.windows, plan.packed_bytes};
    for_each_panel(plan, [&](ChannelRange channels, Index padded) {
      const Index first_weight = weights.front, counts = windows.front;
      std::int32_t steps[2] = {};
      windows.front += Index{sizeof steps};
      for_each_window(plan, layer, channels, picks, [&](Index start) {
        const Index joined = 2 * picks.join();
        for (Index pick = 0; pick < picks.count(); ++pick) {
          const bool single = pick >= joined;
          picks.write_pick(pick, weights.take(pick_bytes(channels), single));
          if (!single && pick % 2 != 0) continue;
          write(windows.take(4, single), 0, static_cast<std::int32_t>(start));
          ++steps[single ? 1 : 0];
        }
      });
      weights.close_gap();
      windows.close_gap();
      for (const Index at : {0, 1}) write(packed + counts, at, steps[at]);
      write(packed + plan.picked.panels, padded / lanes,
            PickedPanel{first_weight, weights.front - first_weight, counts});
    });
  }

 private:
  static constexpr Index lanes = WindowPicks::lanes;
  /// A sum is one segment, and its panel should stay in cache.
  static constexpr Index longest_sum = 8192;

  /// Room that is filled from the front. The single steps wait at its back for the double ones.
  struct Shelf {
    std::byte* bytes;
    Index front, end, back = end;

    constexpr std::byte* take(Index size, bool waits) {
      return bytes + (waits ? back -= size : (front += size) - size);
    }

    constexpr void close_gap() {
      while (back < end) bytes[front++] = bytes[back++];
    }
  };

  static constexpr Index pick_bytes(ChannelRange channels) {
    return (ceil_div(channels.last - channels.first, lanes) + 1) * WindowPicks::vector_bytes;
  }
};

}  // namespace armq::detail::conv_planning
