#pragma once

// `diff` without the passes' code, so that a program may compile the two apart.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/diff/dump.hpp"
#include "armq/analysis/diff/foreign_ends.hpp"
#include "armq/analysis/diff/other_side.hpp"
#include "armq/analysis/diff/runners.hpp"
#include "armq/passes/lowering.hpp"

namespace armq::detail::analysis {

struct DiffJob {
  const Model& source;
  const Graph& lowered;
  const Samples& samples;
  PlanMaker make_plan;
  Status (*lower)(Model&, const Lowering&);  ///< For single nodes.
  DiffOptions options;
};

template <class Outcome>
Outcome about(const std::string& name, Outcome outcome) {
  if (outcome || name.empty()) return outcome;
  return outcome.error().at(name);
}

/// Weights are then dequantized once, and are not taken for layers.
inline Graph with_constants_folded(Graph graph) {
  for (const NodeId node : graph.nodes(BlockId::main)) {
    Operands operands;
    for (const ValueId input : graph.inputs(node))
      if (graph.is_constant(input)) operands.push_back(&graph.constant(input));
    if (std::ssize(operands) != graph.input_count(node) || !can_evaluate(graph, node)) continue;
    const ValueId old = graph.output(node);
    graph.replace_uses(old, graph.add_constant(evaluate(graph, node, operands), graph.name_id(old),
                                               graph.quantization(old)));
    graph.erase(node);
  }
  return graph;
}

/// The evaluation keeps every value, and a comparison works on doubles.
inline Status check_memory(const Graph& graph, std::int64_t limit) {
  std::int64_t total = 0, largest = 0;
  for (const NodeId node : graph.nodes())
    for (const ValueId value : graph.outputs(node)) {
      total += element_count(graph.shape(value)) * size_of(graph.dtype(value));
      largest = std::max<std::int64_t>(largest, element_count(graph.shape(value)));
    }
  total += 3 * std::int64_t{sizeof(double)} * largest;
  if (total <= limit) return {};
  return Error(Errc::limit, "its layers would take ", total, " bytes, but the arena limit is ",
               limit);
}

inline Trace trace_of_dump(const OtherSide& dump, const DumpReader& reader) {
  Trace trace{.tensors = {}, .is_dump = true};
  std::map<Index, Index> narrowest;  // By size. Beside codes, wider integers are not codes.
  for (const NamedTensor& array : dump.arrays) {
    if (!is_integer(array.tensor.dtype())) continue;
    Index& width = narrowest.try_emplace(array.tensor.size(), 4).first->second;
    width = std::min(width, size_of(array.tensor.dtype()));
  }
  for (const NamedTensor& array : dump.arrays) {
    const auto others = narrowest.find(array.tensor.size());
    const Index width = std::min<Index>(size_of(array.tensor.dtype()), 4);
    const bool has_narrower = others != narrowest.end() && others->second < width;
    Observed saved{array.name, array.tensor};
    if (has_narrower)
      trace.tensors.push_back(std::move(saved));
    else
      std::ranges::move(reader.narrowings_of(saved), std::back_inserter(trace.tensors));
  }
  for (const NamedTensor& file : dump.raw)
    for (Tensor& tensor : reader.readings_of(file.tensor))
      trace.tensors.push_back({file.name, std::move(tensor)});
  return trace;
}

/// How well the tensors of a run fit their layers, in decibels over all of them.
inline double fit_of(const LayerFindings& found) {
  double sum = 0;
  for (const LayerFinding& layer : found.layers)
    if (layer.is_seen) sum += std::clamp(layer.own.sqnr_db, 0.0, 60.0);
  return sum;
}

class LayerDiff {
 public:
  explicit LayerDiff(const DiffJob& job)
      : job_(job),
        graph_(with_unsigned_types(with_constants_folded(job.source.graph))),
        layers_(LayerFinder(graph_).layers()),
        runner_(graph_, [&job](Graph graph) -> Result<Plan> {
          Model alone{job.source.format, std::move(graph)};
          ARMQ_TRY(job.lower(alone, {}));
          return job.make_plan(std::move(alone.graph));
        }) {}

  Status prepare() {
    ARMQ_TRY(job_.source.named(graph_.status()));
    ARMQ_LET(ours, job_.source.named(
                       Tracer::make(with_unsigned_types(job_.lowered), layers_, job_.make_plan)));
    ours_ = std::move(ours);
    if (job_.options.against == nullptr || !job_.options.against->lowered) return {};
    other_ = with_unsigned_types(*job_.options.against->lowered);
    ARMQ_LET(theirs,
             about(job_.options.against->name, Tracer::make(other_, layers_, job_.make_plan)));
    theirs_ = std::move(theirs);
    return {};
  }

  Result<LayerFindings> findings_for(Index sample) {
    ARMQ_LET(inputs, job_.samples.read(sample));
    ARMQ_TRY(job_.source.named(check_has_numbers(inputs, sample)));
    const ExpectedRun expected{graph_, layers_, inputs, std::ref(runner_),
                               job_.source.format == Format::tosa};
    LayerComparer comparer(expected, job_.options.tolerance);
    // The run comes first, since it has the limits that the user can raise.
    ARMQ_LET(ours, job_.source.named(ours_->run(inputs)));
    ARMQ_TRY(job_.source.named(comparer.evaluate()));
    if (job_.options.against == nullptr)
      return job_.source.named(comparer.compare_with(std::move(ours)));
    if (!expected.is_tosa) ARMQ_TRY(job_.source.named(comparer.adopt(ours)));
    if (!theirs_) return about(job_.options.against->name, compare_with_dump(comparer));
    ARMQ_LET(theirs, about(job_.options.against->name, other_trace(inputs)));
    return about(job_.options.against->name, comparer.compare_with(std::move(theirs)));
  }

