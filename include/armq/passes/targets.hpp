#pragma once

#include <bit>
#include <string_view>
#include <vector>

#include "armq/graph/validate.hpp"

namespace armq {

/// What a consumer of TOSA takes.
struct Target {
  std::string_view name;
  unsigned features = 0;
};

namespace detail {

inline constexpr unsigned ethos_features =
    TosaFeature::integer | TosaFeature::int16 | TosaFeature::int4 | TosaFeature::double_round;

inline constexpr Target targets[] = {
    {"tosa", ~0U},
    {"u55", ethos_features},
    {"u85", ethos_features | TosaFeature::control_flow},
    {"vgf", TosaFeature::integer | TosaFeature::floating | TosaFeature::int16 | TosaFeature::int4},
};

}  // namespace detail

/// One of `tosa`, `u55`, `u85` and `vgf`; null for any other name.
constexpr const Target* find_target(std::string_view name) {
  for (const Target& target : detail::targets)
    if (target.name == name) return &target;
  return nullptr;
}

/// An error for each layer of a TOSA graph that the target refuses.
constexpr std::vector<Error> check(const Graph& graph, const Target& target) {
  std::vector<Error> refusals;
  for (const NodeId node : graph.nodes()) {
    const unsigned lacking = detail::tosa_features(graph, node).value_or(0) & ~target.features;
    if (lacking == 0) continue;
    const std::string_view feature = detail::TosaFeature::names[std::countr_zero(lacking)];
    refusals.push_back(
        detail::at_node(graph, node, Error(Errc::unsupported, target.name, " lacks ", feature)));
  }
  return refusals;
}

}  // namespace armq
