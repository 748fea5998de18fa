#pragma once

// One way to quantize a graph, and the passes over the samples that it takes.

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "armq/quantizer/equalize.hpp"
#include "armq/quantizer/ranges.hpp"
#include "armq/quantizer/rounding.hpp"

namespace armq::detail::quantizer {

/// What goes beyond the extremes of each tensor and the nearest code for each weight.
struct Methods {
  bool corrects_biases = true, rounds_by_result = true, ranges_by_error = true, equalizes = true;
};

/// An annotated graph, perhaps equalized, and the values of its tensors.
struct Surveyed {
  Graph graph;
  Sites sites;
  std::vector<Spread> spreads;
  std::vector<Scheme::Gains> gains;
};

struct Weights {
  std::vector<Scheme::Layer> layers;
  std::vector<Shortfalls> shortfalls;
};

/// A scheme but for the type of each tensor. Drafts share the parts in which they agree.
struct Draft {
  Methods methods{};
  DType dtype = DType::int8;  ///< That for which the weights were rounded.
  std::shared_ptr<const Surveyed> surveyed{};
  std::shared_ptr<const Scales> scales{};
  std::shared_ptr<const std::vector<Moments>> moments{};
  std::shared_ptr<const Weights> weights{};

  /// `is_wide` says of each site whether it has 16 bits. Empty: `dtype` says so.
  std::vector<Scheme::Codes> codes(const std::vector<char>& is_wide = {}) const {
    std::vector<Scheme::Codes> all;
    for (std::size_t site = 0; site < surveyed->sites.tensors.size(); ++site)
      all.push_back(scales->codes(surveyed->sites, site,
                                  !is_wide.empty() && is_wide[site] != 0 ? DType::int16 : dtype));
    return all;
  }

  Scheme scheme(const std::vector<char>& is_wide = {}) const {
    Scheme made{false, codes(is_wide), weights->layers};
    for (std::size_t i = 0; i < made.layers.size(); ++i) {
      Scheme::Layer& layer = made.layers[i];
      layer.gains = surveyed->gains[i];
      const Shortfalls& shortfalls = weights->shortfalls[i];
      const bool is_rounded = made.tensors[data_of(i)].dtype == dtype;
      for (std::size_t row = 0; methods.corrects_biases && row < layer.bias.size(); ++row)
        layer.bias[row] += (is_rounded ? shortfalls.on_codes : shortfalls.on_reals)[row];
    }
    return made;
  }

  Result<Graph> quantized(const std::vector<char>& is_wide = {}) const {
    return with_scheme(surveyed->graph, surveyed->sites, scheme(is_wide));
  }

  /// The site that a filter reads.
  std::size_t data_of(std::size_t filter) const {
    const auto& [graph, sites, spreads, gains] = *surveyed;
    return sites.behind(graph, graph.input(sites.filters[filter].layers[0]));
  }
};

class Drafter {
 public:
  /// `threads` is how many parts the bench's executor takes.
  Drafter(const Bench& bench, Runs runs, DType dtype, Index threads)
      : bench_(&bench), runs_(std::move(runs)), dtype_(dtype), threads_(threads) {}

  /// The first draft, with every method that has anything to do.
  Result<Draft> start(Graph annotated) {
    const Sites sites(annotated);
    const BundleFinder found(annotated, sites);
    ARMQ_LET(spreads, survey(annotated, sites, found.site_axes, *bench_, runs_));
    const std::vector<Scheme::Gains> none(sites.filters.size());
    plain_ =
        std::make_shared<Surveyed>(Surveyed{std::move(annotated), sites, std::move(spreads), none});
    bundles_ = found.bundles;

    const bool has_filters = !sites.filters.empty();
    const std::vector<char> is_wide(sites.tensors.size(), dtype_ == DType::int16 ? 1 : 0);
    ARMQ_LET(surveyed, equalized(is_wide));
    return completed({{has_filters, has_filters, true, surveyed != plain_}, dtype_, surveyed});
  }

