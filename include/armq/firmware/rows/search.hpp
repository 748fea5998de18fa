#pragma once

// Where chains start and end, and how fine their bands are.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "armq/firmware/rows/trace.hpp"

namespace armq::detail::rows {

using Chains = LeanVector<Chain>;

/// For a limit on the peak, the chains that add the fewest instructions are a shortest path through
/// the layers. The least limit that the allowance of instructions pays for is found by bisection.
class Search {
 public:
  constexpr Search(const Network& network, std::int64_t allowance)
      : network_(&network),
        tracer_(network),
        allowance_(allowance),
        tried_(LeanVector<LeanVector<Trial>>::filled(network.layers.size(), {})) {}

  constexpr Index least_limit() {
    Index low = 0, high = 0;
    for (std::size_t at = 0; at < network_->layers.size(); ++at) {
      high = std::max(high, network_->peaks[at]);
      if (!network_->layers[at].can_be_cut) low = std::max(low, network_->peaks[at] - 1);
    }
    while (high - low > std::max<Index>(high / 128, 1)) {
      const Index middle = low + (high - low) / 2;
      (chains_within(middle, middle) ? high : low) = middle;
    }
    return high;
  }

  /// A layer that cannot be cut may pass the limit. Only below `coarse_limit` does a chain spend
  /// memory on fewer bands.
  constexpr LeanOptional<Chains> chains_within(Index limit, Index coarse_limit) {
    limit_ = limit;
    coarse_limit_ = coarse_limit;
    const std::size_t count = network_->layers.size();
    paths_ = LeanVector<Path>::filled(count + 1, {allowance_ + 1});
    paths_[0] = {0};
    for (std::size_t at = 0; at < count; ++at) {
      if (paths_[at].cost > allowance_) continue;
      if (!is_heavy(at) && paths_[at].cost <= paths_[at + 1].cost)
        paths_[at + 1] = {paths_[at].cost};
      try_chains_from(at);
    }
    if (paths_[count].cost > allowance_) return std::nullopt;

    Chains chains;
    for (std::size_t end = count; end > 0;) {
      const Chain chain = paths_[end].chain;
      if (chain.end != 0) chains.push_back(chain);
      end = chain.end != 0 ? chain.begin : end - 1;
    }
    return reversed(chains);
  }

  /// For the latest limits. Layers that run whole descend through the arena, each by its lead, and
  /// only a chain can move its tensors. So a layer that would pass the limit becomes a chain of
  /// one.
  constexpr Chains with_fresh_starts(Chains chains) {
    Chains all;
    Index lift = 0;  // How far up what is held must lie, for the layers after it.
    for (std::size_t end = network_->layers.size(); end > 0;) {
      const std::size_t at = end - 1;
      const Index held = network_->held[at], peak = network_->peaks[at];
      if (!chains.empty() && chains.back().end == end) {
        all.push_back(chains.back());
        chains.pop_back();
      } else if (lift >= held || lift + peak <= limit_ || !network_->layers[at].can_be_cut ||
                 !add_coarsest(all, {at, end, 2})) {
        lift = lift >= held ? 0 : lift + peak - held;
        end = at;
        continue;
      }
      lift = 0;
      end = all.back().begin;
    }
    return reversed(all);
  }

 private:
  /// These bound the work for each layer, and a chain's script.
  static constexpr std::size_t longest_chain = 40;
  static constexpr Index most_bands = 128;

  struct Trial {
    Chain chain{};
    Index peak = 0;
    std::int64_t cost = 0;
  };

  /// The cheapest way to do the layers before some point, and the chain that it ends with, if any.
  struct Path {
    std::int64_t cost = 0;
    Chain chain{};
  };

  constexpr bool is_heavy(std::size_t at) const {
    return network_->layers[at].can_be_cut && network_->peaks[at] > limit_;
  }

  /// A chain has a heavy layer. It takes in others on either side only to reach a narrower point.
  constexpr void try_chains_from(std::size_t begin) {
    const LeanVector<Index>& held = network_->held;
    const std::size_t farthest = std::min(begin + longest_chain, network_->layers.size());
    Index narrowest = -1, bands = 2;
    for (std::size_t end = begin + 1; end <= farthest; ++end) {
      const Layer& last = network_->layers[end - 1];
      if (!last.can_be_cut) return;
      const Store& result = network_->stores[last.output];
      while (bands < most_bands && result.band_bytes(bands) > result.line) bands *= 2;
      if (is_heavy(end - 1)) narrowest = limit_ + 1;
      if (narrowest < 0 && held[end] <= held[begin]) return;
      if (held[end] >= narrowest) continue;
      narrowest = held[end];
      if (paths_[end].cost > paths_[begin].cost) try_chain({begin, end, bands});
    }
  }

  /// Takes ever fewer bands, which cost less, for as long as they fit.
  constexpr void try_chain(Chain chain) {
    const Index finest = trial_of(chain).peak;
    const Index limit = std::min(limit_, std::max(coarse_limit_, finest + finest / 64));
    for (; chain.bands > 1; chain.bands /= 2) {
      const Trial trial = trial_of(chain);
      if (trial.peak > limit) return;
      const std::int64_t cost = paths_[chain.begin].cost + trial.cost;
      if (cost < paths_[chain.end].cost) paths_[chain.end] = {cost, chain};
    }
  }

  constexpr bool add_coarsest(Chains& chains, Chain chain) {
    while (chain.bands <= most_bands && trial_of(chain).peak > limit_) chain.bands *= 2;
    if (chain.bands <= most_bands) chains.push_back(chain);
    return chain.bands <= most_bands;
  }

  constexpr Trial trial_of(const Chain& chain) {
    LeanVector<Trial>& trials = tried_[chain.begin];
    for (const Trial& trial : trials)
      if (trial.chain == chain) return trial;
    const Trace trace = tracer_.trace(chain);
    trials.push_back({chain, trace.peak, trace.extra_instructions});
    return trials.back();
  }

  const Network* network_;
  Tracer tracer_;
  std::int64_t allowance_;
  LeanVector<LeanVector<Trial>> tried_;  ///< By the layer at which they begin.
  Index limit_ = 0, coarse_limit_ = 0;
  LeanVector<Path> paths_;
};

}  // namespace armq::detail::rows
