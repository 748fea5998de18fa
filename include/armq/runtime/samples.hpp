#pragma once

// Fits arrays, as people save them, to a model's inputs.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "armq/runtime/fitting.hpp"

namespace armq {
namespace detail::fitting {

/// Such as "takes 1 input (x: int8[1,4]), but got 2".
inline Error wrong_count(const Graph& graph, std::size_t given) {
  const Values inputs = graph.inputs();
  Text list;
  for (const ValueId input : inputs)
    list << (list.empty() ? " (" : ", ") << graph.name(input) << ": " << graph.dtype(input)
         << graph.shape(input);
  return Error(Errc::invalid, "takes ", inputs.size(), inputs.size() == 1 ? " input" : " inputs",
               list, list.empty() ? "" : ")", ", but got ", given);
}

}  // namespace detail::fitting

struct SampleOptions {
  /// An array of uint8, int16 or uint16 for a float input holds the codes to which the model rounds
  /// that input. One of int8 always does.
  bool codes = false;
  /// The graph takes a piece of the arrays' batch in each run, and keeps its samples apart.
  bool in_pieces = false;
  /// What the codes in each array stand for, where another model has told: its `Samples::scales`.
  std::vector<Quantization> scales{};
};

/// The inputs of one run, or of several. They are read when they are asked for: in any order, as
/// often as needed, and from files by one thread at a time.
class Samples {
 public:
  /// There is an array for each input of the source graph.
  static Result<Samples> stream(std::vector<StoredArray> arrays, const Graph& graph,
                                const SampleOptions& options = {}) {
    const Values inputs = graph.inputs();
    if (arrays.size() != inputs.size()) return detail::fitting::wrong_count(graph, arrays.size());
    Samples samples;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (i < options.scales.size())
        arrays[i] = detail::fitting::meaning(arrays[i], options.scales[i], graph, inputs[i]);
      if (const Status status = samples.add(arrays[i], graph, inputs[i], options); !status)
        return status.error().at(arrays[i].name);
    }
    for (Input& input : samples.inputs_) {
      if (!input.serves_all || samples.count() == 1) continue;
      ARMQ_LET(tensor, input.array.whole());
      input.array = StoredArray::of({input.array.name, std::move(tensor)});
    }
    return samples;
  }

  /// The same for arrays in memory.
  static Result<Samples> fit(std::vector<NamedTensor> arrays, const Graph& graph,
                             const SampleOptions& options = {}) {
    std::vector<StoredArray> stored;
    stored.reserve(arrays.size());
    for (NamedTensor& array : arrays) stored.push_back(StoredArray::of(std::move(array)));
    return stream(std::move(stored), graph, options);
  }

  /// The number of runs.
  Index count() const { return detail::ceil_div(samples_, piece_); }
  std::size_t input_count() const { return inputs_.size(); }

  /// More than the runs where a batch is run in pieces. The last piece is filled with repeats.
  Index sample_count() const { return samples_; }
  Index piece() const { return piece_; }
  Index samples_before(Index run) const { return std::min(run * piece_, samples_); }
  Index samples_in(Index run) const { return samples_before(run + 1) - samples_before(run); }

  /// The inputs of one run, with the graph's types and shapes.
  Result<std::vector<Tensor>> read(Index run) const {
    std::vector<Tensor> tensors;
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      ARMQ_TRY(read(i, run, tensors.emplace_back(conversion(i).to, inputs_[i].shape).bytes()));
    return tensors;
  }

  /// `into` has `input_bytes`.
  Status read(std::size_t input, Index run, std::span<std::byte> into) const {
    std::vector<std::byte> spare;
    ARMQ_TRY(fetch(input, run, into, spare));
    return convert(input, run, into, spare);
  }

  /// The first half of `read`. The elements go to `spare` if their type has to change.
  Status fetch(std::size_t input, Index run, std::span<std::byte> into,
               std::vector<std::byte>& spare) const {
    const Input& from = inputs_[input];
    if (from.conversion.codes) {
      spare.resize(static_cast<std::size_t>(element_count(from.shape) * size_of(from.array.dtype)));
      into = spare;
    }
    if (from.serves_all) return from.array.read(0, into);
    const Index sample_bytes = std::ssize(into) / piece_, bytes = samples_in(run) * sample_bytes;
    ARMQ_TRY(from.array.read(std::int64_t{samples_before(run)} * sample_bytes,
                             into.first(static_cast<std::size_t>(bytes))));
    for (Index at = bytes; at < std::ssize(into); at += sample_bytes)
      std::copy_n(into.begin(), sample_bytes, into.begin() + at);
    return {};
  }

  /// The second half, which any threads may do at once.
  Status convert(std::size_t input, Index run, std::span<std::byte> into,
                 std::span<const std::byte> spare) const {
    const Input& from = inputs_[input];
    if (from.conversion.codes) {
      from.conversion.apply(spare, into);
      return {};
    }
    const std::int64_t first = from.serves_all ? 0 : std::int64_t{run} * element_count(from.shape);
    const Status status = from.conversion.check_range(into, first);
    return status ? status : status.error().at(from.array.name);
  }