  /// Where data has 16 bits, the gains can serve the weights instead.
  Result<Draft> for_widths(const Draft& draft, const std::vector<char>& is_wide) const {
    if (!draft.methods.equalizes) return draft;
    ARMQ_LET(surveyed, equalized(is_wide));
    ARMQ_LET(again, completed({draft.methods, draft.dtype, surveyed}));
    again.moments = nullptr;
    return again;
  }

  Result<Draft> without(Draft draft, bool Methods::*method) const {
    draft.methods.*method = false;
    if (method == &Methods::equalizes) draft.surveyed = plain_;
    if (method == &Methods::equalizes || method == &Methods::ranges_by_error)
      draft.scales = nullptr;
    if (method != &Methods::corrects_biases) draft.weights = nullptr;
    return completed(std::move(draft));
  }

 private:
  /// More samples would tell no more about the means and the covariances.
  static constexpr std::size_t most_runs_for_moments = 512;

  Result<std::shared_ptr<const Surveyed>> equalized(const std::vector<char>& is_wide) const {
    const auto& [plain, sites, spreads, none] = *plain_;
    std::vector<Scheme::Gains> gains = equalize(plain, sites, bundles_, spreads, is_wide);
    if (gains == none) return plain_;
    ARMQ_LET(graph, with_gains(plain, sites, gains));
    Sites moved(graph);
    ARMQ_LET(evened, survey(graph, moved, {}, *bench_, runs_));
    return std::make_shared<const Surveyed>(
        Surveyed{std::move(graph), std::move(moved), std::move(evened), std::move(gains)});
  }

  Result<Draft> completed(Draft draft) const {
    const auto& [graph, sites, spreads, gains] = *draft.surveyed;
    if (!draft.scales) {
      draft.scales = std::make_shared<Scales>(graph, sites, spreads, draft.methods.ranges_by_error);
      const Runs some = thinned(runs_, most_runs_for_moments, !graph.variables().empty());
      ARMQ_LET(moments, measure_moments(graph, sites, draft.codes(), *bench_, some));
      draft.moments = std::make_shared<std::vector<Moments>>(std::move(moments));
    }
    if (!draft.weights) draft.weights = std::make_shared<Weights>(rounded(draft));
    return draft;
  }

  Weights rounded(const Draft& draft) const {
    const Graph& graph = draft.surveyed->graph;
    const std::vector<Filter>& filters = draft.surveyed->sites.filters;
    const std::vector<Scheme::Codes> codes = draft.codes();
    Weights made{std::vector<Scheme::Layer>(filters.size()), {}};
    share_out(filters.size(), [&](std::size_t i) {
      made.layers[i] =
          FilterRounder(graph, filters[i], (*draft.moments)[i], codes[draft.data_of(i)])
              .round(draft.methods.rounds_by_result);
      made.layers[i].fingerprint = fingerprint_of(plain_->graph, plain_->sites.filters[i]);
    });
    for (std::size_t i = 0; i < filters.size(); ++i)
      made.shortfalls.emplace_back(graph, filters[i], (*draft.moments)[i], made.layers[i]);
    return made;
  }

  template <class Work>
  void share_out(std::size_t items, const Work& work) const {
    std::atomic<std::size_t> next = 0;
    const auto take_all = [&] {
      for (std::size_t item = next++; item < items; item = next++) work(item);
    };
    if (bench_->executor == nullptr || threads_ < 2) return take_all();
    const auto call = [](const void* context, Index) {
      (*static_cast<decltype(&take_all)>(context))();
    };
    bench_->executor->run(threads_, {call, &take_all});
  }

  const Bench* bench_;
  Runs runs_;
  DType dtype_;
  Index threads_;
  std::shared_ptr<const Surveyed> plain_;
  std::vector<Bundle> bundles_;
};

}  // namespace armq::detail::quantizer
