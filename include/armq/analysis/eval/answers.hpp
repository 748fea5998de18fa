#pragma once

// A model's results, one sample at a time.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "armq/analysis/eval/findings.hpp"
#include "armq/runtime/run_each.hpp"

namespace armq {

/// A model that is ready to run on a data set.
struct Contender {
  std::string name;
  const Plan& plan;
  const Samples& samples;
  /// `scales_of_outputs` of the graph before lowering.
  std::vector<Quantization> scales{};
  Executor* executor = nullptr;
  Index threads = 1;  ///< As in `RunOptions`, and so is the next.
  std::int64_t max_bytes = INT64_MAX;
  std::vector<std::size_t> unsigned_outputs{};  ///< From `unsigned_outputs_of`.
};

/// The positions of the outputs in which a TOSA file keeps unsigned codes under a signed type.
inline std::vector<std::size_t> unsigned_outputs_of(const Graph& graph) {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; const ValueId output : graph.outputs()) {
    NodeId node = graph.producer(output);
    while (node != NodeId::none && detail::rules::moves_data(graph.op(node)))
      node = graph.producer(graph.input(node));
    if (node != NodeId::none && detail::writes_unsigned(graph, node)) positions.push_back(i);
    ++i;
  }
  return positions;
}

/// How an output divides into samples and classes.
struct ScoreLayout {
  Index rows = 1;           ///< The samples in a run.
  Index samples = 1;        ///< In all.
  Index width = 0;          ///< The numbers of one sample.
  bool is_class = false;    ///< The one number is the answer itself, as ARGMAX gives it.
  bool are_scores = false;  ///< There is one for each class.

  Index classes() const { return are_scores ? width : 0; }

  /// The first axis is a batch if an input has the same.
  static ScoreLayout of(const Contender& model, std::size_t output) {
    const Type& type = model.plan.outputs()[output].type;
    const auto has_this_batch = [&](const Plan::Port& input) {
      return input.type.shape.size() > 1 && input.type.shape[0] == type.shape[0];
    };
    ScoreLayout layout;
    Shape sample = type.shape;
    if (!sample.empty() && sample[0] > 0 &&
        (model.samples.piece() > 1 || std::ranges::any_of(model.plan.inputs(), has_this_batch)))
      layout.rows = std::exchange(sample[0], 1);
    layout.samples = model.samples.sample_count() * (layout.rows / model.samples.piece());
    layout.width = element_count(sample);
    // One int8 or int16 without a scale is the code of a score, as a TOSA file has it.
    layout.is_class = layout.width == 1 && type.dtype != DType::float32 &&
                      type.dtype != DType::int8 && type.dtype != DType::int16 &&
                      !has_scale(model, output);
    layout.are_scores = layout.width > 1 && std::ranges::count(sample, layout.width) == 1 &&
                        !type.quantization.by_channel();
    return layout;
  }

  static bool has_scale(const Contender& model, std::size_t output) {
    return output < model.scales.size() && model.scales[output];
  }
};

namespace detail::evaluating {

struct Answer {
  std::int32_t top = no_class;
  Index rank = INT32_MAX;  ///< Of the label, from 0.
  bool is_tie = false;
};

inline Answer answer_of(std::span<const double> scores, std::int32_t label, bool is_class) {
  if (is_class) {
    const bool is_valid = scores[0] >= 0 && scores[0] <= INT32_MAX;
    const std::int32_t top = is_valid ? static_cast<std::int32_t>(scores[0]) : no_class;
    return {top, is_valid && top == label ? 0 : INT32_MAX};
  }
  if (std::ranges::any_of(scores, [](double score) { return std::isnan(score); })) return {};
  const auto best = std::ranges::max_element(scores);
  Answer answer{static_cast<std::int32_t>(best - scores.begin())};
  if (label == no_class) return answer;
  const auto own = scores.begin() + label;
  answer.rank = std::ranges::count_if(scores, [&](double score) { return score > *own; }) +
                std::count(scores.begin(), own, *own);
  answer.is_tie = *own == *best && std::ranges::count(scores, *own) > 1;
  return answer;
}

/// Runs the model as far as its results are asked for.
class ResultReader {
 public:
  /// `rows` is the number of samples in a run.
  ResultReader(const Contender& model, Index rows)
      : model_(model),
        rows_(rows),
        options_{.executor = model.executor,
                 .max_bytes = model.max_bytes,
                 .threads = model.threads,
                 .dequantize = model.scales},
        runner_(model.plan, model.samples, options_) {}

  Status start() { return named(runner_.start(nullptr)); }

  /// Moves on to the next sample, at first to the first.
  Status advance() {
    if (!runs_.empty() && ++row_ == runs_.front().rows) {
      runs_.pop_front();
      row_ = 0;
    }
    if (!runs_.empty()) return {};
    return named(
        runner_.run_round([&](Index run, std::span<const std::span<const std::byte>> results) {
          Run& kept = runs_.emplace_back();
          kept.rows = model_.samples.samples_in(run) * (rows_ / model_.samples.piece());
          for (const auto& bytes : results) kept.outputs.emplace_back(bytes.begin(), bytes.end());
          return Status();
        }));
  }

  /// The sample's part of an output that has the batch, as real numbers. It lasts until the next.
  std::span<const double> numbers(std::size_t output) {
    const std::span<const std::byte> bytes = runs_.front().outputs[output];
    const std::size_t size = bytes.size() / static_cast<std::size_t>(runs_.front().rows);
    DType dtype = runner_.arrays()[output].dtype;
    if (std::ranges::count(model_.unsigned_outputs, output) != 0)
      dtype = dtype == DType::int8 ? DType::uint8 : dtype == DType::int16 ? DType::uint16 : dtype;
    with_storage(dtype, [&]<class T>(T) {
      numbers_.resize(size / sizeof(T));
      change_elements<T>(bytes.subspan(static_cast<std::size_t>(row_) * size, size),
                         std::as_writable_bytes(std::span(numbers_)),
                         [](T number) { return static_cast<double>(number); });
    });
    return numbers_;
  }

 private:
  struct Run {
    Index rows = 0;
    std::vector<std::vector<std::byte>> outputs;
  };

  Status named(const Status& status) const {
    return status || model_.name.empty() ? status : status.error().at(model_.name);
  }

  const Contender& model_;
  Index rows_;
  RunOptions options_;
  SampleRunner runner_;
  std::deque<Run> runs_;
  Index row_ = 0;
  std::vector<double> numbers_;
};

}  // namespace detail::evaluating
}  // namespace armq