  Index input_bytes(std::size_t input) const {
    return element_count(inputs_[input].shape) * size_of(conversion(input).to);
  }

  /// What the codes in each array stand for. None for an array of anything else.
  const std::vector<Quantization>& scales() const { return scales_; }

  /// Fails if they were fitted to a graph with other inputs.
  Status check_fit(const Graph& graph) const {
    const auto has_its_size = [&](const Input& ours, ValueId input) {
      return element_count(ours.shape) * size_of(ours.conversion.to) ==
             element_count(graph.shape(input)) * size_of(graph.dtype(input));
    };
    if (std::ranges::equal(inputs_, graph.inputs(), has_its_size)) return {};
    return Error(Errc::invalid, "the samples were fitted to another model");
  }

  /// Whether the results of this shape, one after another, make a batch of all samples.
  bool joins(const Shape& result) const {
    return stacking_ == Stacking::batch_axis && !result.empty() && result[0] == piece_;
  }

  /// The shape of the results of all samples, which are stacked as the inputs were.
  Result<Shape> stacked(Shape result) const {
    if (stacking_ == Stacking::none) return result;
    if (joins(result)) return result.with(0, samples_);
    if (result.size() == max_rank)
      return Error(Errc::limit, "results of shape ", result, " cannot be stacked, as an array has ",
                   "at most ", max_rank, " axes; give one sample at a time");
    result.insert(0, count());
    return result;
  }

  /// A line for each array of floats whose first run lies far beyond what its input's codes hold.
  /// Codes or pixels that were saved as floats look so.
  Result<std::vector<Text>> doubts() const {
    std::vector<Text> lines;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (!conversion(i).codes || conversion(i).from != DType::float32) continue;
      std::vector<std::byte> reals;
      ARMQ_TRY(fetch(i, 0, {}, reals));
      const Quantization& codes = conversion(i).codes;
      if (4 * conversion(i).count_clipped(reals) > element_count(inputs_[i].shape))
        lines.push_back(concat("over a quarter of the first sample of ", inputs_[i].array.name,
                               " is clipped to its input's range, ", dequantize(codes.min, codes),
                               " to ", dequantize(codes.max, codes), "; floats are taken as real ",
                               "values, so save codes as ", conversion(i).to));
    }
    return lines;
  }

 private:
  enum class Stacking : std::uint8_t {
    none,
    new_axis,    ///< [N, 1, C] for [1, C].
    batch_axis,  ///< [N, C] for [1, C], or for a piece [P, C].
  };

  struct Input {
    StoredArray array;
    detail::Conversion conversion;
    Shape shape;  ///< In one run.
    bool serves_all;
  };

  const detail::Conversion& conversion(std::size_t input) const {
    return inputs_[input].conversion;
  }

  static std::optional<Stacking> stacking_of(const Shape& given, const Shape& wanted,
                                             bool in_pieces) {
    using detail::fitting::without_first_axis;
    const bool has_batch_of_one = !wanted.empty() && wanted[0] == 1;
    const Shape sample = without_first_axis(given), bare = without_first_axis(wanted);
    if (given == wanted || (has_batch_of_one && given == bare)) return Stacking::none;
    if (given.empty()) return std::nullopt;
    if (sample == wanted) return Stacking::new_axis;
    // In a list of numbers, another length is more likely a mistake than a batch.
    if (sample == bare && (in_pieces || (has_batch_of_one && !bare.empty())))
      return Stacking::batch_axis;
    return std::nullopt;
  }

  Status add(const StoredArray& array, const Graph& graph, ValueId input,
             const SampleOptions& options) {
    namespace fitting = detail::fitting;
    const Shape given = array.shape, wanted = graph.shape(input);
    const std::optional<Stacking> stacking = stacking_of(given, wanted, options.in_pieces);
    if (!stacking) return fitting::misfit(array, graph, input, fitting::layout_hint(given, wanted));
    if (*stacking != Stacking::none) {
      if (given[0] == 0)
        return Error(Errc::invalid, "the array of shape ", given, " has no elements");
      const Index piece = *stacking == Stacking::batch_axis ? wanted[0] : 1;
      if (stacking_ != Stacking::none && given[0] != samples_)
        return Error(Errc::invalid, "holds ", given[0], " samples, but an earlier input has ",
                     samples_);
      if (piece < 1 || (stacking_ != Stacking::none && piece != piece_))
        return fitting::misfit(array, graph, input, concat(", which is no piece of its batch"));
      samples_ = given[0];
      piece_ = piece;
      if (stacking_ != Stacking::new_axis) stacking_ = *stacking;
    }
    ARMQ_LET(conversion, fitting::conversion_for(array, graph, input, options.codes));
    inputs_.push_back({array, conversion, wanted, *stacking == Stacking::none});
    scales_.push_back(array.dtype == DType::float32 ? Quantization()
                      : conversion.codes            ? conversion.codes
                                                    : scale_of_input(graph, input));
    return {};
  }

  std::vector<Input> inputs_;
  std::vector<Quantization> scales_;
  Index samples_ = 1, piece_ = 1;
  Stacking stacking_ = Stacking::none;
};

}  // namespace armq
