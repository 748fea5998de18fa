#pragma once

// Which tensors are worth 16 bits: the noise that each sends to the outputs, against its cost.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "armq/quantizer/draft.hpp"
#include "armq/quantizer/judge.hpp"
#include "armq/targets/work.hpp"

namespace armq::detail::quantizer {

/// The layers that multiply and add, and the sites that each reads and makes.
class Products {
 public:
  Products(const Graph& graph, const Sites& sites) {
    const MacCounts counts(graph);
    for (const NodeId node : graph.nodes()) {
      const auto macs = static_cast<double>(counts.of({node}));
      if (macs == 0 || graph.has_blocks(node)) continue;
      NodeId last = node;
      while (last != NodeId::none && graph.op(last) != Op::quantize)
        last = graph.only_user(graph.output(last));
      products_.push_back({macs, sites.behind(graph, graph.input(node)),
                           sites.behind(graph, graph.input(node, 1)),
                           last == NodeId::none ? nowhere : sites.of_mark(graph, last)});
      total_ += macs;
    }
  }

  double total() const { return total_; }

  /// The multiply-adds of the layers that read int16, and `of_makers` of those that only make it.
  double wide(const std::vector<char>& is_wide, double of_makers = 0) const {
    const auto has_16_bits = [&](std::size_t site) {
      return site != nowhere && is_wide[site] != 0;
    };
    double sum = 0;
    for (const auto& [macs, left, right, result] : products_)
      sum += macs * (has_16_bits(left) || has_16_bits(right) ? 1
                     : has_16_bits(result)                   ? of_makers
                                                             : 0);
    return sum;
  }

 private:
  struct Product {
    double macs;
    std::size_t left, right, result;
  };

  std::vector<Product> products_;
  double total_ = 0;
};

/// Sites that share their codes, and so are widened together.
struct Candidate {
  std::vector<std::size_t> sites;
  double elements = 0;
  double benefit = 0;  ///< Its share of the noise that rounding all candidates gives the outputs.

  std::vector<char> widened(std::vector<char> is_wide) const {
    for (const std::size_t site : sites) is_wide[site] = 1;
    return is_wide;
  }
};

inline std::vector<Candidate> candidates_of(const Draft& draft) {
  const auto& [graph, sites, spreads, gains] = *draft.surveyed;
  std::vector<Candidate> found(sites.tensors.size());
  for (std::size_t site = 0; site < found.size(); ++site) {
    const auto& [name, marks, given] = sites.tensors[site];
    if (given.quantization || given.dtype != DType::int8) continue;
    Candidate& candidate = found[draft.scales->leader(site)];
    candidate.sites.push_back(site);
    candidate.elements += static_cast<double>(element_count(graph.shape(graph.output(marks[0]))));
  }
  std::erase_if(found, [](const Candidate& candidate) { return candidate.sites.empty(); });
  return found;
}

/// The noise of the float graph with only each candidate rounded, on as many samples as take some
/// seconds.
inline Result<std::vector<Noise>> noises_of(const std::vector<Candidate>& candidates,
                                            const Draft& draft, const Bench& bench,
                                            const Products& products) {
  const auto& [graph, sites, spreads, gains] = *draft.surveyed;
  const std::vector<Scheme::Codes> codes = draft.codes();
  const double affordable = 5e10 / (products.total() * static_cast<double>(candidates.size()) + 1);
  Runs all(static_cast<std::size_t>(bench.samples.count()));
  std::iota(all.begin(), all.end(), 0);
  const Runs runs = thinned(all, static_cast<std::size_t>(std::clamp(affordable, 8.0, 128.0)),
                            !graph.variables().empty());
  Graph unmarked = graph;
  remove_marks(unmarked, sites);
  ARMQ_LET(judge, Judge::make(std::move(unmarked), bench, runs));
  ARMQ_LET(plan, ProbedPlan::make(graph, sites, probes_of_sites(graph, sites), bench));
  std::vector<Noise> noises;
  for (const Candidate& candidate : candidates) {
    const auto round = [&](std::size_t site, std::span<float> values) {
      if (contains(candidate.sites, site))
        std::ranges::transform(values, values.begin(), Rounder(codes[site].quantization()));
    };
    Noise& noise = noises.emplace_back();
    ARMQ_TRY(plan.run(bench, runs, round, [&](std::size_t at, std::span<std::byte> arena) {
      judge.add(noise, plan.plan(), at, arena);
      return Status();
    }));
    bench.report("tensors weighed", noises.size(), candidates.size());
  }
  return noises;
}

/// All samples together count for half. Each on its own counts for the rest, or a few would decide.
inline void share_out_noise(std::vector<Candidate>& candidates, const std::vector<Noise>& noises) {
  for (std::size_t output = 0; !noises.empty() && output < noises[0].shares.size(); ++output) {
    const std::size_t samples = noises[0].shares[output].size();
    std::vector<double> totals(samples, Noise::inaudible);
    for (const Noise& noise : noises)
      std::ranges::transform(totals, noise.shares[output], totals.begin(), std::plus());
    const double whole = std::accumulate(totals.begin(), totals.end(), 0.0);
    for (std::size_t i = 0; i < candidates.size(); ++i)
      for (std::size_t sample = 0; sample < samples; ++sample)
        candidates[i].benefit += noises[i].shares[output][sample] *
                                 (1 / whole + 1 / (totals[sample] * static_cast<double>(samples))) /
                                 static_cast<double>(2 * noises[0].shares.size());
  }
}

/// The candidates, the best buy first.
inline Result<std::vector<Candidate>> ranked_candidates(const Draft& draft, const Bench& bench,
                                                        const Products& products) {
  // Making int16 costs less than reading it. Counting it keeps the wide tensors together.
  constexpr double of_makers = 0.5;
  // Storing and rescaling an element is like a few multiply-adds.
  constexpr double per_element = 4;
  std::vector<Candidate> candidates = candidates_of(draft);
  ARMQ_LET(noises, noises_of(candidates, draft, bench, products));
  share_out_noise(candidates, noises);
  std::vector<char> is_wide(draft.surveyed->sites.tensors.size());
  for (auto next = candidates.begin(); next != candidates.end(); ++next) {
    const double before = products.wide(is_wide, of_makers);
    std::vector<double> worths;
    for (const Candidate& candidate : std::span(next, candidates.end())) {
      const double added = products.wide(candidate.widened(is_wide), of_makers) - before;
      worths.push_back(candidate.benefit / (added + per_element * candidate.elements));
    }
    const auto best = next + (std::ranges::max_element(worths) - worths.begin());
    std::rotate(next, best, best + 1);
    is_wide = next->widened(is_wide);
  }
  return candidates;
}

}  // namespace armq::detail::quantizer
