#pragma once

#include <concepts>
#include <string_view>
#include <type_traits>
#include <vector>

#include "armq/graph/graph.hpp"
#include "armq/graph/validate.hpp"
#include "armq/passes/fact_sets.hpp"
#include "armq/passes/facts.hpp"

namespace armq {

/// A `constexpr` function object that changes a graph. It states the facts that it `needs` and
/// `gives`, and any that it `ends`, but never other passes. A single pass also has a `name`.
template <class P>
concept Pass = requires(const P pass, Graph& graph) {
  typename P::needs;
  typename P::gives;
  { pass(graph) } -> std::same_as<Status>;
};

namespace detail {

/// Instantiated only to fail, with the fact in the compiler's message.
template <class Fact>
struct MissingFact {
  static_assert(!std::is_same_v<Fact, Fact>,
                "a pass needs a fact that no pass before it gives; MissingFact<...> names it");
};

/// Likewise.
template <class Fact>
struct EndedFact {
  static_assert(!std::is_same_v<Fact, Fact>,
                "a pass needs a fact that a pass before it ends; EndedFact<...> names it");
};

template <template <class> class Fault, class... Fact>
constexpr void report(Facts<Fact...>) {
  (Fault<Fact>{}, ...);
}

template <class P>
struct Ends {
  using type = Facts<>;
};

template <class P>
  requires requires { typename P::ends; }
struct Ends<P> {
  using type = typename P::ends;
};

template <class P>
using EndsOf = typename Ends<P>::type;

template <class P, class Visitor>
constexpr bool for_each_pass(const P& pass, Visitor&& visitor) {
  if constexpr (requires { pass.second; })
    return for_each_pass(pass.first, visitor) && for_each_pass(pass.second, visitor);
  else
    return visitor(pass);
}

template <class P>
constexpr bool is_armqs_own() {
  return std::string_view(__PRETTY_FUNCTION__).find("P = armq::") != std::string_view::npos;
}

inline constexpr std::string_view unnamed_pass = "(unnamed)";

/// A later pass takes a valid graph for granted, and would be blamed for this one's mistake.
constexpr void blame_if_invalid(Graph& graph) {
  if (const Status status = validate(graph); !status && graph.status())
    graph.fail(status.error().at("pass ", graph.running_pass()));
}

/// Runs a pass under its name. What one from outside armq makes of a valid graph is validated.
template <class P>
constexpr Status run_pass(const P& pass, Graph& graph) {
  if constexpr (requires { pass.second; }) {
    return pass(graph);
  } else {
    const std::string_view outer = graph.running_pass();
    graph.set_running_pass(unnamed_pass);
    if constexpr (requires { graph.set_running_pass(pass.name); })
      graph.set_running_pass(pass.name);
    constexpr bool is_own = is_armqs_own<P>();
    bool validates = false;
    if constexpr (!is_own) validates = static_cast<bool>(validate(graph));
    const std::int64_t bytes_before = graph.constant_bytes();
    Status status = pass(graph);
    if (status && validates) blame_if_invalid(graph);
    // Weights that it has replaced go at once, or each pass would add a copy of the model.
    if (is_own && outer.empty() && graph.constant_bytes() - bytes_before > limits::loose_bytes)
      graph.release_unused_constants();
    graph.set_running_pass(outer);
    if (graph.status()) return status;
    return graph.status();
  }
}

}  // namespace detail

/// One pass after another, as `|` makes it.
template <Pass First, Pass Second>
struct Pipeline {
  using needs = detail::Union<typename First::needs,
                              detail::Without<typename Second::needs, typename First::gives>>;
  using gives = detail::Union<detail::Without<typename First::gives, detail::EndsOf<Second>>,
                              typename Second::gives>;
  /// A fact that it ends and then gives again is in both lists.
  using ends = detail::Union<detail::EndsOf<First>, detail::EndsOf<Second>>;

  First first;
  Second second;

  constexpr Status operator()(Graph& graph) const {
    ARMQ_TRY(detail::run_pass(first, graph));
    return detail::run_pass(second, graph);
  }

  /// Also calls `observer(name, graph)` after each pass.
  template <std::invocable<std::string_view, const Graph&> Observer>
  constexpr Status operator()(Graph& graph, const Observer& observer) const {
    Status status;
    detail::for_each_pass(*this, [&](const auto& pass) {
      status = detail::run_pass(pass, graph);
      if (status) observer(pass.name, graph);
      return static_cast<bool>(status);
    });
    return status;
  }

  /// The names of the passes, in order.
  constexpr std::vector<std::string_view> names() const {
    std::vector<std::string_view> found;
    detail::for_each_pass(*this, [&](const auto& pass) {
      found.push_back(pass.name);
      return true;
    });
    return found;
  }
};

/// Does not compile if `first` needs a fact that only `second` gives, or ends one that it needs.
template <Pass First, Pass Second>
constexpr Pipeline<First, Second> operator|(const First& first, const Second& second) {
  using namespace detail;
  using Late = Shared<typename Second::gives, typename First::needs>;
  using Ended = Shared<typename Second::needs, EndsOf<First>>;
  report<MissingFact>(Without<Without<Late, EndsOf<First>>, typename Second::needs>{});
  report<EndedFact>(Without<Ended, typename First::gives>{});
  return {first, second};
}

/// A source graph after a pipeline. Does not compile if a pass needs a fact that none gives.
template <Pass P>
constexpr Result<Graph> transform(Graph graph, const P& pipeline) {
  detail::report<detail::MissingFact>(detail::Without<typename P::needs, fact::OfSources>{});
  ARMQ_TRY(graph.status());
  ARMQ_TRY(detail::run_pass(pipeline, graph));
  return graph;
}

}  // namespace armq