 private:
  /// Every NaN gets the code of zero, so any two runs would agree on it.
  Status check_has_numbers(const std::vector<Tensor>& inputs, Index sample) const {
    const auto is_nan = [](float real) { return std::isnan(real); };
    for (std::size_t i = 0; const ValueId input : graph_.inputs()) {
      const Tensor& given = inputs[i++];
      if (given.dtype() == DType::float32 && graph_.is_used(input) &&
          std::ranges::all_of(given.view<float>(), is_nan))
        return Error(Errc::invalid, job_.samples.count() == 1 ? "" : words("sample ", sample, ": "),
                     "the input '", graph_.name(input), "' holds nothing but NaN, so there is ",
                     "nothing to compare");
    }
    return {};
  }

  /// By the model's own convention, unless another one fits clearly better.
  Result<LayerFindings> compare_with_dump(const LayerComparer& comparer) const {
    constexpr Convention conventions[] = {
        {false, false}, {true, false}, {false, true}, {true, true}};
    constexpr double clearly_db = 10;
    std::vector<std::vector<DType>> tried;
    std::optional<LayerFindings> best;
    for (const Convention& convention : conventions) {
      Trace trace = trace_of_dump(*job_.options.against, {layers_, convention});
      std::vector<DType> types;
      types.reserve(trace.tensors.size());
      for (const Observed& seen : trace.tensors) types.push_back(seen.dtype());
      if (std::ranges::count(tried, types) != 0) continue;
      tried.push_back(std::move(types));
      Result<LayerFindings> found = comparer.compare_with(std::move(trace));
      if (!best) ARMQ_TRY(found);  // On misread numbers, a loop need not end.
      if (!best || (found && fit_of(*found) > fit_of(*best) + clearly_db)) best = std::move(*found);
      if (!best->first_parting && best->strays.empty()) break;
    }
    return *std::move(best);
  }

  Result<Trace> other_trace(const std::vector<Tensor>& inputs) const {
    const Values wanted = other_.inputs(), given = graph_.inputs();
    if (wanted.size() != given.size())
      return Error(Errc::invalid, "its inputs number ", wanted.size(), ", not ", given.size(),
                   "; is it the same network?");
    std::vector<Tensor> converted;
    bool keeps_axes = true;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      Type type{other_.dtype(wanted[i]), other_.shape(wanted[i]), codes_held_by(other_, wanted[i])};
      if (const auto codes = codes_of_input(other_, wanted[i]))
        type.quantization = codes->quantization;
      ARMQ_LET(input, input_for(type, inputs[i], graph_, given[i]));
      keeps_axes = keeps_axes && type.shape == inputs[i].shape();
      converted.push_back(std::move(input));
    }
    ARMQ_LET(trace, theirs_->run(converted));
    trace.keeps_axes = keeps_axes;
    return std::move(trace);
  }

  const DiffJob& job_;
  Graph graph_, other_;
  std::vector<Layer> layers_;
  NodeRunner runner_;
  std::optional<Tracer> ours_, theirs_;
};

inline bool gives_only_nans(const LayerFindings& found) {
  bool has_nans = false;
  for (const LayerFinding& layer : found.layers) {
    if (!layer.is_seen || !layer.is_output) continue;
    if (!layer.own.is_all_nan()) return false;
    has_nans = true;
  }
  return has_nans;
}

inline double last_sqnr(const LayerFindings& found) {
  for (auto layer = found.layers.rbegin(); layer != found.layers.rend(); ++layer)
    if (layer->is_seen) return layer->accumulated.sqnr_db;
  return HUGE_VAL;
}

/// Errors start with the name of the side that they are about.
inline Result<DiffReport> diff_layers(const DiffJob& job) {
  const std::string name = job.source.name.empty() ? "the model" : job.source.name;
  if (!(job.options.tolerance.value_or(0) >= 0))
    return Error(Errc::invalid, "the tolerance must be 0 or more");
  ARMQ_TRY(job.source.named(job.samples.check_fit(job.source.graph)));
  const OtherSide* other = job.options.against;
  if (job.source.format == Format::tosa && other == nullptr)
    return Error(Errc::invalid, name, ": a TOSA file has no float evaluation; compare it ",
                 "against the model that it came from, or against a dump");
  if (other != nullptr && !other->lowered && job.samples.count() != 1)
    return Error(Errc::invalid, other->name, ": a dump is of one run, but the inputs hold ",
                 job.samples.count(), " samples");
  ARMQ_TRY(job.source.named(check_memory(job.source.graph, job.options.max_bytes)));
  LayerDiff diff(job);
  ARMQ_TRY(diff.prepare());

  DiffReport report;
  report.expected = other ? name : "its float evaluation";
  report.actual = other ? other->name : name;
  report.names_tensors = other != nullptr;
  report.samples = job.samples.count();
  for (Index sample = 0; sample < report.samples && !report.first_parting; ++sample) {
    ARMQ_LET(found, diff.findings_for(sample));
    if (!found.first_parting && gives_only_nans(found))
      return Error(Errc::invalid, name, ": ",
                   report.samples == 1 ? "" : words("sample ", sample, ": "),
                   "both sides give nothing but NaN, so there is nothing to compare");
    if (sample != 0 && !found.first_parting && last_sqnr(found) >= last_sqnr(report)) continue;
    static_cast<LayerFindings&>(report) = std::move(found);
    report.sample = sample;
  }
  if (other != nullptr && std::ranges::none_of(report.layers, &LayerFinding::is_seen))
    return Error(Errc::invalid, other->name, ": none of its tensors is like a layer of ", name,
                 "; are they from the same network and input?");
  return report;
}

}  // namespace armq::detail::analysis
