#pragma once

// The search for the cheapest mix of int8 and int16 that meets a goal.

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "armq/quantizer/outcome.hpp"
#include "armq/quantizer/widening.hpp"

namespace armq::detail::quantizer {

/// A draft, the sites that have 16 bits beyond what it says, and the steps that led there.
struct Mix {
  Draft draft;
  std::vector<char> widths;
  std::vector<Quantized::Step> steps;

  double sqnr() const { return steps.back().sqnr; }
  double wide_share() const { return steps.back().wide_share; }
};

class Mixer {
 public:
  /// Measures one step. It gives none if the arena or the target does not allow it.
  using Gauge =
      std::function<Result<std::optional<Quantized::Step>>(const Draft&, const std::vector<char>&)>;

  Mixer(const Bench& bench, const Drafter& drafter, const Products& products, Gauge gauge,
        std::optional<double> goal)
      : bench_(&bench),
        drafter_(&drafter),
        products_(&products),
        gauge_(std::move(gauge)),
        goal_(goal) {}

  /// The draft of `narrow` suits int8, so the first climb widens more than a fitted one needs to.
  Result<Mix> run(const Mix& narrow) const {
    if (meets_goal(narrow.sqnr())) return narrow;
    ARMQ_LET(order, ranked_candidates(narrow.draft, *bench_, *products_));
    ARMQ_LET(first, climb(narrow, order));
    if (meets_goal(first.sqnr()) && first.wide_share() == 0) return first;
    Result<Mix> best = improve(narrow, std::move(order), first);
    // With other weights, a loop may not end.
    return !best && best.error().code() == Errc::limit ? first : best;
  }

 private:
  static constexpr double worth_a_step = 0.05;  ///< In dB.

  bool meets_goal(double sqnr) const { return goal_ && sqnr >= *goal_; }

  bool is_better(const Mix& mix, const Mix& other) const {
    if (!meets_goal(other.sqnr()))
      return meets_goal(mix.sqnr()) || mix.sqnr() > other.sqnr() + worth_a_step;
    return meets_goal(mix.sqnr()) && mix.wide_share() < other.wide_share();
  }

  static void add_names(const Draft& draft, const Candidate& candidate,
                        std::vector<std::string>& names) {
    for (const std::size_t site : candidate.sites)
      names.push_back(draft.surveyed->sites.tensors[site].name);
  }

  /// Climbs again with a fitted draft, to show each step and to stop as early as it can.
  Result<Mix> improve(const Mix& narrow, std::vector<Candidate> order, const Mix& first) const {
    ARMQ_LET(fitted, fit(narrow, order, first));
    if (!fitted) return first;
    std::erase_if(order, [&](const Candidate& one) { return fitted->widths[one.sites[0]] == 0; });
    ARMQ_LET(second, climb({fitted->draft, narrow.widths, narrow.steps}, order));
    if (!is_better(*fitted, second)) return second;
    // The arena or the target has barred a step on the way, so all are taken at once.
    for (const Candidate& candidate : order)
      add_names(fitted->draft, candidate, fitted->steps.back().widened);
    fitted->steps.insert(fitted->steps.begin(), narrow.steps.front());
    return *std::move(fitted);
  }

  /// Widens in this order. It ends at the first step that meets the goal, or else at the one with
  /// the least noise.
  Result<Mix> climb(Mix mix, const std::vector<Candidate>& order) const {
    constexpr std::size_t most_steps = 100;
    const std::size_t all = order.size(), at_once = (all + most_steps - 1) / most_steps;
    Mix best = mix;
    for (std::size_t next = 0; next < all && !meets_goal(mix.sqnr());) {
      std::vector<char> wider = mix.widths;
      std::vector<std::string> names;
      for (const std::size_t end = std::min(next + at_once, all); next < end; ++next) {
        wider = order[next].widened(wider);
        add_names(mix.draft, order[next], names);
      }
      bench_->report("tensors tried", next, all);
      ARMQ_LET(step, gauge_(mix.draft, wider));
      if (!step) continue;
      step->widened = std::move(names);
      mix.steps.push_back(*std::move(step));
      mix.widths = std::move(wider);
      if (is_better(mix, best)) best = mix;
    }
    bench_->report("tensors tried", all, all);
    return best;
  }

  /// Drafts again for the widths that a climb `reached`, and while that meets the goal, for fewer
  /// multiply-adds. It gives the best that beats the climb.
  Result<std::optional<Mix>> fit(const Mix& narrow, const std::vector<Candidate>& order,
                                 const Mix& reached) const {
    // The SQNR of a few samples wavers. So one miss does not end the search, but a longer one
    // would find luck that other samples do not share.
    constexpr int most_rounds = 6, most_misses = 2;
    constexpr double shrink = 0.8;
    std::optional<Mix> best;
    std::vector<char> widths = reached.widths;
    for (int round = 0, misses = 0; round < most_rounds && misses < most_misses; ++round) {
      ARMQ_LET(draft, drafter_->for_widths(narrow.draft, widths));
      ARMQ_LET(step, gauge_(draft, widths));
      if (!step || !meets_goal(step->sqnr)) ++misses;
      if (step) {
        Mix mix{std::move(draft), widths, {*std::move(step)}};
        if (is_better(mix, best ? *best : reached)) best = std::move(mix);
      }
      const double macs = products_->wide(widths);
      if (macs == 0 || !meets_goal((best ? *best : reached).sqnr())) break;
      widths = within(shrink * macs, order, narrow.widths);
    }
    return best;
  }

  /// Passes over what would exceed the `macs`, so that cheaper candidates can stand in for it.
  std::vector<char> within(double macs, const std::vector<Candidate>& order,
                           std::vector<char> widths) const {
    const double slight = 0.1 / static_cast<double>(order.size());
    for (const Candidate& candidate : order)
      if (std::vector<char> wider = candidate.widened(widths);
          candidate.benefit >= slight && products_->wide(wider) <= macs)
        widths = std::move(wider);
    return widths;
  }

  const Bench* bench_;
  const Drafter* drafter_;
  const Products* products_;
  Gauge gauge_;
  std::optional<double> goal_;
};

}  // namespace armq::detail::quantizer
